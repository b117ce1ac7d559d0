// Package clientconfig turns the properties file that a Java client or
// librdkafka uses into a [resolver.Config].
//
// It reads the addresses, the security protocol, SASL (PLAIN, SCRAM and
// OAUTHBEARER) and key and trust stores (JKS, PKCS12 and PEM). Keys that do not
// concern connecting, such as acks, are ignored. A security key that it cannot
// honour is an error, so a connection never has less security than the file
// asks for. Errors name the file, the line and the key, and hold no secret.
//
// Two keys are kroute's own: kroute.read.only=true refuses every write, and
// kroute.cluster.id refuses any other cluster.
package clientconfig
