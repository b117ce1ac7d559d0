package conformance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// TestKfakeAndKadmAgree runs one warm client against a second server that
// neither Apache nor this project wrote, while its owners move under it.
func TestKfakeAndKadmAgree(t *testing.T) {
	const topic = "orders"
	fake, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(4, topic))
	if err != nil {
		t.Fatal(err)
	}
	defer fake.Close()
	ctx, seeds := patientContext(t), fake.ListenAddrs()
	produceRecords(t, seeds, topic, 20, 30, 40, 50)
	setup := newKadm(t, seeds)
	for g := range int64(12) {
		var offsets kadm.Offsets
		for p := range int32(4) {
			offsets.AddOffset(topic, p, g+int64(p), -1)
		}
		if err := setup.CommitAllOffsets(ctx, fmt.Sprint("group-", g), offsets); err != nil {
			t.Fatal(err)
		}
	}

	client := admin.New(newResolver(t, resolver.Config{Seeds: seeds}))
	compare := func(when string) {
		const row = "%s %s at %d: %s/%d committed %d, end %d, lag %d"
		var got, want []string
		theirs, err := newKadm(t, fake.ListenAddrs()).Lag(ctx)
		if err != nil {
			t.Fatalf("kadm %s: %v", when, err)
		}
		for _, g := range theirs {
			for _, p := range g.Lag.Sorted() {
				want = append(want, fmt.Sprintf(row, g.Group, g.State, g.Coordinator.NodeID,
					p.Topic, p.Partition, p.Commit.At, p.End.Offset, p.Lag))
			}
		}
		ours, err := client.Lag(ctx)
		if err != nil {
			t.Fatalf("kroute %s: %v", when, err)
		}
		for _, g := range ours {
			for _, p := range g.Partitions {
				got = append(got,
					fmt.Sprintf(row, g.Group, g.State, g.Coordinator, p.Topic, p.Partition, p.Committed, p.End, p.Lag))
			}
		}
		slices.Sort(got)
		slices.Sort(want)
		if diff := cmp.Diff(want, got); diff != "" || len(got) != 12*4 {
			t.Fatalf("%s, %d rows (-kadm +kroute):\n%s", when, len(got), diff)
		}
	}

	compare("at first")
	for p := range int32(4) {
		if err := fake.MoveTopicPartition(topic, p, (fake.LeaderFor(topic, p)+1)%3); err != nil {
			t.Fatal(err)
		}
	}
	compare("after every leader moved")
	fake.RehashCoordinators()
	compare("after the coordinators moved")
	if err := fake.RemoveNode(1); err != nil {
		t.Fatal(err)
	}
	compare("after a broker left")
}
