package admin_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/routing"
)

// A groupLab is a lab on a fake clock, the client under test, and franz-go to
// set the scene.
type groupLab struct {
	*brokerlab.Lab
	t      *testing.T
	client *admin.Client
	others *kgo.Client
}

// subjectID is the client id of the client under test.
const subjectID = "subject"

func withGroupLab(t *testing.T, cfg brokerlab.Config, test func(t *testing.T, l *groupLab)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		settings := map[string]string{
			"offsets.topic.num.partitions": "6", "transaction.state.log.num.partitions": "2",
			"group.initial.rebalance.delay.ms": "0",
		}
		maps.Copy(settings, cfg.Settings)
		cfg.InMemory, cfg.Settings = true, settings
		l := &groupLab{Lab: labtest.Start(t, cfg), t: t}
		_, err := l.Coordinator("any")
		l.must(err)
		l.client, l.others = l.newClient(resolver.Config{}), l.newKgo(kgo.DisableIdempotentWrite())
		test(t, l)
	})
}

func (l *groupLab) must(errs ...error) {
	l.t.Helper()
	if err := errors.Join(errs...); err != nil {
		l.t.Fatal(err)
	}
}

func (l *groupLab) newClient(cfg resolver.Config) *admin.Client {
	cfg.ClientID = subjectID
	if cfg.Dial == nil {
		cfg.Dial = l.Dial
	}
	if cfg.Seeds == nil {
		cfg.Seeds = l.Addrs()
	}
	r, err := resolver.New(cfg)
	l.must(err)
	l.t.Cleanup(r.Close)
	return admin.New(r)
}

func (l *groupLab) newKgo(opts ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(append(opts, kgo.SeedBrokers(l.Addrs()...), kgo.Dialer(l.Dial), kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10*time.Millisecond))...)
	l.must(err)
	l.t.Cleanup(cl.Close)
	return cl
}

// topic creates a topic with a partition for each count, holding that many records.
func (l *groupLab) topic(name string, replicas int16, counts ...int) {
	l.t.Helper()
	l.must(l.CreateTopic(name, int32(len(counts)), replicas, nil))
	l.produce(l.others, name, counts...)
}

func (l *groupLab) produce(cl *kgo.Client, topic string, counts ...int) {
	l.t.Helper()
	var records []*kgo.Record
	for partition, n := range counts {
		for range n {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(partition)})
		}
	}
	l.must(cl.ProduceSync(l.t.Context(), records...).FirstErr())
}

// transact writes in a transaction, and returns the function that commits it.
func (l *groupLab) transact(id, topic string, counts ...int) (commit func()) {
	cl := l.newKgo(kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute))
	// kgo holds a lock while it gets its id, and whoever waited on that would stop the fake clock.
	_, _, err := cl.ProducerID(l.t.Context())
	l.must(err, cl.BeginTransaction())
	l.produce(cl, topic, counts...)
	return func() {
		l.must(cl.EndTransaction(l.t.Context(), kgo.TryCommit))
		time.Sleep(time.Second) // for the markers
	}
}

func (l *groupLab) truncate(topic string, partition int32, before int64) {
	deleted, err := kadm.NewClient(l.others).DeleteRecords(l.t.Context(), kadm.Offsets{
		topic: {partition: {Topic: topic, Partition: partition, At: before}},
	})
	l.must(err, deleted.Error())
}

// ledBy returns a partition of topic that a broker leads.
func (l *groupLab) ledBy(topic string, broker int32) int32 {
	state, _ := l.Topic(topic)
	return state.Partitions[slices.IndexFunc(state.Partitions,
		func(p brokerlab.PartitionState) bool { return p.Leader == broker })].Partition
}

// groupOn returns a name that begins with prefix and that a broker coordinates.
func (l *groupLab) groupOn(broker int32, prefix string) string {
	for i := range 100 {
		name := fmt.Sprint(prefix, "-", i)
		if at, _ := l.Coordinator(name); at == broker {
			return name
		}
	}
	l.t.Fatalf("broker %d coordinates nothing", broker)
	return ""
}

// A groupSeat is a place in a group, from which to commit. It is taken with bare
// requests, so that it does nothing unless told to.
type groupSeat struct {
	*groupLab
	group, id  string
	generation int32
}

func (l *groupLab) commit(group, topic string, offsets ...int64) {
	l.t.Helper()
	groupSeat{l, group, "", -1}.commit(topic, offsets...)
}

