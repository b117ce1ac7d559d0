package clientconfig

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	oauthHead   = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url="
	oauthModule = "\nsasl.jaas.config=" + oauthPackage + "OAuthBearerLoginModule required "
)

// serveTokens returns a token endpoint, the path of its certificate, and its count of tokens.
func serveTokens(t *testing.T, lifetime string) (url, ca string, issued *atomic.Int32) {
	issued = new(atomic.Int32)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, secret, _ := r.BasicAuth()
		if id != "app" || secret != "a+b/c" ||
			r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "kafka" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":"bad secret %s"}`, secret)
			return
		}
		fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":%s}`, issued.Add(1), lifetime)
	}))
	t.Cleanup(server.Close)
	return server.URL, writeFile(t, asPEM("CERTIFICATE", server.Certificate().Raw)), issued
}

func TestOAuthSpellings(t *testing.T) {
	for name, rest := range map[string]string{
		"JAAS": oauthModule +
			`clientId=app clientSecret="a+b/c" scope=kafka extension_pool=p1 ssl.truststore.location="CA";` +
			"\nsasl.login.callback.handler.class=" + oauthPackage + "OAuthBearerLoginCallbackHandler",
		"Kafka 4.1": oauthModule + `extension_pool=p1 ssl.truststore.location="CA";` +
			"\nsasl.oauthbearer.client.credentials.client.id=app" +
			"\nsasl.oauthbearer.client.credentials.client.secret=a+b/c\nsasl.oauthbearer.scope=kafka",
		"librdkafka": "\nsasl.oauthbearer.method=oidc" +
			"\nsasl.oauthbearer.client.id=app\nsasl.oauthbearer.client.secret=a+b/c" +
			"\nsasl.oauthbearer.scope=kafka\nsasl.oauthbearer.extensions=pool=p1\nhttps.ca.location=CA",
	} {
		t.Run(name, func(t *testing.T) {
			url, ca, _ := serveTokens(t, "3599.5")
			cfg := mustLoad(t, oauthHead+url+strings.ReplaceAll(rest, "CA", ca))
			for range 2 { // the second login shares the token
				if got := firstMessage(t, cfg); got != "n,,\x01auth=Bearer token-1\x01pool=p1\x01\x01" {
					t.Errorf("the login is %q", got)
				}
			}
		})
	}
}

func TestOAuthRenewsAndReportsRefusal(t *testing.T) {
	url, ca, issued := serveTokens(t, `"1"`) // inside the margin for renewal
	login := oauthHead + url + oauthModule +
		`clientId=app scope=kafka ssl.truststore.location="` + ca + `" clientSecret=`
	cfg := mustLoad(t, login+`"a+b/c";`)
	if first := firstMessage(t, cfg); first == firstMessage(t, cfg) || issued.Load() != 2 {
		t.Error("an expiring token was used again")
	}
	_, _, err := mustLoad(t, login+"hunter2;").SASL.Authenticate(t.Context(), "")
	if err == nil || !strings.Contains(err.Error(), "401 Unauthorized invalid_client") ||
		strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a wrong secret gives %v", err)
	}
}

func TestOAuthTokenFile(t *testing.T) {
	cfg := mustLoad(t, oauthHead+"file://"+writeFile(t, "abc\r\n"))
	if got := firstMessage(t, cfg); got != "n,,\x01auth=Bearer abc\x01\x01" {
		t.Errorf("the login is %q", got)
	}
}

const strimziHead = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n" + handlerKey + "=" + strimziHandler +
	oauthModule

func TestStrimziGrants(t *testing.T) {
	// This endpoint's token spells out the request.
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		form, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"access_token":"%s:%s %s"}`, id, secret, form)
	}))
	defer server.Close()
	client := fmt.Sprintf(`oauth.token.endpoint.uri=%q oauth.client.id=app oauth.ssl.truststore.type=PEM `+
		`oauth.ssl.truststore.location=%q `, server.URL, writeFile(t, asPEM("CERTIFICATE", server.Certificate().Raw)))
	file := writeFile(t, "from-file\n")

	for _, c := range []struct{ options, want string }{
		{
			client + `oauth.client.secret=s oauth.scope=kafka oauth.audience=prod oauth.username.claim=sub`,
			"app:s audience=prod&grant_type=client_credentials&scope=kafka",
		},
		{client + `oauth.refresh.token=r`, ": client_id=app&grant_type=refresh_token&refresh_token=r"},
		{
			client + `oauth.client.secret=s oauth.password.grant.username=u oauth.password.grant.password=p`,
			"app:s grant_type=password&password=p&username=u",
		},
		{
			client + `oauth.client.assertion.type=jwt oauth.client.assertion.location="` + file + `"`,
			": client_assertion=from-file&client_assertion_type=jwt&client_id=app&grant_type=client_credentials",
		},
		{`oauth.access.token=given oauth.sasl.extension.pool=p1`, "given\x01pool=p1"},
		{`oauth.access.token.location="` + file + `"`, "from-file"},
	} {
		got := firstMessage(t, mustLoad(t, strimziHead+c.options+";"))
		if got != "n,,\x01auth=Bearer "+c.want+"\x01\x01" {
			t.Errorf("%s\n gives %q\n want  %q", c.options, got, c.want)
		}
	}

	wantRefusal(t, strimziHead+";", "needs oauth.token.endpoint.uri")
	wantRefusal(t, strimziHead+client+";", "needs oauth.client.secret")
	wantRefusal(t, strimziHead+client+"oauth.client.secret=hunter2 oauth.ssl.other=x;", "oauth.ssl.other: is not")
	t.Setenv("OAUTH_CLIENT_SECRET", "outside")
	if got := firstMessage(t, mustLoad(t, strimziHead+client+";")); !strings.Contains(got, "app:outside ") {
		t.Errorf("with the secret in the environment, the login is %q", got)
	}
	wantRefusal(t, strimziHead+client+"oauth.client.secret=hunter2;", "OAUTH_CLIENT_SECRET: cannot be combined")
}
