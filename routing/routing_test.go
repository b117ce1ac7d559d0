package routing_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

func TestEveryKeyOfKmsgHasARow(t *testing.T) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		route, known := routing.Lookup(key)
		if !known {
			t.Errorf("%s (%d) has no row", key.Name(), key)
		}
		if (route.Class == routing.Coordinator) != (route.Coordinator != 0) ||
			(route.Class == routing.Specific) != (route.Selector != 0) {
			t.Errorf("%s: the qualifier does not fit the class: %+v", key.Name(), route)
		}
	}
}

func TestAnUnknownKeyIsAWriteForAnyBroker(t *testing.T) {
	for _, key := range []kmsg.Key{-1, kmsg.MaxKey + 1, 30000} {
		if got, want := routing.Of(key), (routing.Route{Class: routing.Any, Mutates: true}); got != want {
			t.Errorf("key %d: got %+v, want %+v", key, got, want)
		}
	}
}

func TestOnError(t *testing.T) {
	for _, c := range []struct {
		key  kmsg.Key
		err  *kerr.Error
		want routing.Action
	}{
		{kmsg.ListOffsets, kerr.UnknownTopicOrPartition, routing.RefreshMetadata},
		{kmsg.DescribeProducers, kerr.NotLeaderForPartition, routing.RefreshMetadata},
		{kmsg.DeleteTopics, kerr.UnknownTopicOrPartition, routing.Final},
		{kmsg.OffsetCommit, kerr.UnknownTopicOrPartition, routing.Final},
		{kmsg.AlterReplicaLogDirs, kerr.ReplicaNotAvailable, routing.Final},
		{kmsg.DescribeLogDirs, kerr.KafkaStorageError, routing.Final},
		{kmsg.OffsetFetch, kerr.NotCoordinator, routing.RefreshCoordinator},
		{kmsg.OffsetFetch, kerr.CoordinatorLoadInProgress, routing.Backoff},
		{kmsg.ListGroups, kerr.CoordinatorNotAvailable, routing.Backoff},
		{kmsg.DescribeGroups, kerr.GroupIDNotFound, routing.Final},
		{kmsg.OffsetCommit, kerr.RebalanceInProgress, routing.Backoff},
		{kmsg.Heartbeat, kerr.RebalanceInProgress, routing.Final},
		{kmsg.DescribeQuorum, kerr.NotLeaderForPartition, routing.RefreshController},
		{kmsg.CreateTopics, kerr.NotController, routing.RefreshController},
		{kmsg.CreateTopics, kerr.ThrottlingQuotaExceeded, routing.Throttle},
		{kmsg.ElectLeaders, kerr.ElectionNotNeeded, routing.Final},
		{kmsg.ElectLeaders, kerr.PreferredLeaderNotAvailable, routing.Final},
		{kmsg.Metadata, kerr.RebootstrapRequired, routing.Rebootstrap},
	} {
		if got := routing.OnError(c.key, c.err.Code); got != c.want {
			t.Errorf("%s on %s: got %v, want %v", c.err.Message, c.key.Name(), got, c.want)
		}
	}
}

// The values are Java's, for 50 partitions.
func TestCoordinatorPartition(t *testing.T) {
	for id, want := range map[string]int32{
		"": 0, "my-group": 12, "orders-consumer": 40, "console-consumer-12345": 6,
		"polygenelubricants": 0, "grüppe-é": 42, "消费者组": 38, "group-😀": 7,
	} {
		if got := routing.CoordinatorPartition(id, 50); got != want {
			t.Errorf("%q: got %d, want %d", id, got, want)
		}
	}
}
