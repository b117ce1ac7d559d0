package conformance

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

// The realm is served on loopback, over TCP, and no name is looked up in DNS.
const krb5Conf = `[libdefaults]
	default_realm = KROUTE.TEST
	dns_lookup_kdc = false
	dns_lookup_realm = false
	dns_uri_lookup = false
	dns_canonicalize_hostname = false
	rdns = false
	udp_preference_limit = 1
[realms]
	KROUTE.TEST = {
		kdc = ADDR
	}
`

const kdcConf = `[realms]
	KROUTE.TEST = {
		kdc_listen = ""
		kdc_tcp_listen = ADDR
		database_name = DIR/principals
		key_stash_file = DIR/stash
		default_principal_flags = +preauth
	}
[logging]
	default = FILE:DIR/kdc.log
`

const krb5Module = "com.sun.security.auth.module.Krb5LoginModule required "

// A realm is MIT's KDC, with keytabs for the broker, alice and bob, and a ticket cache for alice.
type realm struct {
	t         *testing.T
	dir, addr string
}

func startRealm(t *testing.T) realm {
	port, err := kafka.ReservePort()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(port.Release)
	r := realm{t: t, dir: t.TempDir(), addr: port.Addr}
	r.write("krb5.conf", krb5Conf)
	r.write("kdc.conf", kdcConf)
	r.run("kdb5_util", "create", "-s", "-P", "made-up")
	for keytab, principal := range map[string]string{"broker": "kafka/127.0.0.1", "alice": "alice", "bob": "bob"} {
		r.run("kadmin.local", "-p", "admin", "addprinc", "-randkey", principal)
		r.run("kadmin.local", "-p", "admin", "ktadd", "-k", keytab+".keytab", principal)
	}
	// Each ktadd makes new keys, so bob's first keytab is now out of date.
	r.run("kadmin.local", "-p", "admin", "ktadd", "-k", "bob-new.keytab", "bob")

	kdc := r.command("krb5kdc", "-n")
	if err := kdc.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = kdc.Wait() }) // The end of the test's context has killed it.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("tcp", r.addr)
		if err == nil {
			conn.Close()
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("the KDC does not listen: %v", err)
		}
	}
	r.run("kinit", "-k", "-t", "alice.keytab", "alice")
	return r
}

func (r realm) fill(text string) string {
	return strings.NewReplacer("DIR", r.dir, "ADDR", r.addr).Replace(text)
}

func (r realm) write(name, content string) string {
	path := filepath.Join(r.dir, name)
	if err := os.WriteFile(path, []byte(r.fill(content)), 0o600); err != nil {
		r.t.Fatal(err)
	}
	return path
}

// env keeps every program from the machine's own Kerberos files.
func (r realm) env() []string {
	return []string{
		r.fill("KRB5_CONFIG=DIR/krb5.conf"),
		r.fill("KRB5_KDC_PROFILE=DIR/kdc.conf"),
		r.fill("KRB5CCNAME=FILE:DIR/cache"),
	}
}

func (r realm) command(name string, args ...string) *exec.Cmd {
	path, _ := exec.LookPath(name) // Debian keeps the KDC's programs off an ordinary user's PATH.
	cmd := exec.CommandContext(r.t.Context(), cmp.Or(path, "/usr/sbin/"+name), args...)
	cmd.Dir = r.dir
	cmd.Env = r.env()
	return cmd
}

