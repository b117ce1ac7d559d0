// Package clientconfig turns the properties file that a Java client or librdkafka uses into a
// [resolver.Config].
//
// It reads the addresses, the security protocol, SASL, key and trust stores (JKS, PKCS12 and PEM), and the
// variables of Kafka's env, file and directory config providers. Keys that do not concern connecting, such as
// acks, are ignored. A security key that it cannot honour is an error, so a connection never has less security
// than the file asks for. Errors name the file, the line and the key, and hold no secret.
//
// PLAIN, SCRAM and OAUTHBEARER are built in. Kerberos and AWS IAM need large libraries, so they are in the
// packages kerberos and awsiam, and a program that wants them lists them in a [Loader].
//
// Three keys are kroute's own: kroute.read.only=true refuses every write, kroute.cluster.id refuses any other
// cluster, and kroute.proxy names a SOCKS server.
package clientconfig
