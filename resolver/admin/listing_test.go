package admin_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
	"github.com/kroute/kroute/routing"
)

// A listedKind lets one test serve groups and transactions.
type listedKind struct {
	topic       string
	list, probe kmsg.Key
	create      func(r *rig, id string)
	ids         func(ctx context.Context, c *admin.Client) ([]string, error)
}

func forEachListing(t *testing.T, test func(t *testing.T, kind listedKind)) {
	t.Run("groups", func(t *testing.T) {
		test(t, listedKind{
			topic: "__consumer_offsets", list: kmsg.ListGroups, probe: kmsg.DescribeGroups,
			create: func(r *rig, id string) {
				r.must(errOnly(r.client(resolver.Config{}).CommitOffsets(r.ctx, id, kadm.Offsets{"t1": {0: {}}})))
			},
			ids: func(ctx context.Context, c *admin.Client) ([]string, error) {
				listed, err := c.ListGroups(ctx)
				return listed.Groups(), err
			},
		})
	})
	t.Run("transactions", func(t *testing.T) {
		test(t, listedKind{
			topic: "__transaction_state", list: kmsg.ListTransactions, probe: kmsg.DescribeTransactions,
			create: func(r *rig, id string) { r.begin(id) },
			ids: func(ctx context.Context, c *admin.Client) ([]string, error) {
				listed, err := c.ListTransactions(ctx, nil, nil)
				return listed.TransactionalIDs(), err
			},
		})
	})
}

// oneEntry creates the entry "x1", and returns its partition of the coordinators' topic.
func (k listedKind) oneEntry(r *rig) brokerlab.PartitionState {
	r.topic("t1", []int32{1, 2, 3})
	k.create(r, "x1")
	state, _ := r.lab.Topic(k.topic)
	return state.Partitions[routing.CoordinatorPartition("x1", int32(len(state.Partitions)))]
}

func (k listedKind) wantEntry(r *rig, c *admin.Client) {
	r.Helper()
	ids, err := k.ids(r.ctx, c)
	r.must(err)
	same(r, "listed", ids, []string{"x1"})
}

// Only the probe before the listing can notice this.
func TestListing_APartitionArrivesRightAfterTheListing(t *testing.T) {
	forEachListing(t, func(t *testing.T, kind listedKind) {
		onRig(t, brokerlab.Config{}, func(r *rig) {
			p := kind.oneEntry(r)
			to := p.Leader%3 + 1
			r.must(r.lab.DelayMetadata(to, 100*time.Millisecond))
			r.must(r.lab.MoveLeader(kind.topic, p.Partition, to))
			var listed atomic.Bool
			r.lab.Inject(brokerlab.Fault{Broker: to, Delay: 200 * time.Millisecond, Count: 1,
				Match: func(req kmsg.Request) bool {
					if req.Key() == kind.list.Int16() {
						listed.Store(true)
					}
					return listed.Load() && req.Key() == kind.probe.Int16()
				}})
			// The old owner is the only seed, so the metadata names the new one.
			client, err := admin.Open(resolver.Config{Seeds: []string{r.lab.Addr(p.Leader)}, Dial: r.lab.Dial})
			r.must(err)
			defer client.Close()
			kind.wantEntry(r, client)
		})
	})
}

// Only the probe after the listing can notice this.
func TestListing_APartitionLeavesRightBeforeTheListing(t *testing.T) {
	forEachListing(t, func(t *testing.T, kind listedKind) {
		onRig(t, brokerlab.Config{}, func(r *rig) {
			p := kind.oneEntry(r)
			r.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kind.list}, Broker: p.Leader, Delay: 200 * time.Millisecond})
			moved := make(chan error, 1)
			time.AfterFunc(100*time.Millisecond, func() {
				moved <- r.lab.MoveLeader(kind.topic, p.Partition, p.Leader%3+1)
			})
			kind.wantEntry(r, r.Client)
			r.must(<-moved)
		})
	})
}

func TestWrongCause_ALoadingCoordinatorIsNamedAsSuch(t *testing.T) {
	forEachListing(t, func(t *testing.T, kind listedKind) {
		onRig(t, brokerlab.Config{}, func(r *rig) {
			p := kind.oneEntry(r)
			defer r.lab.HoldLoad()()
			r.must(r.lab.MoveLeader(kind.topic, p.Partition, p.Leader%3+1))
			_, err := kind.ids(r.ctx, r.Client)
			r.failures(err, " COORDINATOR_LOAD_IN_PROGRESS")
			same(r, "broker", resolver.Failures(err)[0].Broker, p.Leader%3+1)
		})
	})
}

