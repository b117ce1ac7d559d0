package network_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"net"
	"testing"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/network"
	wt "github.com/kroute/kroute/brokerlab/internal/wiretest"
)

func dial(t *testing.T, lab *brokerlab.Lab) (*network.Client, error) {
	conn, err := lab.Dial(t.Context(), "tcp", lab.Addr(1))
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { conn.Close() })
	return network.NewClient(conn, "test"), nil
}

// mutualTLS returns a config with which a client and a broker accept each other.
func mutualTLS(t *testing.T) *tls.Config {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "app"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Unix(0, 0), NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(cert)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert, ServerName: "127.0.0.1",
	}
}

func TestTLSListener(t *testing.T) {
	config := mutualTLS(t)
	wt.Run(t, brokerlab.Config{TLS: config}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3)
		_, err := network.NewClient(tls.Client(lab.Connect(1).Conn, config), "test").Request(produce(-1, "v"))
		lab.Must(err)
		entry := lab.Journal()[0]
		wt.WantCode(t, entry.Code, nil)
		wt.Want(t, "principal", entry.Principal, "User:CN=app")

		plain := lab.Connect(1)
		plain.Post(wt.MetadataRequest())
		reply, err := io.ReadAll(plain)
		lab.Must(err)
		wt.Want(t, "answer to plaintext", string(reply), "\x15\x03\x03\x00\x02\x02\x50")
	})
}
