package awsiam_test

import (
	"fmt"

	"github.com/kroute/kroute/resolver/clientconfig"
	"github.com/kroute/kroute/resolver/clientconfig/awsiam"
)

func ExampleMechanism() {
	loader := clientconfig.Loader{Mechanisms: []clientconfig.Mechanism{awsiam.Mechanism()}}
	cfg, err := loader.FromMap(map[string]string{
		"security.protocol": "SASL_SSL",
		"sasl.mechanism":    "AWS_MSK_IAM",
		"sasl.jaas.config":  "software.amazon.msk.auth.iam.IAMLoginModule required;",
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(cfg.SASL.Name()) // Credentials are fetched at the first connection.
	// Output: AWS_MSK_IAM
}