// denials counts what the client under test has named and may not describe: made-up
// ids, and hiddenTopic.
func (r *rig) denials(hiddenTopic string) (count int) {
	for _, e := range r.lab.Journal() {
		var names []string
		switch req := e.Request.(type) {
		case *kmsg.DescribeGroupsRequest:
			names = req.Groups
		case *kmsg.DescribeTransactionsRequest:
			names = req.TransactionalIDs
		case *kmsg.FindCoordinatorRequest:
			names = req.CoordinatorKeys
		case *kmsg.MetadataRequest:
			for _, topic := range req.Topics {
				names = append(names, *topic.Topic)
			}
		}
		for _, name := range names {
			if e.ClientID == rigClientID && (name == hiddenTopic || strings.HasPrefix(name, "kroute-probe")) {
				count++
			}
		}
	}
	return count
}

func TestAuditLog_ARestrictedUserIsDeniedOnce(t *testing.T) {
	forEachListing(t, func(t *testing.T, kind listedKind) {
		for topics, hidden := range map[string]string{"*": "", "t1": kind.topic} {
			onSecuredRig(t, brokerlab.Config{}, func(r *rig) {
				p := kind.oneEntry(r)
				alice := r.user("alice",
					allow(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topics),
					allow(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, "x*"),
					allow(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTransactionalId, "x*"))
				for range 3 {
					kind.wantEntry(r, alice.With(admin.NoWait()))
				}
				r.must(r.lab.StopBroker(p.Leader))
				kind.wantEntry(r, alice)
				missingRights := 1 // to describe the made-up ids
				if hidden != "" {
					missingRights++
				}
				same(r, "denials", r.denials(hidden), missingRights)
			})
		}
	})
}

// userWithoutTheTopic may describe the ids that a pattern covers, and not the coordinators' topic.
func (r *rig) userWithoutTheTopic(pattern string) *admin.Client {
	return r.user("alice",
		allow(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, "t1"),
		allow(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, pattern),
		allow(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTransactionalId, pattern))
}

// secondEntry creates an entry whose coordinator is not the broker, and returns its id.
func (k listedKind) secondEntry(r *rig, broker int32) string {
	state, _ := r.lab.Topic(k.topic)
	for n := 2; ; n++ {
		id := fmt.Sprint("x", n)
		if state.Partitions[routing.CoordinatorPartition(id, int32(len(state.Partitions)))].Leader != broker {
			k.create(r, id)
			return id
		}
	}
}

func TestHiddenTopic_AnEntryBetweenTwoCoordinatorsIsAwaited(t *testing.T) {
	forEachListing(t, func(t *testing.T, kind listedKind) {
		for _, pattern := range []string{"*", "x*"} {
			onSecuredRig(t, brokerlab.Config{}, func(r *rig) {
				p := kind.oneEntry(r)
				other := kind.secondEntry(r, p.Leader)
				alice := r.userWithoutTheTopic(pattern)
				to := p.Leader%3 + 1
				r.must(r.lab.DelayMetadata(to, 300*time.Millisecond))
				r.must(r.lab.MoveLeader(kind.topic, p.Partition, to))

				ids, err := kind.ids(r.ctx, alice)
				r.must(err)
				same(r, "listed", ids, []string{"x1", other})
				r.must(alice.GroupListingDoubt())
			})
		}
	})
}

func TestHiddenTopic_AnEmptyListIsProvedWithoutCreatingTheTopic(t *testing.T) {
	forEachListing(t, func(t *testing.T, kind listedKind) {
		onSecuredRig(t, brokerlab.Config{}, func(r *rig) {
			alice := r.userWithoutTheTopic("*")
			ids, err := kind.ids(r.ctx, alice)
			r.must(err)
			if _, exists := r.lab.Topic(kind.topic); exists || len(ids) > 0 {
				r.Fatalf("listed %q, and the topic exists: %t", ids, exists)
			}

			p := kind.oneEntry(r)
			to := p.Leader%3 + 1
			r.must(r.lab.DelayMetadata(to, 300*time.Millisecond))
			r.must(r.lab.MoveLeader(kind.topic, p.Partition, to))
			kind.wantEntry(r, alice)
		})
	})
}

func TestHiddenTopic_APatternPicksTheGroupsThatProveTheList(t *testing.T) {
	onSecuredRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1, 2, 3})
		groups := []string{"x1"}
		for n := range 50 {
			groups = append(groups, fmt.Sprint("other", n))
		}
		for _, group := range groups {
			r.must(errOnly(r.client(resolver.Config{}).CommitOffsets(r.ctx, group, kadm.Offsets{"t1": {0: {}}})))
		}
		alice := r.user("alice",
			allow(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster, "kafka-cluster"),
			allow(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, "x*"))

		matched, err := alice.MatchGroups(r.ctx, regexp.MustCompile("^x"))
		r.must(resolver.Join(err, alice.GroupListingDoubt()))
		same(r, "matched", matched, []string{"x1"})
	})
}

