package conformance

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

const securityPackage = "org.apache.kafka.common.security."

// TestOnePropertiesFileServesBothTools lets each kind of login see one topic of
// its own, so that a listing also shows whom the broker took the client for.
func TestOnePropertiesFileServesBothTools(t *testing.T) {
	dir, issuer := makeStores(t), serveIssuer(t)
	allowURLs := "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + issuer + "/token," + issuer + "/keys"
	c := securedCluster(t, dir, issuer, allowURLs)
	write := func(name, content string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(content, "DIR", dir)), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	administer := func(args ...string) {
		if run := runKroute(t, append(args, "-b", c.Bootstrap(), "--timeout", "60s")...); run.Exit != 0 {
			t.Fatalf("%q: %+v", args, run)
		}
	}
	administer("alter-users", "scram", "--password-file", write("password", "p@ss ${word}\n"))

	const trustJKS = "ssl.truststore.location=DIR/trust.jks\nssl.truststore.password=store-secret\n"
	const scram = "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\n" + trustJKS +
		"sasl.jaas.config=" + securityPackage + "scram.ScramLoginModule required \\\r\n" +
		"  username=\"scram\" \\\r\n  password=\"p@ss ${word}\";\n"
	for _, login := range []struct{ name, listener, principal, properties string }{
		{"scram", "SECURE", "scram", scram},
		{"plain", "SECURE", "plain", "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n" +
			"ssl.truststore.type=PKCS12\nssl.truststore.location=DIR/trust.p12\n" +
			"ssl.truststore.password=store-secret\n" +
			"sasl.jaas.config=" + securityPackage +
			`plain.PlainLoginModule required username=plain password='a\\\\b"c';`},
		{"oauth", "SECURE", "oauth", "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n" +
			"ssl.truststore.type=PEM\nssl.truststore.location=DIR/broker.pem\n" +
			"sasl.oauthbearer.token.endpoint.url=" + issuer + "/token\n" +
			"sasl.login.callback.handler.class=" + securityPackage + "oauthbearer.OAuthBearerLoginCallbackHandler\n" +
			"sasl.jaas.config=" + securityPackage +
			`oauthbearer.OAuthBearerLoginModule required clientId="oauth" clientSecret="a+b/c" scope="kafka";`},
		{"mutual-jks", "MUTUAL", "CN=jks", "security.protocol=SSL\nssl.truststore.location=DIR/trust.jks\n" +
			"ssl.keystore.location=DIR/jks.jks\nssl.keystore.password=store-secret\nssl.key.password=key-secret\n"},
		{"mutual-pkcs12", "MUTUAL", "CN=pkcs12", "security.protocol=SSL\n" +
			"ssl.truststore.location=DIR/trust.p12\nssl.truststore.password=store-secret\n" +
			"ssl.keystore.type=PKCS12\nssl.keystore.location=DIR/pkcs12.p12\nssl.keystore.password=store-secret\n"},
	} {
		administer("create-topics", login.name)
		administer("create-acls", "--topic", login.name, "--allow-principal",
			"User:"+login.principal, "--operation", "describe")
		t.Run(login.name, func(t *testing.T) {
			flags := []string{
				"--bootstrap-server", c.ListenerAddrs(login.listener)[0],
				"--command-config", write(login.name+".properties", login.properties),
			}
			if got := listTopicsWithApache(t, c, allowURLs, flags); got != login.name {
				t.Errorf("Apache's tool lists %q", got)
			}
			flags = append(flags, "--timeout", "60s")
			run := runKroute(t, append(flags, "list-topics", "-o", "json")...)
			got := decodeReport[struct{ Topic string }](t, run).Results
			if run.Exit != 0 || len(got) != 1 || got[0].Topic != login.name {
				t.Errorf("kroute gives %+v", run)
			}
			run = runKroute(t, append(flags, "list-users")...)
			if run.Exit != 1 || !strings.Contains(run.Stderr, "CLUSTER_AUTHORIZATION_FAILED") {
				t.Errorf("listing users without the right gives %+v", run)
			}
			run = runKroute(t, append(flags, "doctor")...)
			if run.Exit != 0 || !strings.Contains(run.Stdout, "ok until") {
				t.Errorf("doctor gives %+v", run)
			}
		})
	}

	secure, mutual := c.ListenerAddrs("SECURE")[0], c.ListenerAddrs("MUTUAL")[0]
	for _, mistake := range []struct{ name, addr, properties, message, cause string }{
		{"TLS is missing", secure, "", "seems to need TLS", "tls-failed"},
		{"SASL is missing", secure, "security.protocol=SSL\n" + trustJKS, "needs SASL", "sasl-failed"},
		{
			"the password is wrong", secure, strings.Replace(scram, "p@ss", "hunter2", 1),
			"refused the credentials", "sasl-failed",
		},
		{"TLS on a plaintext port", c.Addr(1), scram, "does not seem to speak TLS", "tls-failed"},
		{
			"the client certificate is missing", mutual,
			"security.protocol=SSL\n" + trustJKS, "client certificate", "tls-failed",
		},
		{
			"the broker is not trusted", secure,
			"security.protocol=SSL\nssl.ca.location=DIR/jks.pem", "unknown authority", "tls-failed",
		},
	} {
		t.Run(mistake.name, func(t *testing.T) {
			// runKroute gives up long before this deadline, so retrying until it would fail the test.
			flags := []string{
				"-b", mistake.addr, "--command-config",
				write("mistake.properties", mistake.properties), "--timeout", "1h",
			}
			run := runKroute(t, append(flags, "list-topics")...)
			if run.Exit != 1 || !strings.Contains(run.Stderr, mistake.message) ||
				strings.Contains(run.Stderr, "hunter2") {
				t.Errorf("got %+v, want %q", run, mistake.message)
			}
			run = runKroute(t, append(flags, "doctor")...)
			if run.Exit != 1 || !strings.Contains(run.Stdout, mistake.addr+": "+mistake.cause) {
				t.Errorf("doctor gives %+v, want %s", run, mistake.cause)
			}
		})
	}
}

