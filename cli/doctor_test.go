package cli

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
)

// A clinic is a lab, and the settings with which doctor comes to it.
type clinic struct {
	*brokerlab.Lab
	config resolver.Config
}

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
		harm     func(c *clinic) error
		want     []string
		evidence string
	}{
		{name: "healthy"},
		{name: "healthy and secured", lifetime: year},
		{name: "unknown host", want: []string{"dns-failed"}, evidence: "advertised.listeners of broker 2", harm: func(c *clinic) error {
			c.config.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
				if addr == "kafka.invalid:9092" {
					return nil, &net.DNSError{Name: "kafka.invalid", Err: "no such host", IsNotFound: true}
				}
				return c.Dial(ctx, network, addr)
			}
			return c.Advertise(2, "kafka.invalid:9092")
		}},
		{name: "crashed broker", want: []string{"tcp-failed"}, harm: func(c *clinic) error { return c.KillBroker(2) }},
		{name: "hung broker", want: []string{"no-answer"}, harm: func(c *clinic) error { return c.HangBroker(2) }},
		{name: "shared address", want: []string{"wrong-broker"}, evidence: "it is not broker 2", harm: func(c *clinic) error { return c.Advertise(2, c.Addr(3)) }},
		{name: "TLS on a plaintext port", want: []string{"tls-failed"}, evidence: "not seem to speak TLS", harm: func(c *clinic) error {
			c.config.TLS = new(tls.Config)
			return nil
		}},
		{name: "no TLS", lifetime: year, want: []string{"tls-failed"}, evidence: "need TLS", harm: func(c *clinic) error {
			c.config.TLS = nil
			return nil
		}},
		{name: "wrong name", lifetime: year, want: []string{"tls-failed"}, evidence: "host names: kafka", harm: func(c *clinic) error {
			c.config.TLS.ServerName = "other"
			return nil
		}},
		{name: "expiring", lifetime: 48 * time.Hour, want: []string{"certificate-expiring"}, evidence: "expires at"},
		{name: "expired", lifetime: -time.Hour, want: []string{"tls-failed", "certificate-expiring"}, evidence: "expired at"},
		{name: "no SASL", lifetime: year, want: []string{"sasl-failed"}, evidence: "needs SASL", harm: func(c *clinic) error {
			c.config.SASL = nil
			return nil
		}},
		{name: "wrong password", lifetime: year, want: []string{"sasl-failed"}, evidence: "refused the credentials", harm: func(c *clinic) error {
			c.config.SASL = scram.Auth{User: "alice", Pass: "wrong"}.AsSha256Mechanism()
			return nil
		}},
		{name: "pinned to another cluster", want: []string{"cluster-id-mismatch"}, harm: func(c *clinic) error {
			c.config.ClusterID = "another"
			return nil
		}},
		{name: "stale broker", want: []string{"leaders-disagree"}, evidence: "The leader of t/0", harm: func(c *clinic) error {
			topic, _ := c.Topic("t")
			return cmp.Or(c.DelayMetadata(3, time.Hour), c.MoveLeader("t", 0, topic.Partitions[0].Leader%2+1))
		}},
		{name: "briefly stale broker", harm: func(c *clinic) error {
			topic, _ := c.Topic("t")
			return cmp.Or(c.DelayMetadata(3, 300*time.Millisecond), c.MoveLeader("t", 0, topic.Partitions[0].Leader%2+1))
		}},
		{name: "stopped coordinator", want: []string{"coordinator-leaderless", "broker-absent"}, evidence: "without broker 3", harm: func(c *clinic) error {
			return c.StopBroker(3)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				clinic := openClinic(t, c.lifetime)
				if c.harm != nil {
					if err := c.harm(clinic); err != nil {
						t.Fatal(err)
					}
				}
				causes, output := consult(t, clinic.config)
				if !slices.Equal(causes, c.want) || !strings.Contains(output, c.evidence) {
					t.Errorf("got %q, want %q with %q\n%s", causes, c.want, c.evidence, output)
				}
			})
		})
	}
}

func openClinic(t *testing.T, lifetime time.Duration) *clinic {
	c := new(clinic)
	cfg := brokerlab.Config{InMemory: true, Settings: map[string]string{"offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": "3"}}
	if lifetime != 0 {
		cfg.TLS, c.config.TLS = selfSigned(t, lifetime)
		cfg.Users, c.config.SASL = map[string]string{"alice": "right"}, scram.Auth{User: "alice", Pass: "right"}.AsSha256Mechanism()
	}
	c.Lab = labtest.Start(t, cfg)
	c.config.Seeds, c.config.Dial = c.Addrs()[:1], c.Dial
	_, err := c.Coordinator("g")
	if err := cmp.Or(err, c.CreateTopic("t", 1, 3, nil)); err != nil {
		t.Fatal(err)
	}
	return c
}

func consult(t *testing.T, cfg resolver.Config) (causes []string, output string) {
	s, stdout, _ := bareSession(t.Context(), 0)
	defer s.close()
	s.config = cfg
	code := s.finish(runDoctor(s.startClock(), s))
	var report struct{ Results []checkup }
	if err := json.Unmarshal([]byte(stdout.String()), &report); err != nil {
		t.Fatal(err)
	}
	for _, result := range report.Results {
		causes = append(causes, causesOf(result.Findings)...)
	}
	if (code == exitOK) != (len(causes) == 0) {
		t.Errorf("exit %d with the findings %q", code, causes)
	}
	return slices.Compact(causes), stdout.String()
}
