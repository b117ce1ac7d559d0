package brokerlab_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// owners is who reads each partition of a topic, as the members themselves are told.
type owners struct {
	t  *testing.T
	mu sync.Mutex
	of map[int32]string
}

func (o *owners) callbacks(member string) []kgo.Opt {
	assigned := func(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, p := range topics["wide"] {
			if owner, owned := o.of[p]; owned {
				o.t.Errorf("%s was given partition %d, which %s owns", member, p, owner)
			}
			o.of[p] = member
		}
	}
	revoked := func(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, p := range topics["wide"] {
			delete(o.of, p)
		}
	}
	lost := func(context.Context, *kgo.Client, map[string][]int32) {
		o.t.Errorf("%s was put out of the group", member)
	}
	return []kgo.Opt{kgo.OnPartitionsAssigned(assigned), kgo.OnPartitionsRevoked(revoked), kgo.OnPartitionsLost(lost)}
}

// wantEven checks that three members own two partitions each.
func (o *owners) wantEven() {
	o.t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	counts := map[string]int{}
	for _, member := range o.of {
		counts[member]++
	}
	for _, count := range counts {
		if count != 2 {
			o.t.Fatalf("the owners are %v", o.of)
		}
	}
	if len(counts) != 3 {
		o.t.Fatalf("the owners are %v", o.of)
	}
}

func TestAGroupChangesProtocolOneMemberAtATime(t *testing.T) {
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()} {
		inGroupLab(t, func(l groupLab) {
			l.must(l.CreateTopic("wide", 6, 3, nil))
			o, started := &owners{t: l.t, of: map[int32]string{}}, 0
			start := func(protocol kgo.Opt) *kgo.Client {
				started++
				return l.client(append(o.callbacks(fmt.Sprint("member ", started)),
					protocol, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("wide"), kgo.DisableAutoCommit())...)
			}
			settle := func(wantType string) {
				l.t.Helper()
				time.Sleep(30 * time.Second)
				o.wantEven()
				listed, err := new(kmsg.ListGroupsRequest).RequestWith(l.t.Context(), l.direct(l.coordinator()))
				l.must(err)
				if g := listed.Groups[0]; g.GroupType != wantType || g.GroupState != "Stable" {
					l.t.Fatalf("after %d starts the group is %+v, want a stable %s group", started, g, wantType)
				}
			}
			classic, modern := kgo.Balancers(balancer), kgo.ServerSideBalancer()
			members := []*kgo.Client{start(classic), start(classic), start(classic)}
			settle("classic")
			for i, protocol := range []kgo.Opt{modern, modern, modern, classic, classic, classic} {
				members[i%3].Close()
				time.Sleep(10 * time.Second)
				members[i%3] = start(protocol)
				time.Sleep(time.Second)
				l.must(l.MoveCoordinator("g", l.coordinator()%3+1))
				if i < 5 {
					settle("consumer")
				}
			}
			settle("classic")
		})
	}
}
