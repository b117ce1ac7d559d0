package clientconfig

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

// reissue returns p with a changed certificate.
func reissue(p, by *party, change func(*x509.Certificate)) *party {
	template := *p.cert
	change(&template)
	der := must(x509.CreateCertificate(rand.Reader, &template, by.cert, &p.key.PublicKey, by.key))
	return &party{key: p.key, cert: must(x509.ParseCertificate(der))}
}

func TestACommonNameIsVerified(t *testing.T) {
	ca := issue("ca", nil)
	limited := reissue(ca, ca, func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"elsewhere"} })
	listed := issue("broker", ca)
	bare := reissue(listed, ca, func(c *x509.Certificate) { c.DNSNames = nil })
	listsOther := reissue(listed, ca, func(c *x509.Certificate) { c.DNSNames = []string{"other"} })
	listsIP := reissue(listed, ca, func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)} })
	for _, c := range []struct {
		name, host    string
		broker, trust *party
		accepted      bool
	}{
		{"only a common name", "broker", bare, ca, true},
		{"a listed name", "broker", listed, ca, true},
		{"a listed address", "127.0.0.1", listsIP, ca, true},
		{"another host", "other", bare, ca, false},
		{"an address that is not listed", "127.0.0.1", bare, ca, false},
		{"a list comes before the common name", "broker", listsOther, ca, false},
		{"another CA", "broker", bare, issue("ca", nil), false},
		{"a CA that may not vouch for the name", "broker", bare, limited, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			certificate := tls.Certificate{Certificate: [][]byte{c.broker.cert.Raw}, PrivateKey: c.broker.key}
			served := &tls.Config{Certificates: []tls.Certificate{certificate}}
			lab := must(brokerlab.Start(brokerlab.Config{Brokers: 1, TLS: served}))
			defer lab.Close()
			seed := c.host + ":9092"
			cfg := mustLoad(t, "security.protocol=SSL\nbootstrap.servers="+seed+"\n"+line("ssl.ca.pem", c.trust.pem()))
			cfg.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
				return lab.Dial(ctx, network, lab.Addrs()[0])
			}
			r := must(resolver.New(cfg))
			defer r.Close()
			_, err := r.Do(t.Context(), kmsg.NewPtrMetadataRequest(), resolver.ToAddress(seed))
			_, refused := errors.AsType[*tls.CertificateVerificationError](err)
			if (err == nil) != c.accepted || refused == c.accepted {
				t.Errorf("got %v", err)
			}
		})
	}
}
