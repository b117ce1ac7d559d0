package diagnose

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestCheckStop(t *testing.T) {
	all := []int32{1, 2, 3}
	for _, tc := range []struct {
		name          string
		replicas, isr []int32
		minISR        int
		voters        []Voter
		stop          []int32
		want          []string
	}{
		{name: "one of three", replicas: all, isr: all, minISR: 2, stop: []int32{1}},
		{name: "two of three", replicas: all, isr: all, minISR: 2, stop: []int32{2, 1, 2}, want: []string{"would-go-under-min-isr brokers 1, 2"}},
		{name: "a follower is behind", replicas: all, isr: []int32{1, 2}, minISR: 2, stop: []int32{2}, want: []string{"would-go-under-min-isr broker 2"}},
		{name: "the follower that is behind", replicas: all, isr: []int32{1, 2}, minISR: 2, stop: []int32{3}},
		{name: "the last in sync", replicas: all, isr: []int32{1}, minISR: 1, stop: []int32{1}, want: []string{"would-go-offline broker 1"}},
		{name: "someone else's trouble", replicas: []int32{1, 2}, isr: []int32{1}, minISR: 2, stop: []int32{3}},
		{name: "already down", replicas: []int32{1, 9}, isr: []int32{1}, minISR: 2, stop: []int32{9}},
		{name: "min ISR unknown", replicas: all, isr: all, minISR: Unknown, stop: []int32{1}, want: []string{"min-isr-unknown broker 1"}},
		{name: "a majority stays", replicas: all, isr: all, minISR: 1, voters: []Voter{{ID: 1}, {ID: 2}, {ID: 3}}, stop: []int32{1}},
		{name: "controllers of their own", replicas: all, isr: all, minISR: 1, voters: []Voter{{ID: 100}}, stop: []int32{1}},
		{name: "the only voter", replicas: all, isr: all, minISR: 1, voters: []Voter{{ID: 1}}, stop: []int32{1}, want: []string{"would-lose-quorum broker 1"}},
		{name: "another voter has just stopped", replicas: []int32{1, 2, 9}, isr: []int32{1, 2}, minISR: 1, voters: []Voter{{ID: 1}, {ID: 2}, {ID: 9, Behind: time.Second}}, stop: []int32{1},
			want: []string{"would-lose-quorum broker 1"}},
		{name: "another voter trails", replicas: all, isr: all, minISR: 1, voters: []Voter{{ID: 1}, {ID: 2}, {ID: 3, Behind: time.Minute}}, stop: []int32{1},
			want: []string{"would-lose-quorum broker 1"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := Cluster{Brokers: brokersIn("", "", ""), Partitions: []Partition{{Topic: "t", Leader: 1, Replicas: tc.replicas, ISR: tc.isr, MinISR: tc.minISR}}}
			check, err := CheckStop(c, tc.voters, tc.stop)
			if got := verdicts(check.Findings); err != nil || !slices.Equal(got, tc.want) {
				t.Errorf("got %q, %v; want %q", got, err, tc.want)
			}
		})
	}
}

func TestCheckStopFollowsAssignmentOrder(t *testing.T) {
	c := Cluster{Brokers: brokersIn("", "", "", ""), Partitions: []Partition{
		{Topic: "__consumer_offsets", Partition: 7, Leader: 1, Replicas: []int32{4, 1, 3, 2}, ISR: []int32{1, 2, 3}, MinISR: 2},
		{Topic: "__consumer_offsets", Partition: 8, Leader: 2, Replicas: []int32{2, 1, 3}, ISR: []int32{1, 2, 3}, MinISR: 2},
	}}
	got, err := CheckStop(c, nil, []int32{1})
	want := StopCheck{Elections: 1, Coordinators: []StopEffect{
		{Topic: "__consumer_offsets", Partition: 7, Leader: 1, NewLeader: 3, ISR: []int32{3, 2}, MinISR: new(2)},
	}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if _, err := CheckStop(c, nil, []int32{5}); err == nil {
		t.Error("a broker that does not exist was checked")
	}
}
