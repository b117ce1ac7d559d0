package kerberos_test

import (
	"fmt"

	"github.com/kroute/kroute/resolver/clientconfig"
	"github.com/kroute/kroute/resolver/clientconfig/kerberos"
)

func ExampleMechanism() {
	loader := clientconfig.Loader{Mechanisms: []clientconfig.Mechanism{kerberos.Mechanism()}}
	_, err := loader.FromMap(map[string]string{
		"security.protocol": "SASL_SSL",
		"sasl.mechanism":    "GSSAPI",
		// With useKeyTab=true as well, the result is ready for resolver.New.
		"sasl.jaas.config": `com.sun.security.auth.module.Krb5LoginModule required keyTab="ops.keytab" principal=ops;`,
	})
	fmt.Println(err)
	// Output: sasl.mechanism: needs useTicketCache=true or useKeyTab=true; a password is never asked for
}
