package clientconfig

import "strings"

// Java reads a backslash as an escape, and librdkafka's tools read it as itself. A file does not say which
// tool it was written for, but many keys exist in only one of them.

func isLibrdkafkaKey(key string) bool {
	return hasAnyPrefix(key, []string{
		"metadata.broker.list", "enable.ssl.", "enable.sasl.", "https.ca.",
		"ssl.ca.", "ssl.certificate.", "ssl.key.location", "ssl.key.pem",
		"sasl.mechanisms", "sasl.username", "sasl.password", "sasl.kerberos.keytab", "sasl.kerberos.principal",
		"sasl.oauthbearer.method", "sasl.oauthbearer.client.id", "sasl.oauthbearer.client.secret",
		"sasl.oauthbearer.extensions",
	})
}

func isJavaKey(key string) bool {
	return hasAnyPrefix(key, []string{
		"config.providers", "sasl.jaas.config", "sasl.login.", "sasl.client.",
		"ssl.truststore.", "ssl.keystore.type", "ssl.keystore.key", "ssl.keystore.certificate.chain",
		"ssl.protocol", "ssl.enabled.protocols",
	})
}

// verbatimKeys returns a test for the keys in whose values a backslash stands for itself. Those are the keys
// that only librdkafka has and, in a file with such keys and none of Java's, the other security keys too.
func verbatimKeys(lines []string) func(key string) bool {
	var forLibrdkafka, forJava bool
	for _, line := range lines {
		key := keyOf(line)
		forLibrdkafka = forLibrdkafka || isLibrdkafkaKey(key)
		forJava = forJava || isJavaKey(key)
	}
	return func(key string) bool {
		// Neither PEM nor an address holds a backslash, so one there can only be meant as an escape.
		if strings.HasSuffix(key, ".pem") || key == "metadata.broker.list" {
			return false
		}
		isSecurityKey := hasAnyPrefix(key, []string{"ssl.", "sasl."})
		return isLibrdkafkaKey(key) || (isSecurityKey && forLibrdkafka && !forJava)
	}
}