func (r realm) run(name string, args ...string) {
	if out, err := r.command(name, args...).CombinedOutput(); err != nil {
		r.t.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
}

// signInCluster lets only alice describe the cluster, so a listing shows whom the broker took the client for.
func signInCluster(t *testing.T, r realm) *kafka.Cluster {
	const listener = "listener.name.signin."
	return ownCluster(t, kafka.Config{
		Nodes: 1, Authorizer: true, Listeners: map[string]string{"SIGNIN": "SASL_PLAINTEXT"},
		JVMArgs: func(int32) []string { return []string{r.fill("-Djava.security.krb5.conf=DIR/krb5.conf")} },
		Properties: map[string]string{
			"broker.session.timeout.ms":          "60000",
			"super.users":                        `User:ANONYMOUS;User:alice;User:CORP\tina`,
			"sasl.kerberos.service.name":         "kafka",
			listener + "sasl.enabled.mechanisms": "GSSAPI,PLAIN",
			listener + "gssapi.sasl.jaas.config": krb5Module + r.fill(`useKeyTab=true storeKey=true isInitiator=false `+
				`keyTab="DIR/broker.keytab" principal="kafka/127.0.0.1@KROUTE.TEST";`),
			listener + "plain.sasl.jaas.config": securityPackage +
				`plain.PlainLoginModule required user_alice="hunter2" "user_CORP\\tina"="pa\\ss";`,
		},
	})
}

func TestSigningIn(t *testing.T) {
	r := startRealm(t)
	c := signInCluster(t, r)
	const (
		jaas      = "sasl.jaas.config=" + krb5Module
		aliceKeys = `useKeyTab=true storeKey=true keyTab="DIR/alice.keytab" principal="alice@KROUTE.TEST";`
		plain     = "sasl.mechanism=PLAIN\n"
		fromEnv   = plain + "config.providers=env\n" +
			"config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n" +
			"sasl.jaas.config=" + securityPackage +
			`plain.PlainLoginModule required username=alice password="${env:PW}";`
	)
	jaasFile := "KAFKA_OPTS=-Djava.security.auth.login.config=" +
		r.write("jaas.conf", "KafkaClient {\n"+krb5Module+aliceKeys+"\n};\n")
	const noCache = "KRB5CCNAME=DIR/absent"

	for _, login := range []struct{ name, properties, env, failure string }{
		{name: "ticket cache", properties: "sasl.kerberos.service.name=kafka\n" + jaas + "useTicketCache=true;"},
		{name: "keytab", properties: "sasl.mechanism=GSSAPI\n" + jaas + aliceKeys, env: noCache},
		{name: "keytab for want of a cache", properties: jaas + "useTicketCache=true " + aliceKeys, env: noCache},
		{name: "JAAS file", env: jaasFile + " " + noCache},
		{name: "librdkafka's cache", properties: "sasl.mechanisms=GSSAPI"},
		{
			name:       "librdkafka's keytab",
			properties: "sasl.kerberos.keytab=DIR/alice.keytab\nsasl.kerberos.principal=alice",
			env:        noCache,
		},
		{name: "password from a variable", properties: fromEnv, env: "PW=hunter2"},
		{name: "backslashes", properties: plain + `sasl.username=CORP\tina` + "\n" + `sasl.password=pa\ss`},

		{name: "no variable", properties: fromEnv, failure: "the environment variable PW is not set"},
		{name: "no ticket", properties: jaas + "useTicketCache=true;", env: noCache, failure: "run kinit"},
		{name: "another service", properties: "sasl.kerberos.service.name=other", failure: "S_PRINCIPAL_UNKNOWN"},
		{
			name:       "another user",
			properties: jaas + `useKeyTab=true keyTab="DIR/bob-new.keytab" principal=bob;`,
			failure:    "CLUSTER_AUTHORIZATION_FAILED",
		},
		{
			name:       "stale keytab",
			properties: jaas + `useKeyTab=true keyTab="DIR/bob.keytab" principal=bob;`,
			failure:    "as bob@KROUTE.TEST",
		},
	} {
		t.Run(login.name, func(t *testing.T) {
			file := r.write("client.properties", "security.protocol=SASL_PLAINTEXT\n"+login.properties)
			env := append(r.env(), strings.Fields(r.fill(login.env))...)
			// runKroute gives up long before this deadline, so retrying a refusal until then would fail the test.
			run := runKrouteWith(t, env, "describe-quotas", "-b", c.ListenerAddrs("SIGNIN")[0],
				"--command-config", file, "--explain", "--timeout", "1h")
			if (run.Exit == 0) != (login.failure == "") || !strings.Contains(run.Stderr, login.failure) ||
				strings.Contains(fmt.Sprint(run), "hunter2") {
				t.Errorf("got %+v, want %q", run, login.failure)
			}
		})
	}
}
