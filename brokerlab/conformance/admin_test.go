package conformance

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// An adminRig is a real cluster and the typed client under test.
type adminRig struct {
	*testing.T
	*admin.Client
	cluster *kafka.Cluster
}

func newAdminRig(t *testing.T, c *kafka.Cluster) adminRig {
	return adminRig{t, admin.New(newResolver(t, resolver.Config{Seeds: c.Addrs(), Timeout: patience})), c}
}

func (r adminRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r adminRig) wantError(err, target error) {
	r.Helper()
	if !errors.Is(err, target) {
		r.Fatalf("got %v, want %v", err, target)
	}
}

func (r adminRig) topic(name string) kadm.TopicDetail {
	r.Helper()
	topics, err := r.ListTopics(r.Context(), name)
	r.must(err)
	return topics[name]
}

// openTransaction writes a record to partition 0, and leaves its transaction open.
func (r adminRig) openTransaction(id, topic string) *kgo.Client {
	r.Helper()
	producer := newKgo(r.T, r.cluster.Addrs(), kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	r.must(producer.BeginTransaction())
	r.must(producer.ProduceSync(patientContext(r.T), &kgo.Record{Topic: topic}).FirstErr())
	return producer
}

func errorOf[T any](_ T, err error) error { return err }

func TestAdminGuards(t *testing.T) {
	r := newAdminRig(t, sharedCluster(t))
	ctx := t.Context()
	topic := newTopic(t, r.cluster, 1, 3)
	produceRecords(t, r.cluster.Addrs(), topic, 5)

	r.wantError(errorOf(r.DeleteRecords(ctx, kadm.Offsets{topic: {0: {At: -1}}})), resolver.ErrInvalidArgument)
	deleted, err := r.DeleteRecords(ctx, kadm.Offsets{topic: {0: {At: admin.UpToEnd}}})
	if err != nil || deleted[topic][0].LowWatermark != 5 {
		t.Fatalf("deleting up to the end gave %v, %v", deleted, err)
	}

	// Kafka itself would take this, so the check only validates.
	dry := r.With(admin.ValidateOnly())
	r.wantError(errorOf(dry.CreatePartitions(ctx, 10, "__consumer_offsets")), admin.ErrInternalTopic)
	r.must(errorOf(dry.With(admin.AllowInternalTopics()).CreatePartitions(ctx, 10, "__consumer_offsets")))
	r.must(errorOf(dry.UpdatePartitionsWith(ctx, 2, [][]int32{{1, 2, 3}}, topic)))
	if partitions := r.topic(topic).Partitions; len(partitions) != 1 {
		t.Fatalf("a dry run left %d partitions", len(partitions))
	}

	oneReplica := kadm.AlterPartitionAssignmentsReq{topic: {0: {1}}}
	r.wantError(errorOf(r.AlterPartitionAssignments(kadm.ForbidAlterRf(ctx), oneReplica)), admin.ErrFewerReplicas)
	if replicas := r.topic(topic).Partitions[0].Replicas; len(replicas) != 3 {
		t.Fatalf("the replicas are %v", replicas)
	}
	r.must(errorOf(r.With(admin.AllowFewerReplicas()).AlterPartitionAssignments(ctx, oneReplica)))
}

func TestAdminTopicsByID(t *testing.T) {
	r := newAdminRig(t, sharedCluster(t))
	ctx := t.Context()
	topic := newTopic(t, r.cluster, 1, 1)
	first := r.topic(topic).ID
	r.must(errorOf(r.DeleteTopicsByID(ctx, map[string]kadm.TopicID{topic: first})))
	eventually(t, "the name is free again", func() error { return errorOf(r.CreateTopic(ctx, 1, 1, nil, topic)) })
	r.wantError(errorOf(r.DeleteTopicsByID(ctx, map[string]kadm.TopicID{topic: first})), kerr.UnknownTopicID)

	topics, err := r.ListTopicsByID(ctx, first, r.topic(topic).ID)
	r.wantError(err, kerr.UnknownTopicID)
	if len(resolver.Failures(err)) != 1 || !slices.Equal(topics.Names(), []string{topic}) {
		t.Errorf("got %v, %v", topics, err)
	}
}

func TestAdminReads(t *testing.T) {
	r := newAdminRig(t, sharedCluster(t))
	ctx := t.Context()
	topic := newTopic(t, r.cluster, 1, 1)
	produceRecords(t, r.cluster.Addrs(), topic, 4)

	epoch := r.topic(topic).Partitions[0].LeaderEpoch
	ends, err := r.OffsetForLeaderEpoch(ctx, kadm.OffsetForLeaderEpochRequest{topic: {0: epoch}})
	if end := ends[topic][0]; err != nil || end.EndOffset != 4 || end.LeaderEpoch != epoch {
		t.Errorf("the epoch's end is %+v, %v", end, err)
	}
	apis, err := r.ApiVersions(ctx)
	if err != nil || len(apis) != 3 || apis[2][kmsg.Metadata].Max < 12 {
		t.Errorf("the API versions are %v, %v", apis, err)
	}

	asking := r.With(admin.AuthorizedOperations())
	cluster, err := asking.DescribeCluster(ctx)
	r.must(err)
	if cluster.ZooKeeper != r.cluster.ZooKeeper() || cluster.KRaft == cluster.ZooKeeper {
		t.Errorf("the cluster is %+v", cluster)
	}
	topics, err := asking.ListTopics(ctx, topic)
	r.must(err)
	if !slices.Contains(cluster.AuthorizedOperations, kadm.OpAlter) ||
		!slices.Contains(topics[topic].AuthorizedOperations, kadm.OpDelete) {
		t.Errorf("a super user may %v and %v", cluster.AuthorizedOperations, topics[topic].AuthorizedOperations)
	}

	resources, err := r.ListConfigResources(ctx, kadm.ConfigResourceTopic)
	if !r.cluster.AtLeast(4, 1) {
		r.wantError(err, resolver.ErrUnsupported)
	} else if err != nil || !slices.Contains(resources.Names(), topic) {
		t.Errorf("the config resources are %v, %v", resources, err)
	}
}

func TestAdminUnregistersNoUnknownBroker(t *testing.T) {
	r := newAdminRig(t, sharedCluster(t))
	err := r.UnregisterBroker(t.Context(), 77)
	if r.cluster.ZooKeeper() {
		r.wantError(err, resolver.ErrUnsupported)
	} else {
		r.wantError(err, kerr.BrokerIDNotRegistered)
	}
}

// checkUnregistering takes a broker and a voter that are dead out of the cluster. A
// second try shows that Kafka has forgotten them.
func checkUnregistering(r adminRig, broker, controller int32) {
	ctx := r.Context()
	r.must(r.UnregisterBroker(ctx, broker))
	r.wantError(r.UnregisterBroker(ctx, broker), kerr.BrokerIDNotRegistered)
	if !r.cluster.AtLeast(4, 4) {
		r.wantError(r.UnregisterController(ctx, controller), resolver.ErrUnsupported)
		return
	}
	quorum, err := r.DescribeQuorum(ctx)
	r.must(err)
	at := slices.IndexFunc(quorum.Voters, func(v admin.QuorumReplica) bool { return v.ID == controller })
	r.must(r.RemoveVoter(ctx, controller, quorum.Voters[at].DirectoryID))
	r.must(r.UnregisterController(ctx, controller))
	r.wantError(r.UnregisterController(ctx, controller), kerr.ControllerIDNotRegistered)
}

func TestAdminGroupEpochs(t *testing.T) {
	r := newAdminRig(t, sharedCluster(t))
	if !r.cluster.AtLeast(4, 0) {
		t.Skip("KIP-848 needs Kafka 4.0")
	}
	topic, group := newTopic(t, r.cluster, 2, 1), uniqueName("epochs")
	newKgo(t, r.cluster.Addrs(), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.ServerSideBalancer())
	var g admin.DescribedGroup
	eventually(t, "the member reaches its target", func() error {
		groups, err := r.DescribeGroups(t.Context(), group)
		g = groups[0]
		if err == nil && (g.State != "Stable" || len(g.Members[0].Assigned) == 0) {
			return errors.New(g.State)
		}
		return err
	})
	m := g.Members[0]
	if g.Epoch < 1 || m.Epoch != g.AssignmentEpoch || len(m.Target) != 1 || len(m.Target[0].Partitions) != 2 {
		t.Errorf("got %+v", g)
	}
}

func TestAdminFencesAProducer(t *testing.T) {
	r := newAdminRig(t, sharedCluster(t))
	topic, id := newTopic(t, r.cluster, 1, 1), uniqueName("fenced")
	producer := r.openTransaction(id, topic)
	r.must(r.TerminateTransaction(t.Context(), id))
	eventually(t, "the abort marker ends the transaction", func() error {
		stable, err := r.ListCommittedOffsets(t.Context(), topic)
		if err == nil && stable[topic][0].Offset != 2 {
			return errors.New("the last stable offset is not 2")
		}
		return err
	})
	if err := producer.EndTransaction(patientContext(t), kgo.TryCommit); err == nil {
		t.Error("the fenced producer could commit")
	}
	r.wantError(r.TerminateTransaction(t.Context(), id+"-typo"), kerr.TransactionalIDNotFound)
}

// commitInTransaction leaves a group's commit of offset 5 in one partition pending, and
// returns the function that ends its transaction.
func (r adminRig) commitInTransaction(group, topic string, partition int32) (end func()) {
	r.Helper()
	id := uniqueName("pending")
	// Version 3 keeps each request to the first transaction protocol.
	send := func(req kmsg.Request) kmsg.Response {
		result, err := r.Resolver().Do(r.Context(), req, resolver.MaxVersion(3))
		r.must(errors.Join(err, firstKafkaError(result.Response)))
		return result.Response
	}
	p := send(&kmsg.InitProducerIDRequest{
		TransactionalID: &id, TransactionTimeoutMillis: 600_000, ProducerID: -1, ProducerEpoch: -1,
	}).(*kmsg.InitProducerIDResponse)
	send(&kmsg.AddOffsetsToTxnRequest{
		TransactionalID: id, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Group: group,
	})
	send(&kmsg.TxnOffsetCommitRequest{
		TransactionalID: id, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Group: group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: partition, Offset: 5}},
		}},
	})
	return func() {
		send(&kmsg.EndTxnRequest{
			TransactionalID: id, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Commit: true,
		})
	}
}

