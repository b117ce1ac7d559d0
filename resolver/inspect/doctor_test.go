package inspect_test

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/inspect"
)

// selfSigned returns the settings of a server called "kafka" and of a client that trusts it.
func selfSigned(t *testing.T, lifetime time.Duration) (server, client *tls.Config) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{DNSNames: []string{"kafka"}, NotAfter: time.Now().Add(lifetime)}
	der, signErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	leaf, parseErr := x509.ParseCertificate(der)
	if err := cmp.Or(err, signErr, parseErr); err != nil {
		t.Fatal(err)
	}
	client = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "kafka"}
	client.RootCAs.AddCert(leaf)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}, client
}

func TestDoctorNamesEachCause(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for _, c := range []struct {
		name string
		// With a lifetime the lab needs TLS and SASL, and the client starts out right.
		lifetime time.Duration
		harm     func(c *site) error
		want     []string
		evidence string
	}{
		{name: "healthy"},
		{name: "healthy and secured", lifetime: year},
		{name: "unknown host", want: []string{"dns-failed"}, evidence: "advertised.listeners of broker 2",
			harm: func(c *site) error {
				c.config.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
					if addr == "kafka.invalid:9092" {
						return nil, &net.DNSError{Name: "kafka.invalid", Err: "no such host", IsNotFound: true}
					}
					return c.Dial(ctx, network, addr)
				}
				return c.Advertise(2, "kafka.invalid:9092")
			}},
		{name: "crashed broker", want: []string{"tcp-failed"}, harm: func(c *site) error { return c.KillBroker(2) }},
		{name: "hung broker", want: []string{"no-answer"}, harm: func(c *site) error { return c.HangBroker(2) }},
		{name: "shared address", want: []string{"wrong-broker"}, evidence: "it is not broker 2",
			harm: func(c *site) error { return c.Advertise(2, c.Addr(3)) }},
		{name: "TLS on a plaintext port", want: []string{"tls-failed"}, evidence: "not seem to speak TLS",
			harm: func(c *site) error {
				c.config.TLS = new(tls.Config)
				return nil
			}},
		{name: "no TLS", lifetime: year, want: []string{"tls-failed"}, evidence: "need TLS", harm: func(c *site) error {
			c.config.TLS = nil
			return nil
		}},
		{name: "wrong name", lifetime: year, want: []string{"tls-failed"}, evidence: "host names: kafka",
			harm: func(c *site) error {
				c.config.TLS.ServerName = "other"
				return nil
			}},
		{name: "expiring", lifetime: 48 * time.Hour, want: []string{"certificate-expiring"}, evidence: "expires at"},
		{name: "expired", lifetime: -time.Hour, want: []string{"tls-failed", "certificate-expiring"},
			evidence: "expired at"},
		{name: "no SASL", lifetime: year, want: []string{"sasl-failed"}, evidence: "needs SASL",
			harm: func(c *site) error {
				c.config.SASL = nil
				return nil
			}},
		{name: "wrong password", lifetime: year, want: []string{"sasl-failed"}, evidence: "refused the credentials",
			harm: func(c *site) error {
				c.config.SASL = scram.Auth{User: "alice", Pass: "wrong"}.AsSha256Mechanism()
				return nil
			}},
		{name: "pinned to another cluster", want: []string{"cluster-id-mismatch"}, harm: func(c *site) error {
			c.config.ClusterID = "another"
			return nil
		}},
		{name: "stale broker", want: []string{"leaders-disagree"}, evidence: "The leader of t/0",
			harm: func(c *site) error {
				topic, _ := c.Topic("t")
				return cmp.Or(c.DelayMetadata(3, time.Hour), c.MoveLeader("t", 0, topic.Partitions[0].Leader%2+1))
			}},
		{name: "briefly stale broker", harm: func(c *site) error {
			topic, _ := c.Topic("t")
			other := topic.Partitions[0].Leader%2 + 1
			return cmp.Or(c.DelayMetadata(3, 300*time.Millisecond), c.MoveLeader("t", 0, other))
		}},
		{name: "stopped coordinator", want: []string{"coordinator-leaderless", "broker-absent"},
			evidence: "without broker 3", harm: func(c *site) error {
				return c.StopBroker(3)
			}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := openSecuredSite(t, c.lifetime)
				if c.harm != nil {
					s.must(c.harm(s))
				}
				d, err := inspect.Doctor(t.Context(), s.inspector(), inspect.DoctorOptions{})
				s.must(err)
				var causes []string
				for _, f := range d.Findings {
					causes = append(causes, string(f.Cause))
				}
				said := fmt.Sprint(d.Findings)
				if !slices.Equal(slices.Compact(causes), c.want) || !strings.Contains(said, c.evidence) {
					t.Errorf("want %q with %q, got %s", c.want, c.evidence, said)
				}
			})
		})
	}
}

// openSecuredSite needs TLS and SASL, unless the certificate's lifetime is 0.
func openSecuredSite(t *testing.T, lifetime time.Duration) *site {
	cfg := brokerlab.Config{
		Settings: map[string]string{"offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": "3"},
	}
	var clientTLS *tls.Config
	if lifetime != 0 {
		cfg.TLS, clientTLS = selfSigned(t, lifetime)
		cfg.Users = map[string]string{"alice": "right"}
	}
	s := openSite(t, cfg)
	s.config.Seeds = s.Addrs()[:1]
	if lifetime != 0 {
		s.config.TLS = clientTLS
		s.config.SASL = scram.Auth{User: "alice", Pass: "right"}.AsSha256Mechanism()
	}
	_, err := s.Coordinator("g")
	s.must(err, s.CreateTopic("t", 1, 3, nil))
	return s
}

func TestDoctorReadsTheWholeClusterOnce(t *testing.T) {
	onSite(t, brokerlab.Config{}, func(s *site) {
		for i := range 20 {
			s.must(s.CreateTopic(fmt.Sprint("wide-", i), 100, 1, nil))
		}
		s.topic("zebra", 1, on(1, 2, 3))
		s.must(s.DelayMetadata(3, time.Hour), s.MoveLeader("zebra", 0, 2))
		d, err := inspect.Doctor(s.t.Context(), s.inspector(), inspect.DoctorOptions{})
		s.must(err)
		s.wantFindings(d.Findings, []string{"critical leaders-disagree cluster"}, "zebra/0")
		whole, most := 0, 0
		for _, e := range s.requests() {
			if req, ok := e.Request.(*kmsg.MetadataRequest); ok {
				most = max(most, len(req.Topics))
				if req.Topics == nil {
					whole++
				}
			}
		}
		if whole != 1 || most != 5 {
			t.Errorf("%d requests for all topics, and one for %d by name; want 1 and 5", whole, most)
		}
	})
}
