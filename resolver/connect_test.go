package resolver_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
)

func TestNewRefusesMalformedAddresses(t *testing.T) {
	for _, seed := range []string{
		"", "host", ":9092", "host:", "host:0", "host:65536", "host:x", "::1:9092", "a:1,b:2", "tcp://a:1",
	} {
		_, err := resolver.New(resolver.Config{Seeds: []string{seed}})
		if err == nil || !strings.Contains(err.Error(), "malformed address") {
			t.Errorf("%q: got %v", seed, err)
		}
	}
}

func TestADeadSeedCostsNothing(t *testing.T) {
	for _, lose := range []func(*brokerlab.Lab, int32) error{(*brokerlab.Lab).HangBroker, (*brokerlab.Lab).KillBroker} {
		onLab(t, brokerlab.Config{}, func(g *rig) {
			g.must(lose(g.lab, 1))
			g.connect(resolver.Config{Seeds: g.lab.Addrs()})
			if d := took(func() { g.do(metadata()) }); d != 0 || len(g.asked(kmsg.Metadata)) != 1 {
				g.Errorf("took %v: %v", d, g.seen())
			}
		})
	}
}

func TestASeedThatRefusesLateCausesNoSecondRequest(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.must(g.lab.KillBroker(1))
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Delay: 100 * time.Millisecond})
		dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
			if addr == g.lab.Addr(1) {
				time.Sleep(10 * time.Millisecond)
			}
			return g.lab.Dial(ctx, network, addr)
		}
		g.connect(resolver.Config{Seeds: g.lab.Addrs(), Dial: dial})
		g.do(metadata())
		time.Sleep(time.Second)
		if asked := g.asked(kmsg.Metadata); len(asked) != 1 {
			g.Errorf("asked %v", asked)
		}
	})
}

func TestASilentBrokerIsHedgedOnce(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.do(metadata())
		g.must(g.lab.HangBroker(1))
		if d := took(func() { g.do(metadata()); g.do(metadata()) }); d != 250*time.Millisecond {
			g.Errorf("took %v", d)
		}
	})
}

func TestSlowRequestsHoldUpNoOthers(t *testing.T) {
	onLab(t, brokerlab.Config{Brokers: 1}, func(g *rig) {
		g.must(g.lab.CreateTopic("t", 1, 1, nil))
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.DescribeLogDirs, kmsg.CreateTopics}, Delay: 5 * time.Second})
		done := make(chan resolver.Result, 2)
		go func() { done <- g.do(kmsg.NewPtrDescribeLogDirsRequest()) }()
		go func() { done <- g.do(createTopics("u")) }()
		synctest.Wait()
		if d := took(func() { g.do(endOffsets("t", 0)) }); d != 0 {
			g.Errorf("took %v", d)
		}
		<-done
		<-done
	})
}

func TestAnUnreachableClusterNamesEachAddress(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.must(g.lab.KillBroker(1), g.lab.HangBroker(2))
		for _, req := range []kmsg.Request{kmsg.NewPtrListGroupsRequest(), metadata(), fetchOffsets("g")} {
			g.connect(resolver.Config{Seeds: g.lab.Addrs()[:2]})
			var err error
			d := took(func() { err = g.failure(g.within(time.Second), resolver.ErrUnreachable, req) })
			for _, want := range []string{
				g.lab.Addr(1) + " (a seed): TCP", "refused", g.lab.Addr(2) + " (a seed): API versions: no answer",
			} {
				if d != time.Second || !strings.Contains(err.Error(), want) {
					g.Errorf("after %v: %q lacks %q", d, err, want)
				}
			}
		}
	})
}

func TestAnAdvertisedAddressIsBlamedAndCanBeMapped(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		const advertised = "127.0.0.1:1"
		g.spread("t", 1)
		reachable := g.lab.Addr(2)
		g.must(g.lab.Advertise(2, advertised))
		err := g.failure(g.within(time.Second), resolver.ErrUnreachable, endOffsets("t", 1))
		if !strings.Contains(err.Error(), "advertised.listeners") {
			g.Errorf("got %v", err)
		}
		g.connect(resolver.Config{AddressMap: map[string]string{advertised: reachable}})
		g.do(endOffsets("t", 1))
	})
}

// counted counts the connections that are open.
type counted struct {
	net.Conn
	open *atomic.Int32
}

func (c counted) Close() error {
	c.open.Add(-1)
	return c.Conn.Close()
}

func TestABrokerIsFollowedToItsNewAddress(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		old, open := g.lab.Addr(2), new(atomic.Int32)
		g.connect(resolver.Config{Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := g.lab.Dial(ctx, network, addr)
			if err != nil || addr != old {
				return conn, err
			}
			open.Add(1)
			return counted{conn, open}, nil
		}})
		g.do(metadata(), resolver.ToBroker(2))
		g.do(kmsg.NewPtrDescribeLogDirsRequest(), resolver.ToBroker(2))
		g.must(g.lab.ReaddressBroker(2))
		g.do(kmsg.NewPtrDescribeLogDirsRequest(), resolver.ToBroker(2))
		if synctest.Wait(); open.Load() != 0 {
			g.Errorf("%d connections to the old address are open", open.Load())
		}
	})
}