func securedCluster(t *testing.T, dir, issuer, allowURLs string) *kafka.Cluster {
	const secure = "listener.name.secure."
	return ownCluster(t, kafka.Config{
		Nodes: 1, Authorizer: true, Listeners: map[string]string{"SECURE": "SASL_SSL", "MUTUAL": "SSL"},
		JVMArgs: func(int32) []string { return []string{allowURLs} },
		Properties: map[string]string{
			"broker.session.timeout.ms": "60000",
			"ssl.keystore.location":     filepath.Join(dir, "broker.p12"), "ssl.keystore.password": "store-secret",
			"ssl.truststore.location": filepath.Join(dir, "clients.pem"), "ssl.truststore.type": "PEM",
			"listener.name.mutual.ssl.client.auth": "required",
			secure + "sasl.enabled.mechanisms":     "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
			secure + "plain.sasl.jaas.config": securityPackage +
				`plain.PlainLoginModule required user_plain='a\\b"c';`,
			secure + "scram-sha-512.sasl.jaas.config": securityPackage +
				"scram.ScramLoginModule required;",
			secure + "oauthbearer.sasl.jaas.config": securityPackage +
				"oauthbearer.OAuthBearerLoginModule required;",
			secure + "oauthbearer.sasl.server.callback.handler.class": securityPackage +
				"oauthbearer.OAuthBearerValidatorCallbackHandler",
			"sasl.oauthbearer.jwks.endpoint.url": issuer + "/keys",
			"sasl.oauthbearer.expected.audience": "kafka",
			"sasl.oauthbearer.expected.issuer":   "test",
		},
	})
}

func listTopicsWithApache(t *testing.T, c *kafka.Cluster, jvmArg string, flags []string) string {
	class, err := c.ToolClass("kafka-topics")
	if err != nil {
		t.Fatal(err)
	}
	cmd, err := c.Command(patientContext(t), kafka.Program{
		Main: class, Args: append([]string{"--list"}, flags...), JVMArgs: []string{jvmArg},
	})
	if err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// makeStores has keytool make a key for the broker and two clients, and trust stores of each type.
func makeStores(t *testing.T) string {
	dir := t.TempDir()
	keytool := func(line string) []byte {
		cmd := exec.CommandContext(patientContext(t), "keytool",
			strings.Fields(line+" -storepass store-secret -noprompt -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC")...)
		var stderr strings.Builder
		cmd.Dir, cmd.Stderr = dir, &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("keytool %s: %v\n%s%s", line, err, out, &stderr)
		}
		return out
	}
	save := func(name string, data []byte) []byte {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
		return data
	}
	keytool("-genkeypair -keystore broker.p12 -alias me -dname CN=broker -keyalg EC -ext san=ip:127.0.0.1")
	save("broker.pem", keytool("-exportcert -rfc -keystore broker.p12 -alias me"))
	// In pkcs12.p12 the broker's certificate thus precedes the store's own.
	for _, store := range []string{"pkcs12.p12", "trust.p12", "trust.jks -storetype JKS"} {
		keytool("-importcert -alias broker -file broker.pem -keystore " + store)
	}
	keytool("-genkeypair -keystore pkcs12.p12 -alias me -dname CN=pkcs12 -keyalg EC")
	keytool("-genkeypair -keystore jks.jks -storetype JKS -keypass key-secret " +
		"-alias me -dname CN=jks -keyalg RSA -keysize 2048")
	jks := save("jks.pem", keytool("-exportcert -rfc -keystore jks.jks -alias me"))
	save("clients.pem", append(jks, keytool("-exportcert -rfc -keystore pkcs12.p12 -alias me")...))
	return dir
}

// serveIssuer runs an OAuth server that signs tokens at /token and publishes its key at /keys.
func serveIssuer(t *testing.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	encode := base64.RawURLEncoding.EncodeToString
	mux := http.NewServeMux()
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[{"kty":"RSA","kid":"1","alg":"RS256","use":"sig","e":"AQAB","n":%q}]}`,
			encode(key.N.Bytes()))
	})
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		// Releases differ on whether the secret is URL-encoded.
		id, secret, _ := r.BasicAuth()
		if secret != "a+b/c" && secret != "a%2Bb%2Fc" || r.FormValue("scope") != "kafka" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		claims := fmt.Appendf(nil, `{"sub":%q,"aud":"kafka","iss":"test","scope":"kafka","iat":%d,"exp":%d}`,
			id, time.Now().Unix(), time.Now().Unix()+3600)
		token := encode([]byte(`{"alg":"RS256","kid":"1"}`)) + "." + encode(claims)
		digest := sha256.Sum256([]byte(token))
		signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
		if err != nil {
			t.Error(err)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s.%s","token_type":"Bearer","expires_in":3600}`, token, encode(signature))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}
