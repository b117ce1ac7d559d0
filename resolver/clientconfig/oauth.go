package clientconfig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const oauthPackage = "org.apache.kafka.common.security.oauthbearer."

func (p *settings) oauth(mechanism setting, jaas *settings) sasl.Mechanism {
	p.oneOf("sasl.login.callback.handler.class", oauthPackage+"OAuthBearerLoginCallbackHandler", oauthPackage+"secured.OAuthBearerLoginCallbackHandler")
	p.oneOf("sasl.oauthbearer.jwt.retriever.class", oauthPackage+"DefaultJwtRetriever", oauthPackage+"ClientCredentialsJwtRetriever", oauthPackage+"FileJwtRetriever")
	p.oneOf("sasl.oauthbearer.method", "oidc")
	p.oneOf("sasl.oauthbearer.grant.type", "client_credentials")
	// These say how to check a token, which is the broker's job.
	p.ignore("sasl.oauthbearer.jwks.", "sasl.oauthbearer.expected.", "sasl.oauthbearer.clock.skew.seconds",
		"sasl.oauthbearer.scope.claim.name", "sasl.oauthbearer.sub.claim.name")

	var token func(context.Context) (string, error)
	endpoint := p.get("sasl.oauthbearer.token.endpoint.url")
	switch u, err := url.Parse(endpoint.value); {
	case !endpoint.isSet():
		p.failf(mechanism, "needs sasl.oauthbearer.token.endpoint.url; unsecured tokens are not supported")
	case err == nil && u.Scheme == "file":
		token = func(context.Context) (string, error) {
			data, err := readFile(u.Path)
			return strings.TrimSpace(decodeText(data)), err
		}
	case err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "":
		token = p.tokenClient(endpoint, u.Host, jaas).token
	default:
		p.failf(endpoint, "must be an https, http or file URL")
	}
	extensions := p.extensions(jaas)
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		value, err := token(ctx)
		return oauth.Auth{Token: value, Extensions: extensions}, err
	})
}

func (p *settings) extensions(jaas *settings) map[string]string {
	extensions := map[string]string{}
	for _, option := range jaas.entries {
		if name, ok := strings.CutPrefix(option.key, "extension_"); ok {
			extensions[name] = jaas.get(option.key).value
		}
	}
	list := p.get("sasl.oauthbearer.extensions")
	for _, pair := range splitList(list.value) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			p.failf(list, "must be NAME=VALUE, separated by commas")
		}
		extensions[name] = value
	}
	return extensions
}

// A tokenClient gets tokens by the client credentials grant, and shares each
// among all connections until it expires.
type tokenClient struct {
	grant clientcredentials.Config
	host  string
	http  *http.Client
	// cache holds one token, or nil. Taking it is the lock, which unlike a
	// mutex can be given up on at a deadline.
	cache chan *oauth2.Token
}

func (p *settings) tokenClient(endpoint setting, host string, jaas *settings) *tokenClient {
	const prefix = "sasl.oauthbearer."
	c := &tokenClient{host: host, cache: make(chan *oauth2.Token, 1), grant: clientcredentials.Config{
		TokenURL:     endpoint.value,
		AuthStyle:    oauth2.AuthStyleInHeader,
		ClientID:     p.agree(jaas.get("clientId"), p.get(prefix+"client.credentials.client.id", prefix+"client.id")).value,
		ClientSecret: p.agree(jaas.get("clientSecret"), p.get(prefix+"client.credentials.client.secret", prefix+"client.secret")).value,
		Scopes:       strings.Fields(p.agree(jaas.get("scope"), p.get(prefix+"scope")).value),
	}}
	c.cache <- nil
	if c.grant.ClientID == "" || c.grant.ClientSecret == "" {
		p.failf(endpoint, "needs clientId and clientSecret in sasl.jaas.config, or %[1]sclient.id and %[1]sclient.secret", prefix)
	}

	// As in Java, the endpoint's TLS is set by ssl.* options on the JAAS line.
	secure := jaas.tlsConfig()
	if ca := p.either(p.get("https.ca.location"), p.get("https.ca.pem")); ca.isSet() {
		secure.RootCAs = p.trust(ca, setting{})
	}
	var transport http.RoundTripper = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, DisableKeepAlives: true}
	if !p.flag(prefix+"header.urlencode", false) {
		transport = verbatimLogin{transport, c.grant.ClientID, c.grant.ClientSecret}
	}
	// A redirect would carry the secret to an address that the file does not name.
	c.http = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return c
}

func (c *tokenClient) token(ctx context.Context) (string, error) {
	var token *oauth2.Token
	select {
	case token = <-c.cache:
		defer func() { c.cache <- token }()
	case <-ctx.Done():
		return "", fmt.Errorf("waiting for the token endpoint %s: %w", c.host, ctx.Err())
	}
	if token.Valid() {
		return token.AccessToken, nil
	}
	token, err := c.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, c.http))
	// The library's errors hold the reply's body or the whole URL. Either may hold a secret.
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return "", fmt.Errorf("the token endpoint %s refused: %s", c.host, strings.TrimSpace(refused.Response.Status+" "+refused.ErrorCode))
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if err != nil {
		return "", fmt.Errorf("the token endpoint %s: %w", c.host, err)
	}
	if token.Expiry.IsZero() {
		token.Expiry = time.Now().Add(time.Minute)
	}
	return token.AccessToken, nil
}

// verbatimLogin sends the id and secret without URL encoding, as Java does by default.
type verbatimLogin struct {
	next       http.RoundTripper
	id, secret string
}

func (v verbatimLogin) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.SetBasicAuth(v.id, v.secret)
	return v.next.RoundTrip(r)
}
