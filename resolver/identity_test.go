package resolver_test

import (
	"context"
	"net"
	"slices"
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
		time.Sleep(10 * time.Minute) // The routes stay, and the connections close.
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
		// The handshake and the check stand on either side of the first read.
		if len(keys) != 4 || keys[1] != kmsg.ListOffsets || keys[3] != kmsg.ListOffsets {
			g.Errorf("sent %v", keys)
		}
	})
}
