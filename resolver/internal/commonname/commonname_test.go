package commonname

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestTheCallersCheckOfTheChainsStillDecides(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	settings := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "example.com"}
	settings.RootCAs.AddCert(server.Certificate())
	revoked := errors.New("revoked")
	settings.VerifyPeerCertificate = func(_ [][]byte, chains [][]*x509.Certificate) error {
		if len(chains) > 0 {
			return revoked
		}
		return nil
	}
	Accept(settings)

	conn, err := tls.Dial("tcp", server.Listener.Addr().String(), settings)
	if err == nil {
		conn.Close()
	}
	if !errors.Is(err, revoked) {
		t.Errorf("got %v, want the caller's refusal", err)
	}
}
