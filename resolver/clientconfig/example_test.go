package clientconfig_test

import (
	"fmt"

	"github.com/kroute/kroute/resolver/clientconfig"
)

func ExampleFromMap() {
	cfg, err := clientconfig.FromMap(map[string]string{
		"bootstrap.servers": "kafka-1:9093,kafka-2:9093",
		"security.protocol": "SASL_SSL",
		"sasl.mechanism":    "SCRAM-SHA-512",
		"sasl.jaas.config": `org.apache.kafka.common.security.scram.ScramLoginModule required
			username="alice" password="secret";`,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(cfg.Seeds, cfg.SASL.Name(), cfg.TLS != nil) // ready for resolver.New
	// Output: [kafka-1:9093 kafka-2:9093] SCRAM-SHA-512 true
}

func ExampleFromMap_unsupportedKey() {
	_, err := clientconfig.FromMap(map[string]string{"security.protocol": "SSL", "ssl.crl.location": "revoked.pem"})
	fmt.Println(err)
	// Output: ssl.crl.location: is not supported
}
