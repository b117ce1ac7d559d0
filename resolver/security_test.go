package resolver_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

func selfSigned(t *testing.T) (server, client *tls.Config) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	client = &tls.Config{RootCAs: x509.NewCertPool()}
	client.RootCAs.AddCert(cert)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}, client
}

func TestEachSecurityMistakeIsNamedAtOnce(t *testing.T) {
	server, client := selfSigned(t)
	mutual := server.Clone()
	mutual.ClientAuth = tls.RequireAnyClientCert
	trustsNobody := &tls.Config{RootCAs: x509.NewCertPool()}
	users := map[string]string{"app": "s3cret"}
	wrong := plain.Auth{User: "app", Pass: "wr0ng"}.AsMechanism()
	// The dialer is given the lab when that has started.
	var lab *brokerlab.Lab
	dialTLS := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := lab.Dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		secure := tls.Client(conn, &tls.Config{RootCAs: trustsNobody.RootCAs, ServerName: "127.0.0.1"})
		if err := secure.HandshakeContext(ctx); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return secure, nil
	}
	for want, c := range map[string]struct {
		lab    brokerlab.Config
		client resolver.Config
	}{
		"seems to need TLS":          {brokerlab.Config{TLS: server}, resolver.Config{}},
		"does not seem to speak TLS": {brokerlab.Config{}, resolver.Config{TLS: client}},
		"unknown authority":          {brokerlab.Config{TLS: server}, resolver.Config{TLS: trustsNobody}},
		"TLS: tls: failed to verify": {brokerlab.Config{TLS: server}, resolver.Config{Dial: dialTLS}},
		"client certificate":         {brokerlab.Config{TLS: mutual}, resolver.Config{TLS: client}},
		"the port needs SASL":        {brokerlab.Config{Users: users}, resolver.Config{}},
		"refused the credentials":    {brokerlab.Config{Users: users}, resolver.Config{SASL: wrong}},
		"does not seem to use SASL":  {brokerlab.Config{}, resolver.Config{SASL: wrong}},
	} {
		t.Run(want, func(t *testing.T) {
			onLab(t, c.lab, func(g *rig) {
				lab = g.lab
				c.client.Seeds = g.lab.Addrs()
				for _, req := range []kmsg.Request{metadata(), createTopics("t")} {
					g.connect(c.client)
					var err error
					d := took(func() { _, err = g.r.Do(g.Context(), req) })
					if _, ok := errors.AsType[*resolver.ConnectError](err); !ok || d > 100*time.Millisecond ||
						!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "wr0ng") {
						g.Errorf("after %v: %v", d, err)
					}
				}
			})
		})
	}
	onLab(t, brokerlab.Config{TLS: server, Users: users}, func(g *rig) {
		g.connect(resolver.Config{TLS: client, SASL: plain.Auth{User: "app", Pass: "s3cret"}.AsMechanism()})
		g.do(createTopics("t"))
	})
}

func TestALostReplyIsNotPutDownToSASLWhereOthersWereAnswered(t *testing.T) {
	onLab(t, brokerlab.Config{Brokers: 1}, func(g *rig) {
		g.do(metadata())
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Drop: true})
		err := g.failure(g.Context(), resolver.ErrOutcomeUnknown, createTopics("t"))
		if strings.Contains(err.Error(), "SASL") {
			g.Errorf("got %v", err)
		}
	})
}
