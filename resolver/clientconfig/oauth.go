package clientconfig

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
)

const (
	oauthPackage = "org.apache.kafka.common.security.oauthbearer."
	oauthPrefix  = "sasl.oauthbearer."
	handlerKey   = "sasl.login.callback.handler.class"
)

// A tokenSource gives the token for one login.
type tokenSource func(context.Context) (string, error)

func newOAuth(login *Login) (sasl.Mechanism, error) {
	login.AllowClass(handlerKey, oauthPackage+"OAuthBearerLoginCallbackHandler",
		oauthPackage+"secured.OAuthBearerLoginCallbackHandler", strimziHandler)
	login.AllowClass(oauthPrefix+"jwt.retriever.class", oauthPackage+"DefaultJwtRetriever",
		oauthPackage+"ClientCredentialsJwtRetriever", oauthPackage+"FileJwtRetriever")
	login.properties.oneOf(oauthPrefix+"method", "oidc")
	login.properties.oneOf(oauthPrefix+"grant.type", "client_credentials")
	// These say how to check a token, which is the broker's job.
	login.properties.ignore(oauthPrefix+"jwks.", oauthPrefix+"expected.", oauthPrefix+"clock.skew.seconds",
		oauthPrefix+"scope.claim.name", oauthPrefix+"sub.claim.name")

	newSource, extensionPrefix := kafkaTokens, "extension_"
	if login.Property(handlerKey) == strimziHandler {
		newSource, extensionPrefix = strimziTokens, "oauth.sasl.extension."
	}
	tokens, err := newSource(login)
	extensions := login.extensions(extensionPrefix)
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := tokens(ctx)
		return oauth.Auth{Token: token, Extensions: extensions}, err
	}), err
}

// kafkaTokens reads the keys of Kafka's own handler, and those of librdkafka.
func kafkaTokens(login *Login) (tokenSource, error) {
	p := login.properties
	address := p.get(oauthPrefix + "token.endpoint.url")
	if !address.isSet() {
		return nil, errors.New("needs sasl.oauthbearer.token.endpoint.url; unsecured tokens are not supported")
	}
	if file, err := url.Parse(address.value); err == nil && file.Scheme == "file" {
		return tokenInFile(file.Path), nil
	}

	// As in Java, the endpoint's TLS is set by ssl.* options on the JAAS line.
	secure := login.options.tlsConfig()
	if ca := p.either(p.get("https.ca.location"), p.get("https.ca.pem")); ca.isSet() {
		secure.RootCAs = p.trust(ca, setting{})
	}
	endpoint, err := newTokenEndpoint(address.value, secure, login.dial)
	if err != nil {
		p.failf(address, "must be an https, http or file URL")
		return nil, nil
	}

	id := login.optionOrProperty("clientId", oauthPrefix+"client.credentials.client.id", oauthPrefix+"client.id")
	secret := login.optionOrProperty("clientSecret",
		oauthPrefix+"client.credentials.client.secret", oauthPrefix+"client.secret")
	if id == "" || secret == "" {
		p.failf(address, "needs clientId and clientSecret in sasl.jaas.config, "+
			"or sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret")
	}
	if p.flag(oauthPrefix+"header.urlencode", false) {
		id, secret = url.QueryEscape(id), url.QueryEscape(secret)
	}
	endpoint.grant = grant{
		clientID:     id,
		clientSecret: secret,
		fields: map[string]string{
			"grant_type": "client_credentials",
			"scope":      login.optionOrProperty("scope", oauthPrefix+"scope"),
		},
	}
	return endpoint.token, nil
}

// tokenInFile reads the file for each login, since another program renews it.
func tokenInFile(path string) tokenSource {
	return func(context.Context) (string, error) {
		token, err := readSecret(path)
		if err == nil && token == "" {
			return "", fmt.Errorf("the token file %s is empty", path)
		}
		return token, err
	}
}

// extensions returns the JAAS options that have this prefix, and librdkafka's list.
func (l *Login) extensions(prefix string) map[string]string {
	extensions := l.options.withPrefix(prefix)
	list := l.properties.get(oauthPrefix + "extensions")
	for _, pair := range splitList(list.value) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			l.properties.failf(list, "must be NAME=VALUE, separated by commas")
		}
		extensions[name] = value
	}
	return extensions
}
