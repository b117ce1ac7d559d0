package admin_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func TestValidateOnlyChangesNothing(t *testing.T) {
	onRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
		r.topic("t1", []int32{1, 2})
		before := r.lab.State().Topics
		dry := r.With(admin.ValidateOnly())
		quota := func(key string) []kadm.AlterClientQuotaEntry {
			entity := kadm.ClientQuotaEntity{{Type: "user", Name: new("alice")}}
			return []kadm.AlterClientQuotaEntry{{Entity: entity, Ops: []kadm.AlterClientQuotaOp{{Key: key, Value: 5}}}}
		}
		r.must(errors.Join(
			errOnly(dry.CreateTopic(r.ctx, 1, 1, nil, "t2")),
			errOnly(dry.UpdatePartitionsWith(r.ctx, 2, [][]int32{{2, 3}}, "t1")),
			errOnly(dry.AlterTopicConfigs(r.ctx, setting("retention.ms", "1"), "t1")),
			errOnly(dry.AlterClientQuotas(r.ctx, quota("producer_byte_rate"))),
		))
		r.failures(errOnly(dry.UpdatePartitionsWith(r.ctx, 2, [][]int32{{8, 9}}, "t1")),
			"t1 INVALID_REPLICA_ASSIGNMENT")
		r.failures(errOnly(dry.AlterClientQuotas(r.ctx, quota("no_such_rate"))), `user "alice" INVALID_REQUEST`)
		same(r, "topics", r.lab.State().Topics, before)
		quotas, err := r.DescribeClientQuotas(r.ctx, false, nil)
		r.must(err)
		same(r, "quotas", len(quotas), 0)

		r.must(errOnly(r.CreateTopic(r.ctx, 1, 1, nil, "t2")))
		same(r, "topics once the first client has written", len(r.lab.State().Topics), 2)
	})
}

func TestValidateOnlyRefusesWritesThatHaveNoDryRun(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1, 2})
		state, _ := r.lab.Topic("t1")
		dry := r.With(admin.ValidateOnly()).With(admin.NoWait())
		offsets := kadm.Offsets{"t1": {0: {Topic: "t1"}}}
		for i, err := range []error{
			errOnly(dry.DeleteTopics(r.ctx, "t1")),
			errOnly(dry.DeleteTopicsByID(r.ctx, map[string]kadm.TopicID{"t1": state.ID})),
			errOnly(dry.DeleteRecords(r.ctx, offsets)),
			errOnly(dry.AlterPartitionAssignments(r.ctx, assignment("t1", 0, 2, 3))),
			errOnly(dry.ElectLeaders(r.ctx, kadm.ElectPreferredReplica, partitionSet("t1", 0))),
			errOnly(dry.CommitOffsets(r.ctx, "g", offsets)),
			errOnly(dry.DeleteOffsets(r.ctx, "g", partitionSet("t1", 0))),
			errOnly(dry.DeleteGroups(r.ctx, "g")),
			errOnly(dry.CreateACLs(r.ctx, readRule("User:alice"))),
			errOnly(dry.AlterUserSCRAMs(r.ctx, []kadm.DeleteSCRAM{{User: "alice", Mechanism: kadm.ScramSha256}}, nil)),
			dry.AbortTransaction(r.ctx, kadm.DescribedProducer{Topic: "t1"}),
		} {
			if !errors.Is(err, admin.ErrCannotValidate) {
				r.Errorf("write %d gave %v", i, err)
			}
		}
		r.wroteNothing()
	})
}

func TestNoWaitSendsOnlyTheWrite(t *testing.T) {
	onRig(t, brokerlab.Config{Brokers: 12}, func(r *rig) {
		quick := r.With(admin.NoWait())
		r.must(errOnly(r.ListBrokers(r.ctx)))
		r.lab.ResetJournal()
		for i := range 20 {
			r.must(errOnly(quick.CreateTopic(r.ctx, 1, 1, nil, fmt.Sprint("t", i))))
		}
		same(r, "creates", len(r.sent(kmsg.CreateTopics)), 20)
		if polls := len(r.sent(kmsg.Metadata)); polls > 1 { // A new connection's cluster is checked.
			r.Errorf("%d Metadata requests", polls)
		}

		r.lose(kmsg.CreateTopics, true)
		r.must(errOnly(quick.CreateTopic(r.ctx, 1, 1, nil, "lost")))
	})
}