func TestRebootstrapDialsTheSeedAfresh(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		const seed = "kafka.test:9092"
		var seedDials atomic.Int32
		dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
			if addr == seed {
				addr = g.lab.Addr(seedDials.Add(1))
			}
			return g.lab.Dial(ctx, network, addr)
		}
		g.connect(resolver.Config{Seeds: []string{seed}, Dial: dial})
		g.spread("t", 1)
		g.do(endOffsets("t", 0))
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Broker: 1, Code: kerr.RebootstrapRequired.Code})
		g.forget()
		g.do(metadata())
		g.wantAsked(kmsg.Metadata, 1, 2)
		if seedDials.Load() != 2 || g.r.Snapshot().Partitions("t") != 0 {
			g.Errorf("%d dials of the seed; t is cached: %v", seedDials.Load(), g.r.Snapshot().Partitions("t") != 0)
		}
	})
}

func TestAChangedClusterIsAnError(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		labs := []*brokerlab.Lab{g.lab, labtest.Start(g.T, brokerlab.Config{InMemory: true})}
		var current atomic.Int32
		g.connect(resolver.Config{Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			lab := labs[current.Load()]
			return lab.Dial(ctx, network, lab.Addr(1))
		}})
		g.do(createTopics("a"))
		current.Store(1)
		g.lab.Close()
		g.fails(g.Context(), kerr.InconsistentClusterID, createTopics("b"))
		g.fails(g.Context(), kerr.InconsistentClusterID, metadata())
	})
}

func TestNoWriteReachesAChangedCluster(t *testing.T) {
	for name, meanwhile := range map[string]func(g *rig, first *brokerlab.Lab){
		"after a refused write": func(g *rig, first *brokerlab.Lab) {
			first.Close()
			g.fails(g.Context(), kerr.InconsistentClusterID, createTopics("b"))
		},
		"after a read": func(g *rig, first *brokerlab.Lab) {
			first.Close()
			for range 2 { // the first may only find the old connection dead
				read := kmsg.NewPtrListPartitionReassignmentsRequest()
				_, _ = g.r.Do(g.Context(), read, resolver.ToAddress(first.Addr(1)))
			}
		},
		"after idling": func(*rig, *brokerlab.Lab) { time.Sleep(4 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			onLab(t, brokerlab.Config{Brokers: 1}, func(g *rig) {
				first, other := g.lab, labtest.Start(g.T, brokerlab.Config{Brokers: 1, InMemory: true})
				var current atomic.Pointer[brokerlab.Lab]
				current.Store(first)
				g.connect(resolver.Config{Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
					lab := current.Load()
					return lab.Dial(ctx, network, lab.Addr(1))
				}})
				g.do(createTopics("a"))
				current.Store(other)
				g.lab = other
				meanwhile(g, first)
				for _, req := range []kmsg.Request{&kmsg.AlterClientQuotasRequest{}, createTopics("b")} {
					g.fails(g.Context(), kerr.InconsistentClusterID, req)
					g.wantAsked(kmsg.Key(req.Key()))
				}
			})
		})
	}
}

func TestRotatedCredentialsGetANewConnection(t *testing.T) {
	cfg := brokerlab.Config{
		Users:    map[string]string{"old": "pw", "new": "pw"},
		Settings: map[string]string{"connections.max.reauth.ms": "1000"},
	}
	onLab(t, cfg, func(g *rig) {
		var user atomic.Pointer[string]
		g.connect(resolver.Config{SASL: plain.Plain(func(context.Context) (plain.Auth, error) {
			return plain.Auth{User: *user.Load(), Pass: "pw"}, nil
		})})
		for _, name := range []string{"old", "new"} {
			user.Store(&name)
			for range 10 {
				g.do(metadata())
				time.Sleep(300 * time.Millisecond)
			}
		}
		user.Store(new("revoked"))
		time.Sleep(time.Second)
		if d := took(func() { g.fails(g.Context(), kerr.SaslAuthenticationFailed, metadata()) }); d != 0 {
			g.Errorf("took %v", d)
		}
	})
}

func TestCloseEndsCallsInFlight(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.must(g.lab.HangBroker(1))
		time.AfterFunc(time.Second, g.r.Close)
		for _, req := range []kmsg.Request{fetchOffsets("g"), metadata()} {
			if _, err := g.r.Request(g.Context(), req); !errors.Is(err, resolver.ErrClosed) {
				g.Errorf("got %v", err)
			}
		}
	})
}

func TestAControllersPortIsNamedForWhatItIs(t *testing.T) {
	onLab(t, brokerlab.Config{KRaft: true, Controllers: 1}, func(g *rig) {
		g.connect(resolver.Config{Seeds: g.lab.ControllerAddrs()})
		for _, req := range []kmsg.Request{metadata(), fetchOffsets("g"), kmsg.NewPtrDescribeClusterRequest()} {
			var err error
			d := took(func() { err = g.failure(g.Context(), resolver.ErrWrongListener, req) })
			if d != 0 || !strings.Contains(err.Error(), "a controller's port") {
				g.Errorf("after %v: %v", d, err)
			}
		}
		g.connect(resolver.Config{Seeds: append(g.lab.ControllerAddrs(), g.lab.Addr(1))})
		g.do(metadata())
	})
}

func TestAConnectionLimitIsNotTakenForTLS(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		var allowed atomic.Int32
		dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
			if allowed.Add(-1) >= 0 {
				return g.lab.Dial(ctx, network, addr)
			}
			ours, theirs := net.Pipe()
			return ours, theirs.Close()
		}
		for _, connections := range []int32{0, 1} {
			allowed.Store(connections)
			g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Drop: true}) // A second one is then needed.
			g.connect(resolver.Config{Dial: dial})
			err := g.failure(g.within(time.Second), resolver.ErrUnreachable, createTopics("t"))
			if !strings.Contains(err.Error(), "connection limits") || strings.Contains(err.Error(), "TLS") {
				g.Errorf("with %d connections: %v", connections, err)
			}
		}
	})
}