// commit skips negative offsets, and gives the others metadata and a leader epoch.
func (s groupSeat) commit(topic string, offsets ...int64) {
	s.t.Helper()
	req := kmsg.NewPtrOffsetCommitRequest()
	state, _ := s.Topic(topic)
	req.Group, req.MemberID, req.Generation = s.group, s.id, s.generation
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic, TopicID: state.ID}}
	for partition, at := range offsets {
		if at >= 0 {
			req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: int32(partition), Offset: at, Metadata: new(fmt.Sprint("note ", partition)),
			})
		}
	}
	resp, err := req.RequestWith(s.t.Context(), s.others)
	s.must(err)
	for _, p := range resp.Topics[0].Partitions {
		s.must(kerr.ErrorForCode(p.ErrorCode))
	}
}

func joinRequest(group, instance, protocolType string, subscription []byte) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Group: group, InstanceID: &instance, ProtocolType: protocolType, SessionTimeoutMillis: 600_000,
		RebalanceTimeoutMillis: 600_000,
		Protocols:              []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription}},
	}
}

func (l *groupLab) joinWith(group, protocolType string, subscription, assignment []byte) groupSeat {
	l.t.Helper()
	joined, err := joinRequest(group, "worker", protocolType, subscription).RequestWith(l.t.Context(), l.others)
	l.must(err)
	synced, err := (&kmsg.SyncGroupRequest{
		Group: group, MemberID: joined.MemberID, Generation: joined.Generation, InstanceID: new("worker"),
		ProtocolType: &protocolType, Protocol: new("range"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{
			{MemberID: joined.MemberID, MemberAssignment: assignment},
		},
	}).RequestWith(l.t.Context(), l.others)
	l.must(err)
	l.must(kerr.ErrorForCode(joined.ErrorCode), kerr.ErrorForCode(synced.ErrorCode))
	return groupSeat{l, group, joined.MemberID, joined.Generation}
}

func subscriptionTo(topic string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Topics: []string{topic}}).AppendTo(nil)
}

// join makes a Stable classic group whose one member holds the given partitions.
func (l *groupLab) join(group, topic string, partitions ...int32) groupSeat {
	l.t.Helper()
	assignment := kmsg.ConsumerMemberAssignment{
		Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: topic, Partitions: partitions}},
	}
	return l.joinWith(group, "consumer", subscriptionTo(topic), assignment.AppendTo(nil))
}

// sent returns the requests that the client under test has sent, of the given kinds or of all.
func (l *groupLab) sent(keys ...kmsg.Key) []brokerlab.Entry {
	return slices.DeleteFunc(l.Journal(), func(e brokerlab.Entry) bool {
		return e.ClientID != subjectID || len(keys) > 0 && !slices.Contains(keys, e.Key)
	})
}

func (l *groupLab) wantNoWrites() {
	l.t.Helper()
	for _, e := range l.sent() {
		if routing.Of(e.Key).Mutates {
			l.t.Errorf("%s was sent", e.Key.Name())
		}
	}
}

func (l *groupLab) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(l.t.Context(), d)
	l.t.Cleanup(cancel)
	return ctx
}

// wantFailures checks an error's items, each written "item@broker CODE".
func (l *groupLab) wantFailures(err error, want ...string) {
	l.t.Helper()
	var got []string
	if partial, ok := errors.AsType[*resolver.PartialError](err); ok {
		for _, inner := range partial.Unwrap() {
			f, _ := errors.AsType[*resolver.ItemError](inner)
			got = append(got, fmt.Sprintf("%s@%d %s", f.Item, f.Broker, resolver.Code(f)))
		}
	} else {
		l.must(err)
	}
	if !slices.Equal(got, want) {
		l.t.Errorf("the failures are %q, want %q: %v", got, want, err)
	}
}

// oneTrip is the round-trip time of dialFar. Nothing else takes time in the lab.
const oneTrip = 10 * time.Millisecond

func (l *groupLab) dialFar(ctx context.Context, network, addr string) (net.Conn, error) {
	return labtest.DialFar(l.Lab, oneTrip)(ctx, network, addr)
}

// tripsOf counts the sequential round trips that call takes over dialFar.
func tripsOf(call func()) float64 {
	start := time.Now()
	call()
	return float64(time.Since(start)) / float64(oneTrip)
}

func (l *groupLab) partitionOf(group string) int32 {
	state, _ := l.Topic("__consumer_offsets")
	return routing.CoordinatorPartition(group, int32(len(state.Partitions)))
}