func TestADryRunIsRepeatedAndNeverInDoubt(t *testing.T) {
	onRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
		r.lose(kmsg.CreateTopics, true)
		r.must(errOnly(r.ValidateCreateTopics(r.ctx, 1, 1, nil, "t")))
		r.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Drop: true})
		r.failures(errOnly(r.ValidateCreateTopics(r.within(time.Second), 1, 1, nil, "t")), "t UNREACHABLE")
	})
}

func TestMetadataMaxAgeReusesRecentReplies(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1, 2})
		cached := r.With(admin.MetadataMaxAge(time.Minute))
		names := func(c *admin.Client, topics ...string) []string {
			listed, err := c.ListTopics(r.ctx, topics...)
			r.must(err)
			// What a caller does to its answer must not reach the next.
			same(r, "replicas", listed["t1"].Partitions[0].Replicas, []int32{1, 2})
			listed["t1"].Partitions[0].Replicas[0] = 9
			return listed.Names()
		}
		names(cached)
		r.topic("t2", []int32{1})
		r.lab.ResetJournal()
		same(r, "cached topics", names(cached), []string{"t1"})
		same(r, "a cached topic", names(cached, "t1"), []string{"t1"})
		r.must(errOnly(cached.ListBrokers(r.ctx)))
		same(r, "requests", len(r.sent(kmsg.Metadata)), 0)
		same(r, "topics without the option", names(r.Client), []string{"t1", "t2"})

		time.Sleep(time.Minute + time.Second)
		same(r, "topics a minute later", names(cached), []string{"t1", "t2"})
		r.must(errOnly(cached.CreateTopic(r.ctx, 1, 1, nil, "t3")))
		same(r, "topics after a write", names(cached), []string{"t1", "t2", "t3"})
	})
}

func TestMetadataMaxAgeReachesNoOtherCall(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1})
		cached := r.With(admin.MetadataMaxAge(time.Hour))
		r.must(errOnly(cached.ListTopics(r.ctx)))
		r.topic("t2", []int32{1})
		r.must(errOnly(r.client(resolver.Config{}).AlterPartitionAssignments(r.ctx,
			kadm.AlterPartitionAssignmentsReq{"t1": {0: {2}}})))
		time.Sleep(time.Minute)

		configs, err := cached.DescribeTopicConfigs(r.ctx)
		r.must(err)
		same(r, "topics with configs", len(configs), 2)
		producers, err := cached.DescribeProducers(r.ctx, nil)
		r.must(err)
		same(r, "topics with producers", len(producers), 2)
		moves, err := cached.PlanReassignment(r.ctx, kadm.AlterPartitionAssignmentsReq{"t1": {0: {3}}})
		r.must(err)
		same(r, "the way back", moves[0].From, []int32{2})
	})
}

func TestAuthorizedOperationsAreTheUsersOwn(t *testing.T) {
	const read, describe = kmsg.ACLOperationRead, kmsg.ACLOperationDescribe
	onSecuredRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
		r.threeCommits()
		alice := r.user("alice", allow(read, kmsg.ACLResourceTypeTopic, "t1"),
			allow(read, kmsg.ACLResourceTypeGroup, "g"),
			allow(describe, kmsg.ACLResourceTypeCluster, "kafka-cluster"))
		operations := func(c *admin.Client) [][]kadm.ACLOperation {
			topics, topicErr := c.ListTopics(r.ctx, "t1")
			groups, groupErr := c.DescribeGroups(r.ctx)
			cluster, clusterErr := c.DescribeCluster(r.ctx)
			r.must(errors.Join(topicErr, groupErr, clusterErr))
			return [][]kadm.ACLOperation{
				topics["t1"].AuthorizedOperations, groups[0].AuthorizedOperations, cluster.AuthorizedOperations,
			}
		}
		same(r, "unasked", operations(alice), [][]kadm.ACLOperation{nil, nil, nil})
		same(r, "operations", operations(alice.With(admin.AuthorizedOperations())),
			[][]kadm.ACLOperation{{read, describe}, {read, describe}, {describe}})
	})
}

func TestCloseEndsOnlyAResolverThatTheClientOpened(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		opened, err := admin.Open(resolver.Config{Seeds: r.lab.Addrs(), Dial: r.lab.Dial})
		r.must(err)
		admin.New(opened.Resolver()).Close()
		r.must(errOnly(opened.ListBrokers(r.ctx)))
		derived := opened.With(admin.NoWait())
		opened.Close()
		if _, err := derived.ListBrokers(r.ctx); !errors.Is(err, resolver.ErrClosed) {
			r.Errorf("a closed client gave %v", err)
		}
	})
}
