package clientconfig

import (
	"fmt"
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
func serveTokens(t *testing.T, lifetime int) (url, ca string, issued *atomic.Int32) {
	issued = new(atomic.Int32)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, secret, _ := r.BasicAuth()
		if id != "app" || secret != "a+b/c" || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "kafka" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":"bad secret %s"}`, secret)
			return
		}
		fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":%d}`, issued.Add(1), lifetime)
	}))
	t.Cleanup(server.Close)
	return server.URL, writeFile(t, asPEM("CERTIFICATE", server.Certificate().Raw)), issued
}

func TestOAuthSpellings(t *testing.T) {
	for name, rest := range map[string]string{
		"JAAS": oauthModule + `clientId=app clientSecret="a+b/c" scope=kafka extension_pool=p1 ssl.truststore.location="CA";` +
			"\nsasl.login.callback.handler.class=" + oauthPackage + "OAuthBearerLoginCallbackHandler",
		"Kafka 4.1": oauthModule + `extension_pool=p1 ssl.truststore.location="CA";` +
			"\nsasl.oauthbearer.client.credentials.client.id=app\nsasl.oauthbearer.client.credentials.client.secret=a+b/c\nsasl.oauthbearer.scope=kafka",
		"librdkafka": "\nsasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=app\nsasl.oauthbearer.client.secret=a+b/c" +
			"\nsasl.oauthbearer.scope=kafka\nsasl.oauthbearer.extensions=pool=p1\nhttps.ca.location=CA",
	} {
		t.Run(name, func(t *testing.T) {
			url, ca, _ := serveTokens(t, 3600)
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
	url, ca, issued := serveTokens(t, 1) // inside the margin for renewal
	login := oauthHead + url + oauthModule + `clientId=app scope=kafka ssl.truststore.location="` + ca + `" clientSecret=`
	cfg := mustLoad(t, login+`"a+b/c";`)
	if first := firstMessage(t, cfg); first == firstMessage(t, cfg) || issued.Load() != 2 {
		t.Error("an expiring token was used again")
	}
	_, _, err := mustLoad(t, login+"hunter2;").SASL.Authenticate(t.Context(), "")
	if err == nil || !strings.Contains(err.Error(), "401 Unauthorized invalid_client") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a wrong secret gives %v", err)
	}
}

func TestOAuthTokenFile(t *testing.T) {
	if got := firstMessage(t, mustLoad(t, oauthHead+"file://"+writeFile(t, "abc\r\n"))); got != "n,,\x01auth=Bearer abc\x01\x01" {
		t.Errorf("the login is %q", got)
	}
}
