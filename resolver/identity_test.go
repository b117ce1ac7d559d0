package resolver_test

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
)

// onOldAndNewLab runs a test on brokers that can confirm their own id, as they do
// from Kafka 4.4, and on brokers that cannot.
func onOldAndNewLab(t *testing.T, test func(*rig)) {
	t.Run("new", func(t *testing.T) { onLab(t, brokerlab.Config{}, test) })
	t.Run("old", func(t *testing.T) {
		onLab(t, brokerlab.Config{MaxVersions: map[kmsg.Key]int16{kmsg.ApiVersions: 4}}, test)
	})
}

func TestNoReadIsAnsweredByAnotherCluster(t *testing.T) {
	onOldAndNewLab(t, func(g *rig) {
		first, other := g.lab, labtest.Start(g.T, brokerlab.Config{InMemory: true})
		g.threeGroups()
		g.lab = other
		g.connect(resolver.Config{})
		g.threeGroups()

		var moved atomic.Bool
		dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
			if moved.Load() {
				return other.Dial(ctx, network, other.Addrs()[slices.Index(first.Addrs(), addr)])
			}
			return first.Dial(ctx, network, addr)
		}
		g.connect(resolver.Config{Seeds: first.Addrs(), ClusterID: first.State().ClusterID, Dial: dial})
		reads := []kmsg.Request{
			fetchOffsets("g2"), endOffsets("t", 1), sample(kmsg.Fetch), kmsg.NewPtrDescribeClusterRequest(),
		}
		for _, req := range reads {
			g.do(req)
		}
		moved.Store(true)
		time.Sleep(5 * time.Minute) // The routes stay, and the connections close.
		for _, req := range reads {
			g.fails(g.Context(), kerr.InconsistentClusterID, req)
		}
		moved.Store(false)
		g.wantOffsets("g2")
	})
}

func TestANewConnectionIsCheckedBesideItsFirstRead(t *testing.T) {
	onOldAndNewLab(t, func(g *rig) {
		g.spread("t", 1)
		g.do(metadata("t"))
		g.forget()
		g.do(endOffsets("t", 1))
		g.do(endOffsets("t", 1))
		var keys []kmsg.Key
		for _, e := range g.lab.Journal() {
			keys = append(keys, e.Key)
		}
		// The handshake and the check come first.
		if len(keys) != 4 || keys[2] != kmsg.ListOffsets || keys[3] != kmsg.ListOffsets {
			g.Errorf("sent %v", keys)
		}
	})
}

// allTo maps every broker's address to that of one.
func (g *rig) allTo(id int32) map[string]string {
	addresses := map[string]string{}
	for _, addr := range g.lab.Addrs() {
		addresses[addr] = g.lab.Addr(id)
	}
	return addresses
}

// wantOnlyBroker2 checks that broker 2 has answered for itself, and for no other.
func (g *rig) wantOnlyBroker2(req kmsg.Request) {
	g.Helper()
	var result resolver.Result
	var err error
	d := took(func() { result, err = g.r.Do(g.Context(), req) })
	if len(result.Parts) != 1 || result.Parts[0].Broker != 2 || len(result.Failed) != 2 || d > 2*time.Second ||
		!strings.Contains(err.Error(), "another broker answers at this address") {
		g.Errorf("%s after %v: %d parts, and %v", kmsg.NameForKey(req.Key()), d, len(result.Parts), err)
	}
}

func TestBrokersBehindOneAddressAreNotTakenForEachOther(t *testing.T) {
	onOldAndNewLab(t, func(g *rig) {
		g.threeGroups()
		g.connect(resolver.Config{AddressMap: g.allTo(2)})
		g.wantOnlyBroker2(kmsg.NewPtrListGroupsRequest())
		g.wantOnlyBroker2(kmsg.NewPtrListTransactionsRequest())
		g.wantOnlyBroker2(kmsg.NewPtrDescribeLogDirsRequest())
		g.fails(g.Context(), resolver.ErrUnreachable, kmsg.NewPtrAlterReplicaLogDirsRequest(), resolver.ToBroker(1))
		g.wantAsked(kmsg.AlterReplicaLogDirs)
		g.do(metadata("t"))
	})
}

func TestOneBrokersDisksAreNotShownForOthersBehindATunnel(t *testing.T) {
	onOldAndNewLab(t, func(g *rig) {
		g.connect(resolver.Config{Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return g.lab.Dial(ctx, network, g.lab.Addr(2))
		}})
		g.wantOnlyBroker2(kmsg.NewPtrDescribeLogDirsRequest())
	})
}

func TestARestrictedUserBehindOneAddressGetsNoShortListing(t *testing.T) {
	onOldAndNewLab(t, func(g *rig) {
		g.threeGroups()
		g.lab.Inject(brokerlab.Fault{
			Keys: []kmsg.Key{kmsg.DescribeConfigs}, Code: kerr.ClusterAuthorizationFailed.Code,
		})
		g.do(kmsg.NewPtrListGroupsRequest())
		g.wantAsked(kmsg.DescribeConfigs)

		g.connect(resolver.Config{AddressMap: g.allTo(2)})
		for range 3 {
			g.fails(g.Context(), resolver.ErrUnreachable, kmsg.NewPtrListGroupsRequest())
		}
		if denials := len(g.asked(kmsg.DescribeConfigs)); denials > 3 {
			g.Errorf("%d denials from 3 brokers", denials)
		}
	})
}

// Only real sockets have a peer, by which two names for one port can be told.
func TestTwoNamesForOnePortAreOneAddress(t *testing.T) {
	lab := labtest.Start(t, brokerlab.Config{Brokers: 2, MaxVersions: map[kmsg.Key]int16{kmsg.ApiVersions: 4}})
	alias := strings.Replace(lab.Addr(1), "127.0.0.1", "localhost", 1)
	fromKgo, err := resolver.ConfigFromKgo() // It has kgo's dialer.
	if err != nil {
		t.Fatal(err)
	}
	for _, cfg := range []resolver.Config{{}, fromKgo} {
		cfg.Seeds, cfg.AddressMap = lab.Addrs()[:1], map[string]string{lab.Addr(2): alias}
		r, err := resolver.New(cfg)
		if err != nil {
			t.Fatal(err)
		}
		result, err := r.Do(t.Context(), kmsg.NewPtrListGroupsRequest())
		r.Close()
		if len(result.Failed) != 1 || result.Failed[0].Broker != 2 {
			t.Errorf("got %v", err)
		}
	}
}
