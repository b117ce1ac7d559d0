// Package kerberos lets a [clientconfig.Loader] sign in with sasl.mechanism=GSSAPI.
//
// The user's proof is a ticket cache that kinit has filled, or a keytab. The JAAS entry of Krb5LoginModule
// chooses between them with useTicketCache and useKeyTab; with both, the cache comes first, as in Java. With no
// JAAS entry it is librdkafka's sasl.kerberos.keytab, or else the cache. A password is never asked for.
//
// The realm's settings come from the file that java.security.krb5.conf names in KAFKA_OPTS, or else from
// KRB5_CONFIG, or else from /etc/krb5.conf. The broker's principal is SERVICE/HOST, with the host name as the
// broker advertises it.
//
// All connections share one login for a few minutes. The next connection after that reads the cache or the
// keytab again, so a long-running program follows a new kinit, and an idle one sends nothing to the KDC.
package kerberos
