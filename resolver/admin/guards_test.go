package admin_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/routing"
)

// refused checks that a write failed as a whole with target, and that no write reached a broker.
func (r *rig) refused(err, target error) {
	r.Helper()
	failed := resolver.Failures(err)
	if len(failed) != 1 || failed[0].Item != resolver.WholeRequest() || !errors.Is(err, target) {
		r.Fatalf("got %v, want the whole call refused with %q", err, target)
	}
	r.wroteNothing()
}

func (r *rig) wroteNothing() {
	r.Helper()
	for _, e := range r.lab.Journal() {
		if e.ClientID == rigClientID && routing.Of(e.Key).Mutates {
			r.Fatalf("%s was sent", e.Key.Name())
		}
	}
}

func (r *rig) partition(topic string, partition int32) brokerlab.PartitionState {
	r.Helper()
	state, found := r.lab.Topic(topic)
	if !found {
		r.Fatalf("%s does not exist", topic)
	}
	return state.Partitions[partition]
}

func TestSentinel_AnUnknownOffsetDeletesNothing(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1}, []int32{2})
		r.produce("t1", 0, 10)
		r.produce("t1", 1, 10)
		r.must(r.lab.StopBroker(2))
		listed, err := r.ListOffsetsAfterMilli(r.ctx, 0, "t1")
		r.failures(err, "t1/1 LEADER_NOT_AVAILABLE")
		r.must(r.lab.StartBroker(2))
		r.refused(errOnly(r.DeleteRecords(r.ctx, listed.Offsets())), resolver.ErrInvalidArgument)

		deleted, err := r.DeleteRecords(r.ctx, kadm.Offsets{"t1": {0: {At: admin.UpToEnd}}})
		r.must(err)
		same(r, "the new start", deleted["t1"][0].LowWatermark, 10)
		same(r, "the start of the other partition", r.partition("t1", 1).Start, 0)
	})
}

func TestSentinel_NoUnknownIsACommand(t *testing.T) {
	onRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
		r.topic("t1", []int32{1})
		unknownOffset := kadm.Offsets{"t1": {0: {Topic: "t1", At: -1}}}
		hiddenValue := []kadm.AlterConfig{{Name: "retention.ms"}}
		noTransaction := kadm.DescribedProducer{Topic: "t1", ProducerID: 7, CurrentTxnStartOffset: -1}
		toDir := kadm.AlterReplicaLogDirsReq{"/a": partitionSet("t1", 0)}
		for name, err := range map[string]error{
			"no replicas":    errOnly(r.AlterPartitionAssignments(r.ctx, assignment("t1", 0))),
			"no partitions":  errOnly(r.CancelPartitionReassignments(r.ctx, partitionSet("t1"))),
			"no commit":      errOnly(r.CommitOffsets(r.ctx, "g", unknownOffset)),
			"no share start": errOnly(r.AlterShareGroupOffsets(r.ctx, "g", unknownOffset)),
			"a hidden value": errOnly(r.AlterTopicConfigs(r.ctx, hiddenValue, "t1")),
			"no leader":      errOnly(r.AlterBrokerReplicaLogDirs(r.ctx, -1, toDir)),
			"no broker":      errOnly(r.AlterBrokerConfigs(r.ctx, setting("log.cleaner.threads", "2"), -1)),
			"no count":       errOnly(r.UpdatePartitions(r.ctx, -1, "t1")),
			"no topic id":    errOnly(r.DeleteTopicsByID(r.ctx, map[string]kadm.TopicID{"t1": {}})),
			"no transaction": r.AbortTransaction(r.ctx, noTransaction),
			"no level": errOnly(r.UpdateFeatures(r.ctx, false,
				kadm.FeatureUpdate{Feature: "group.version", MaxVersionLevel: -1})),
		} {
			r.Log(name)
			r.refused(err, resolver.ErrInvalidArgument)
		}
	})
}

func TestSentinel_TakingReplicasAwayNeedsAnOption(t *testing.T) {
	onRig(t, brokerlab.Config{Brokers: 4}, func(r *rig) {
		r.topic("t1", []int32{1, 2, 3}, []int32{1, 2, 3})
		r.produce("t1", 1, 10)
		plan := kadm.AlterPartitionAssignmentsReq{"t1": {0: {1}, 1: {3, 2, 1}}}
		r.refused(errOnly(r.AlterPartitionAssignments(kadm.ForbidAlterRf(r.ctx), plan)), admin.ErrFewerReplicas)
		r.refused(errOnly(r.AlterPartitionAssignments(r.ctx, assignment("t1", 9, 1))), kerr.UnknownTopicOrPartition)

		// While it moves, the partition lists four replicas, and has three.
		r.must(r.lab.PauseReplication(4))
		r.must(errOnly(r.AlterPartitionAssignments(r.ctx, assignment("t1", 1, 1, 2, 4))))
		r.lab.ResetJournal()
		r.refused(errOnly(r.AlterPartitionAssignments(r.ctx, assignment("t1", 1, 1, 2))), admin.ErrFewerReplicas)
		r.must(errOnly(r.AlterPartitionAssignments(r.ctx, assignment("t1", 1, 1, 2, 3))))

		r.must(errOnly(r.With(admin.AllowFewerReplicas()).AlterPartitionAssignments(r.ctx, assignment("t1", 0, 1))))
		same(r, "replicas", r.partition("t1", 0).Replicas, []int32{1})
	})
}

func TestUnasked_InternalTopicsNeedAnOption(t *testing.T) {
	const offsets = "__consumer_offsets"
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.must(errOnly(r.lab.Coordinator("g")))
		state, _ := r.lab.Topic(offsets)
		for _, err := range []error{
			errOnly(r.UpdatePartitions(r.ctx, 60, "other", offsets)),
			errOnly(r.ValidateUpdatePartitions(r.ctx, 60, offsets)),
			errOnly(r.CreatePartitions(r.ctx, 1, "__transaction_state")),
			errOnly(r.DeleteTopics(r.ctx, "__share_group_state")),
			errOnly(r.DeleteTopicsByID(r.ctx, map[string]kadm.TopicID{offsets: state.ID})),
			errOnly(r.DeleteRecords(r.ctx, kadm.Offsets{offsets: {0: {At: 1}}})),
			errOnly(r.AlterTopicConfigs(r.ctx, setting("cleanup.policy", "delete"), offsets)),
		} {
			r.refused(err, admin.ErrInternalTopic)
			r.refused(err, resolver.ErrInvalidArgument)
		}
		r.must(errOnly(r.AlterTopicConfigs(r.ctx, setting("segment.ms", "3600000"), offsets)))
		r.must(errOnly(r.With(admin.AllowInternalTopics()).UpdatePartitions(r.ctx, 60, offsets)))
		state, _ = r.lab.Topic(offsets)
		same(r, "partitions", len(state.Partitions), 60)
	})
}

func TestNoLeaderIsNoBrokerToRead(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.refused(errOnly(r.DescribeBrokerLogDirs(r.ctx, -1, nil)), resolver.ErrInvalidArgument)
		r.refused(errOnly(r.DescribeBrokerProducers(r.ctx, -1, nil)), resolver.ErrInvalidArgument)
		r.refused(errOnly(r.ApiVersions(r.ctx, -1)), resolver.ErrInvalidArgument)
	})
}