func TestHiddenTopic_APartitionWithNoLeaderIsNamed(t *testing.T) {
	forEachListing(t, func(t *testing.T, kind listedKind) {
		for _, partitions := range []string{"3", "31", "50"} {
			cfg := brokerlab.Config{Settings: map[string]string{
				"offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": partitions,
				"transaction.state.log.replication.factor": "1", "transaction.state.log.num.partitions": partitions,
				"transaction.state.log.min.isr": "1",
			}}
			onSecuredRig(t, cfg, func(r *rig) {
				p := kind.oneEntry(r)
				other := kind.secondEntry(r, p.Leader)
				alice := r.userWithoutTheTopic("x*")
				r.must(r.lab.StopBroker(p.Leader))

				ids, err := kind.ids(r.ctx, alice)
				same(r, "listed", ids, []string{other})
				r.failures(err, kind.topic+" COORDINATOR_NOT_AVAILABLE")
			})
		}
	})
}

func TestHiddenTopic_AUserOfSingleGroupsGetsNoVerdictOnAllOfThem(t *testing.T) {
	onSecuredRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1, 2, 3})
		r.must(errOnly(r.client(resolver.Config{}).CommitOffsets(r.ctx, "x1", kadm.Offsets{"t1": {0: {}}})))
		alice := r.userWithoutTheTopic("x1")

		all, err := inspect.Lag(r.ctx, alice, inspect.LagQuery{})
		r.must(err)
		same(r, "of all groups", all.CaughtUp(diagnose.LagLimit{}).Verdict, diagnose.CannotTell)
		_, err = alice.ExportOffsets(r.ctx)
		same(r, "an export of all is unproven", errors.Is(err, admin.ErrUnproven), true)
		named, err := inspect.Lag(r.ctx, alice, inspect.LagQuery{Groups: []string{"x1"}})
		r.must(err)
		same(r, "of a named group", named.CaughtUp(diagnose.LagLimit{}).Verdict, diagnose.Yes)
	})
}

// A renamingConn swaps ids on their way to a broker, and back in its replies. To the
// client, the broker then seems to hash those ids as Kafka does not.
type renamingConn struct {
	net.Conn
	out, back *strings.Replacer
}

func (c renamingConn) Write(b []byte) (int, error) {
	return c.Conn.Write([]byte(c.out.Replace(string(b))))
}

func (c renamingConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	copy(b, c.back.Replace(string(b[:n])))
	return n, err
}

// otherHashClient returns a client for which every probe belongs to one of three partitions.
func (r *rig) otherHashClient(partition int32) *admin.Client {
	var out, back []string
	for n := 100; len(out) < 2*10; n++ {
		if id := fmt.Sprint("other-hash-", n); routing.CoordinatorPartition(id, 3) == partition {
			probe := fmt.Sprint("kroute-probe-", len(out)/2)
			out = append(out, probe, id)
			back = append(back, id, probe)
		}
	}
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := r.lab.Dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return renamingConn{conn, strings.NewReplacer(out...), strings.NewReplacer(back...)}, nil
	}
	client, err := admin.Open(resolver.Config{Seeds: r.lab.Addrs(), Dial: dial})
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

func TestOtherHash_AListIsIncompleteWhateverTheProbesSay(t *testing.T) {
	cfg := brokerlab.Config{Settings: map[string]string{
		"offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": "3",
		"transaction.state.log.replication.factor": "1", "transaction.state.log.num.partitions": "3",
		"transaction.state.log.min.isr": "1",
	}}
	forEachListing(t, func(t *testing.T, kind listedKind) {
		for _, stop := range []func(*brokerlab.Lab, int32) error{
			(*brokerlab.Lab).StopBroker, (*brokerlab.Lab).KillBroker,
		} {
			onRig(t, cfg, func(r *rig) {
				p := kind.oneEntry(r)
				client := r.otherHashClient((p.Partition + 1) % 3)
				kind.wantEntry(r, client)

				r.must(stop(r.lab, p.Leader))
				ids, err := kind.ids(r.ctx, client)
				failed := resolver.Failures(err)
				if len(ids) > 0 || len(failed) != 1 ||
					failed[0].Item != resolver.PartitionItem(kind.topic, p.Partition) {
					r.Errorf("got %q, %v", ids, err)
				}
			})
		}
	})
}
