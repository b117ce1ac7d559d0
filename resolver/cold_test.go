package resolver_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// With this round trip a login ends just before a slow read would be hedged.
const trip = 40 * time.Millisecond

func TestRoundTripsOfAColdLag(t *testing.T) {
	server, client := selfSigned(t)
	for _, c := range []struct {
		name           string
		tls, scram     bool
		brokers, seeds int
		trips          time.Duration
	}{
		{"plain", false, false, 3, 3, 6},
		{"TLS", true, false, 3, 3, 7},
		{"TLS and SCRAM", true, true, 3, 3, 10},
		{"TLS and SCRAM, 13 brokers from one seed", true, true, 13, 1, 16},
		{"TLS and SCRAM, 30 brokers from one seed", true, true, 30, 1, 16},
	} {
		lab := brokerlab.Config{Brokers: c.brokers, Settings: map[string]string{"offsets.topic.num.partitions": "3"}}
		var cfg resolver.Config
		if c.tls {
			lab.TLS, cfg.TLS = server, client
		}
		if c.scram {
			lab.Users = map[string]string{"app": "pw"}
			cfg.SASL = scram.Auth{User: "app", Pass: "pw"}.AsSha256Mechanism()
		}
		onLab(t, lab, func(g *rig) {
			g.must(g.lab.CreateTopic("t", int32(c.brokers), 1, nil))
			g.connect(cfg)
			g.do(commit("g", 7))
			cfg.Seeds, cfg.Dial = g.lab.Addrs()[:c.seeds], labtest.DialFar(g.lab, trip)
			if coordinator, _ := g.lab.Coordinator("g"); c.seeds == 1 && coordinator == 1 {
				cfg.Seeds = g.lab.Addrs()[1:2]
			}
			g.connect(cfg)
			g.forget()
			trips := took(func() {
				_, err := admin.New(g.r).Lag(g.Context(), "g")
				g.must(err)
			}) / trip
			g.Logf("round trips of lag of one group, cold, %s: %d, at most %d", c.name, trips, c.trips)
			if trips > c.trips || len(g.asked(kmsg.FindCoordinator)) != 1 || len(g.asked(kmsg.Metadata)) != 2 {
				g.Errorf("too many trips or look-ups: %v", g.seen())
			}
		})
	}
}

func TestASeedThatLosesTheRaceKeepsItsConnection(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 1)
		var dials atomic.Int32
		dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
			dials.Add(1)
			return g.dialNearFirst(ctx, network, addr)
		}
		g.connect(resolver.Config{Seeds: g.lab.Addrs(), Dial: dial})
		g.do(endOffsets("t", 0, 1, 2))
		g.do(createTopics("u"))
		if dials.Load() != 3 {
			g.Errorf("%d dials of 3 brokers", dials.Load())
		}
	})
}

func TestCallsThatStartTogetherTryAWrongPasswordOnce(t *testing.T) {
	onLab(t, brokerlab.Config{Users: map[string]string{"app": "pw"}}, func(g *rig) {
		wrong := plain.Auth{User: "app", Pass: "wrong"}.AsMechanism()
		g.connect(resolver.Config{SASL: wrong, Dial: labtest.DialFar(g.lab, trip)})
		var calls sync.WaitGroup
		for _, req := range []kmsg.Request{metadata(), fetchOffsets("g"), createTopics("t")} {
			calls.Go(func() { g.fails(g.Context(), kerr.SaslAuthenticationFailed, req) })
		}
		calls.Wait()
		g.wantAsked(kmsg.SASLAuthenticate, 1)
	})
}

func TestALookUpWhoseLoginFailsIsReported(t *testing.T) {
	onLab(t, brokerlab.Config{Users: map[string]string{"app": "pw"}}, func(g *rig) {
		g.connect(resolver.Config{SASL: plain.Auth{User: "app", Pass: "wrong"}.AsMechanism()})
		g.fails(g.Context(), kerr.SaslAuthenticationFailed, createTopics("t"))
		attempts := g.seen()
		if len(attempts) != 1 || !attempts[0].Lookup || !errors.Is(attempts[0].Err, kerr.SaslAuthenticationFailed) {
			g.Errorf("got %v", attempts)
		}
	})
}

func TestTheFirstLookUpsAllGoToOneCluster(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		first, other := g.lab, labtest.Start(g.T, brokerlab.Config{InMemory: true})
		dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
			if addr == "other:1" {
				return other.Dial(ctx, network, other.Addr(1))
			}
			return first.Dial(ctx, network, addr)
		}
		for range 20 {
			first.ResetJournal()
			other.ResetJournal()
			g.connect(resolver.Config{Seeds: []string{first.Addr(1), "other:1"}, Dial: dial})
			_, _ = g.r.Explain(g.Context(), fetchOffsets("g")) // Only where the look-ups go matters.
			if (len(g.asked(kmsg.Metadata)) > 0) != (len(g.asked(kmsg.FindCoordinator)) > 0) {
				g.Fatalf("the brokers and the coordinator came from two clusters: %v", g.seen())
			}
		}
	})
}