func TestAdminReadsAGroupThatIsNeverStable(t *testing.T) {
	r := newAdminRig(t, sharedCluster(t))
	topic, group := newTopic(t, r.cluster, 2, 1), uniqueName("busy")
	commitPositions(t, r.cluster, group, topic, 1, 1)
	endFirst := r.commitInTransaction(group, topic, 0)

	var fetched atomic.Bool
	reader := admin.New(newResolver(t, resolver.Config{Seeds: r.cluster.Addrs(), OnAttempt: func(a resolver.Attempt) {
		if a.Key == kmsg.OffsetFetch && a.Err == nil {
			fetched.Store(true)
		}
	}}))
	var groups []admin.GroupOffsets
	read := make(chan error, 1)
	go func() {
		var err error
		groups, err = reader.DescribeGroupOffsets(patientContext(t), group)
		read <- err
	}()
	eventually(t, "the first fetch", func() error {
		if !fetched.Load() {
			return errors.New("it has not been answered")
		}
		return nil
	})
	defer r.commitInTransaction(group, topic, 1)()
	endFirst()
	r.must(<-read)
	if offsets := groups[0].Offsets[topic]; offsets[0].At != 5 || offsets[1].At != 1 {
		t.Errorf("the commits are %v", offsets)
	}
}

func TestThePortingTableCoversJavaAdmin(t *testing.T) {
	d := distribution(t)
	if d.Version != kafka.DefaultVersion {
		t.Skip("the table is for", kafka.DefaultVersion)
	}
	out, err := d.Run(patientContext(t), "testdata/AdminMethods.java")
	page, readErr := os.ReadFile("../../docs/porting.md")
	if err = errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "\n### Admin's methods\n")
	var listed []string
	for _, firstCell := range regexp.MustCompile("(?m)^\\| `[^|]*").FindAllString(table, -1) {
		listed = append(listed, regexp.MustCompile(`\w+`).FindAllString(firstCell, -1)...)
	}
	slices.Sort(listed)
	if methods := strings.Fields(out); !slices.Equal(methods, listed) {
		t.Errorf("Admin has\n%s\nand the table\n%s", methods, listed)
	}
}
