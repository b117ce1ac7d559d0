package clientconfig

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"os"
	"strings"
)

const strimziHandler = "io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler"

// strimziTokens reads the options of Strimzi's handler, which all begin with "oauth.".
func strimziTokens(login *Login) (tokenSource, error) {
	// These say how to read a token, or tune a client whose place the call's deadline takes.
	login.IgnoreOptions("oauth.username.", "oauth.fallback.username.", "oauth.access.token.is.jwt",
		"oauth.max.token.expiry.seconds", "oauth.connect.timeout.seconds", "oauth.read.timeout.seconds",
		"oauth.http.", "oauth.enable.metrics", "oauth.include.accept.header", "oauth.config.id")

	// All options are read before one way is chosen, since Strimzi lets the unused ones stand.
	token := login.strimzi("access.token").value
	tokenFile := login.strimzi("access.token.location").value
	address := login.strimzi("token.endpoint.uri")
	secure := strimziTLS(login)
	request, grantErr := strimziGrant(login)
	switch {
	case tokenFile != "":
		return tokenInFile(tokenFile), nil
	case token != "":
		return func(context.Context) (string, error) { return token, nil }, nil
	case !address.isSet():
		return nil, errors.New("needs oauth.token.endpoint.uri or oauth.access.token, " +
			"in the JAAS entry or as OAUTH_TOKEN_ENDPOINT_URI or OAUTH_ACCESS_TOKEN in the environment")
	}
	endpoint, err := newTokenEndpoint(address.value, secure, login.dial)
	if err != nil {
		login.options.check(address, err)
		return nil, nil
	}
	endpoint.grant = request
	return endpoint.token, grantErr
}

// strimzi returns an option, which Strimzi also takes from the JVM's properties and from the environment.
// Two places that disagree are an error, so that a forgotten variable cannot change who signs in.
func (l *Login) strimzi(name string) setting {
	key := "oauth." + name
	variable := strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
	outside := setting{key: variable, value: cmp.Or(systemProperty(key), os.Getenv(variable))}
	option := l.options.get(key)
	option.value = l.options.agree(option, outside).value
	return option
}

func strimziTLS(login *Login) *tls.Config {
	login.options.oneOf("oauth.ssl.truststore.type", "JKS", "PKCS12", "PEM")
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	password := login.strimzi("ssl.truststore.password")
	file := login.strimzi("ssl.truststore.location")
	store := login.options.either(file, login.strimzi("ssl.truststore.certificates"))
	if store.isSet() {
		secure.RootCAs = login.options.trust(store, password)
	}
	if !login.options.verifiesName("oauth.ssl.endpoint.identification.algorithm") {
		secure.InsecureSkipVerify = true
		secure.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyWithoutName(state.PeerCertificates, secure.RootCAs)
		}
	}
	return secure
}

// strimziGrant picks the grant as Strimzi does: a refresh token, or else a user's password, or else the
// client's own credentials, which are a secret or an assertion.
func strimziGrant(login *Login) (grant, error) {
	value := func(name string) string { return login.strimzi(name).value }
	g := grant{
		clientID:     value("client.id"),
		clientSecret: value("client.secret"),
		fields: map[string]string{
			"scope":            value("scope"),
			"audience":         value("audience"),
			"refresh_token":    value("refresh.token"),
			"client_assertion": value("client.assertion"),
		},
		fieldFiles: map[string]string{
			"refresh_token":    value("refresh.token.location"),
			"client_assertion": value("client.assertion.location"),
		},
	}
	has := func(field string) bool { return g.fields[field] != "" || g.fieldFiles[field] != "" }
	assertionType := cmp.Or(value("client.assertion.type"), "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
	if has("client_assertion") {
		g.fields["client_assertion_type"] = assertionType
	}

	user, password := value("password.grant.username"), value("password.grant.password")
	switch {
	case g.clientID == "":
		return g, errors.New("needs oauth.client.id, in the JAAS entry or as the variable OAUTH_CLIENT_ID")
	case has("refresh_token"):
		g.fields["grant_type"] = "refresh_token"
	case user != "":
		g.fields["grant_type"] = "password"
		g.fields["username"] = user
		g.fields["password"] = password
	case g.clientSecret != "" || has("client_assertion"):
		g.fields["grant_type"] = "client_credentials"
	default:
		return g, errors.New("needs oauth.client.secret, in the JAAS entry or as the variable OAUTH_CLIENT_SECRET")
	}
	return g, nil
}
