package resolver_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

// meter is a hook like kprom's, which must be set up once and not torn down.
type meter struct {
	mu               sync.Mutex
	setUps, tearDown int
	offsetsAskedOf   []int32
}

func (m *meter) OnNewClient(*kgo.Client) {
	if m.setUps > 0 {
		panic("duplicate metrics collector registration attempted")
	}
	m.setUps++
}

func (m *meter) OnClientClosed(*kgo.Client) { m.tearDown++ }

func (m *meter) OnBrokerWrite(broker kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if key == kmsg.ListOffsets.Int16() {
		m.offsetsAskedOf = append(m.offsetsAskedOf, broker.NodeID)
	}
}

func TestKgoOptionsGiveTheirSecurityAndHooks(t *testing.T) {
	server, client := selfSigned(t)
	client.ServerName = "127.0.0.1"
	onLab(t, brokerlab.Config{TLS: server, Users: map[string]string{"app": "s3cret"}}, func(g *rig) {
		g.spread("t", 1)
		var hook meter
		cfg, err := resolver.ConfigFromKgo(
			kgo.SeedBrokers(g.lab.Addr(1)), kgo.ClientID("billing"), kgo.WithHooks(&hook),
			kgo.SASL(plain.Auth{User: "app", Pass: "s3cret"}.AsMechanism()),
			kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := g.lab.Dial(ctx, network, addr)
				return tls.Client(conn, client), err
			}),
			kgo.ConsumerGroup("never-joined"), kgo.ConsumeTopics("t"),
		)
		g.must(err)
		time.Sleep(2 * time.Hour)
		if journal := g.lab.Journal(); len(journal) > 0 {
			g.Fatalf("reading the options sent %+v", journal)
		}
		g.connect(cfg)
		g.do(endOffsets("t", 2))
		g.r.Close()
		if hook.setUps != 1 || hook.tearDown != 0 || !slices.Equal(hook.offsetsAskedOf, []int32{3}) {
			g.Errorf("the hook saw %+v", &hook)
		}
		if last := g.lab.Journal()[len(g.lab.Journal())-1]; last.ClientID != "billing" || last.Principal != "User:app" {
			g.Errorf("the last request was %+v", last)
		}
	})
}

func TestTheHooksOfAClientCanBeShared(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 1)
		var hook meter
		opts := []kgo.Opt{kgo.SeedBrokers(g.lab.Addr(1)), kgo.Dialer(g.lab.Dial), kgo.WithHooks(&hook)}
		client, err := kgo.NewClient(opts...)
		g.must(err)
		defer client.Close()
		if _, err := resolver.ConfigFromKgo(opts...); err == nil || !strings.Contains(err.Error(), "FromKgoClient") {
			g.Errorf("a second client for the hook gives %v", err)
		}
		cfg, err := resolver.ConfigFromKgoClient(client)
		g.must(err)
		g.connect(cfg)
		g.do(endOffsets("t", 2))
		if !slices.Equal(hook.offsetsAskedOf, []int32{3}) {
			g.Errorf("the hook saw %+v", &hook)
		}
	})
}

func TestKgoOptionsAreHonouredOrRefused(t *testing.T) {
	settings := &tls.Config{ServerName: "kafka.test"}
	cfg, err := resolver.ConfigFromKgo(kgo.SeedBrokers("a", "[::1]", "b:1"), kgo.DialTLSConfig(settings))
	if err != nil || cfg.TLS.ServerName != "kafka.test" ||
		!slices.Equal(cfg.Seeds, []string{"a:9092", "[::1]:9092", "b:1"}) {
		t.Errorf("got %+v, %v", cfg, err)
	}
	if cfg, err := resolver.ConfigFromKgo(kgo.DialTLS()); err != nil || cfg.TLS == nil || len(cfg.Seeds) != 0 {
		t.Errorf("with no seeds: %+v, %v", cfg, err)
	}
	login := plain.Auth{User: "app"}.AsMechanism()
	for _, opts := range [][]kgo.Opt{
		{kgo.SASL(login, login)},
		{kgo.DialTLS(), kgo.Dialer(new(net.Dialer).DialContext)},
	} {
		if _, err := resolver.ConfigFromKgo(opts...); !errors.Is(err, resolver.ErrInvalidArgument) {
			t.Errorf("got %v", err)
		}
	}
}
