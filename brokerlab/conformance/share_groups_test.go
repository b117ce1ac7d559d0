package conformance

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// The calls on a share group's offsets go to its group coordinator, and each of
// them follows that coordinator when it moves.
func TestShareOffsetsFollowAMovedCoordinator(t *testing.T) {
	if !distribution(t).AtLeast(4, 2) {
		t.Skip("share group offsets need Kafka 4.2")
	}
	c := ownCluster(t, kafka.Config{Properties: map[string]string{"offsets.topic.num.partitions": "1"}})
	if err := c.AwaitCoordinators(patientContext(t)); err != nil {
		t.Fatal(err)
	}
	const group = "s1"
	topic := newTopic(t, c, 1, 3)
	produceRecords(t, c.Addrs(), topic, 10)
	at := func(offset int64) kadm.Offsets { return kadm.Offsets{topic: {0: {Topic: topic, At: offset}}} }

	// The first write waits for Kafka to create its share state topic.
	describer := admin.New(newResolver(t, resolver.Config{Seeds: c.Addrs()}))
	eventually(t, "a share group", func() error {
		_, err := describer.AlterShareGroupOffsets(patientContext(t), group, at(4))
		return err
	})
	startsAt := func(want int64) (coordinator int32) {
		t.Helper()
		groups, err := describer.DescribeGroupOffsets(patientContext(t), group)
		got, found := groups[0].Offsets.Lookup(topic, 0)
		if err != nil || groups[0].Type != admin.ShareGroup || found != (want >= 0) || found && got.At != want {
			t.Fatalf("got %+v, %v; want a share group that starts at %d", groups, err, want)
		}
		return groups[0].Coordinator
	}
	old := startsAt(4)

	// Each call has a client of its own, so that each meets the stale route.
	alterer := admin.New(newResolver(t, resolver.Config{Seeds: c.Addrs()}))
	deleter := admin.New(newResolver(t, resolver.Config{Seeds: c.Addrs()}))
	for _, warm := range []*admin.Client{alterer, deleter} {
		if _, err := warm.DescribeGroups(patientContext(t), group); err != nil {
			t.Fatal(err)
		}
	}
	next := old%3 + 1
	moveOnlyCoordinator(t, c, group, old, next)

	if now := startsAt(4); now != next {
		t.Errorf("the coordinator is %d, want %d", now, next)
	}
	if _, err := alterer.AlterShareGroupOffsets(patientContext(t), group, at(7)); err != nil {
		t.Fatal(err)
	}
	startsAt(7)
	if _, err := deleter.DeleteShareGroupOffsets(patientContext(t), group, topic); err != nil {
		t.Fatal(err)
	}
	startsAt(-1)
}

// moveOnlyCoordinator hands a one-partition offsets topic to another node. It
// returns once the old node disowns the group, which it does some time after
// the election.
func moveOnlyCoordinator(t *testing.T, c *kafka.Cluster, group string, from, to int32) {
	t.Helper()
	const offsets = "__consumer_offsets"
	ctx, adm := patientContext(t), newKadm(t, c.Addrs())
	var move kadm.AlterPartitionAssignmentsReq
	move.Assign(offsets, 0, append([]int32{to}, slices.DeleteFunc(c.IDs(), func(id int32) bool { return id == to })...))
	moved, err := adm.AlterPartitionAssignments(ctx, move)
	if err := errors.Join(err, moved.Error()); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the old coordinator to step down", func() error {
		if _, err := adm.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{offsets: {0: {}}}); err != nil {
			return err
		}
		resp, err := c.Ask(ctx, from, &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{group}})
		if err != nil {
			return err
		}
		if code := resp.(*kmsg.ShareGroupDescribeResponse).Groups[0].ErrorCode; code != kerr.NotCoordinator.Code {
			return fmt.Errorf("node %d answers with code %d", from, code)
		}
		return nil
	})
}
