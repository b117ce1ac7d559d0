package lab_test

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kroute/kroute/cli"
)

// addresses is the line that a lab prints when it is ready.
type addresses struct{ Bootstrap, Controllers, HTTP string }

// serve runs kroute lab until the test ends.
func serve(t *testing.T, flags string) (ready addresses) {
	stdout, out := io.Pipe()
	var stderr strings.Builder
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer out.Close()
		args := strings.Fields("lab --port 0 --http-port 0 -o json " + flags)
		cli.Run(t.Context(), args, cli.Streams{Out: out, Err: &stderr})
	}()
	t.Cleanup(func() { <-ended })
	line, _ := bufio.NewReader(stdout).ReadBytes('\n')
	go io.Copy(io.Discard, stdout) //nolint:errcheck // it ends with the command
	if err := json.Unmarshal(line, &ready); err != nil || ready.Bootstrap == "" {
		t.Fatalf("the lab printed %q", line)
	}
	return ready
}

// expect runs a command, and checks its exit code and a part of its output.
func expect(t *testing.T, line string, code int, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var output strings.Builder
	got := cli.Run(ctx, strings.Fields(line), cli.Streams{Out: &output, Err: &output})
	if got != code || !strings.Contains(output.String(), want) {
		t.Errorf("%s: want exit %d and %q, got %d and %s", line, code, want, got, &output)
	}
}

// writeCertificate puts cert.pem and key.pem for 127.0.0.2 into the working directory.
func writeCertificate(t *testing.T) {
	public, private, keyErr := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 2)}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, marshalErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(keyErr, certErr, marshalErr); err != nil {
		t.Fatal(err)
	}
	write(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	write(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func write(t *testing.T, name, text string) {
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestALabIsSetUpAndBrokenFromTheCommandLine(t *testing.T) {
	lab := serve(t, "--topic orders:4:2 --as-version 3.6 --controllers 1 --config log.dirs=/a,/b")
	cluster, control := " -o json --timeout 1m -b "+lab.Bootstrap, " --timeout 1m --http "+lab.HTTP
	if lab.Controllers == "" {
		t.Error("the lab names no controller")
	}
	expect(t, "describe-topics orders"+cluster, 0, `"partition":3`)
	expect(t, "lab-fault add-broker"+control, 0, "add-broker")
	expect(t, "lab-fault fail-disk 4 /b"+control, 0, "fail-disk")
	expect(t, "lab-fault inject api=Metadata topic=orders code=topic_authorization_failed"+control, 0, "inject")
	expect(t, "describe-topics orders"+cluster, 1, "TOPIC_AUTHORIZATION_FAILED")
	expect(t, "lab-fault clear-injected"+control, 0, "clear-injected")
	expect(t, "describe-topics orders"+cluster, 0, `"partition":3`)
	expect(t, "lab-fault inject api=Metadata"+control, 2, "no effect")
}

func TestALabRequiresItsUsersAndCertificates(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCertificate(t)
	t.Setenv("KROUTE_LAB_PASSWORD", "shared")
	t.Setenv("KROUTE_LAB_PASSWORD_MY_APP", "own")
	lab := serve(t, "--topic orders:1 --listen 127.0.0.2 --user my-app --user other "+
		"--tls-cert cert.pem --tls-key key.pem --tls-client-ca cert.pem")
	const trust = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nssl.ca.location=cert.pem\n"
	const identity = "ssl.certificate.location=cert.pem\nssl.key.location=key.pem\n"
	for _, login := range []struct {
		properties string
		code       int
		want       string
	}{
		{identity + "sasl.username=my-app\nsasl.password=own", 0, "orders"},
		{identity + "sasl.username=other\nsasl.password=shared", 0, "orders"},
		{identity + "sasl.username=my-app\nsasl.password=shared", 1, "SASL_AUTHENTICATION_FAILED"},
		{"sasl.username=my-app\nsasl.password=own", 1, "127.0.0.2"},
	} {
		write(t, "client.properties", trust+login.properties)
		expect(t, "list-topics --command-config client.properties -b "+lab.Bootstrap, login.code, login.want)
	}
	expect(t, "lab-fault stop-broker 3 --http "+lab.HTTP, 0, "stop-broker")
}

func TestALabWithABadSetUpDoesNotStart(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCertificate(t)
	t.Setenv("KROUTE_LAB_PASSWORD", "")
	for flags, cause := range map[string]string{
		"--topic orders":                           "such as orders:3",
		"--topic orders:3:0":                       "number of replicas",
		"--topic orders:3:4":                       "replication factor of 4",
		"--topic a:1 --topic a:2":                  "already exists",
		"--user app":                               "KROUTE_LAB_PASSWORD_APP",
		"--tls-cert cert.pem":                      "both --tls-cert and --tls-key",
		"--tls-cert key.pem --tls-key cert.pem":    "switched",
		"--as-version 9.9":                         `not for "9.9"`,
		"--feature group.version=x":                "must be a number",
		"--listen 127.0.0.1:9092":                  "without a port",
		"--advertise localhost:9092":               "without a port",
		"--scenario stalled --advertise localhost": "scenario empty",

		"--tls-cert cert.pem --tls-key key.pem --tls-client-ca key.pem": "no PEM certificate",
	} {
		expect(t, "lab --port 0 --http-port 0 "+flags, 2, cause)
	}
}
