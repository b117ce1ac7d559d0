package diagnose

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func ids(brokers ...int32) []int32 { return brokers }

// onePartition is a cluster of three live brokers and a partition that broker 1 leads.
func onePartition(replicas, isr []int32, minISR int) StopFacts {
	facts := StopFacts{Complete: true}
	facts.Brokers = brokersIn("", "", "")
	facts.Partitions = []Partition{{Topic: "t", Leader: 1, Replicas: replicas, ISR: isr, MinISR: minISR}}
	return facts
}

func (f StopFacts) withVoters(voters ...Voter) StopFacts {
	f.Quorum.Voters = voters
	return f
}

func TestCheckStop(t *testing.T) {
	all := ids(1, 2, 3)
	healthy := onePartition(all, all, 1)
	incomplete := healthy
	incomplete.Complete = false
	eligible := onePartition(all, ids(1), 2)
	eligible.Partitions[0].ELR = ids(3)
	for _, tc := range []struct {
		name  string
		facts StopFacts
		stop  []int32
		safe  Verdict
		want  []string
	}{
		{"one of three", onePartition(all, all, 2), ids(1), Yes, nil},
		{"two of three", onePartition(all, all, 2), ids(2, 1, 2), No, []string{"would-go-under-min-isr brokers 1, 2"}},
		{"a follower is behind", onePartition(all, ids(1, 2), 2), ids(2), No,
			[]string{"would-go-under-min-isr broker 2"}},
		{"the follower that is behind", onePartition(all, ids(1, 2), 2), ids(3), Yes, nil},
		{"the last in sync", onePartition(all, ids(1), 1), ids(1), No, []string{"would-go-offline broker 1"}},
		{"an eligible replica takes over", eligible, ids(1), No, []string{"would-go-under-min-isr broker 1"}},
		{"someone else's trouble", onePartition(ids(1, 2), ids(1), 2), ids(3), Yes, nil},
		{"already down", onePartition(ids(1, 9), ids(1), 2), ids(9), Yes, nil},
		{"min ISR unknown", onePartition(all, all, Unknown), ids(1), CannotTell, []string{"min-isr-unknown broker 1"}},
		{"a fact is missing", incomplete, ids(1), CannotTell, nil},
		{"a majority stays", healthy.withVoters(Voter{ID: 1}, Voter{ID: 2}, Voter{ID: 3}), ids(1), Yes, nil},
		{"controllers of their own", healthy.withVoters(Voter{ID: 100}), ids(1), Yes, nil},
		{"the only controller", healthy.withVoters(Voter{ID: 100}), ids(100), No,
			[]string{"would-lose-quorum controller 100"}},
		{"the only voter", healthy.withVoters(Voter{ID: 1}), ids(1), No, []string{"would-lose-quorum broker 1"}},
		{"another voter has just stopped",
			onePartition(ids(1, 2, 9), ids(1, 2), 1).withVoters(Voter{ID: 1}, Voter{ID: 2}, Voter{9, time.Second}),
			ids(1), No, []string{"would-lose-quorum broker 1"}},
		{"another voter trails", healthy.withVoters(Voter{ID: 1}, Voter{ID: 2}, Voter{3, time.Minute}), ids(1), No,
			[]string{"would-lose-quorum broker 1"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			check, err := CheckStop(tc.facts, tc.stop)
			if got := verdicts(check.Findings); err != nil || check.Safe != tc.safe || !slices.Equal(got, tc.want) {
				t.Errorf("got %v with %q, %v; want %v with %q", check.Safe, got, err, tc.safe, tc.want)
			}
		})
	}
}

func TestCheckStopFollowsAssignmentOrder(t *testing.T) {
	const offsets = "__consumer_offsets"
	var facts StopFacts
	facts.Brokers = brokersIn("", "", "", "")
	facts.Partitions = []Partition{
		{Topic: offsets, Partition: 0, Leader: 1, Replicas: ids(4, 1, 3, 2), ISR: ids(1, 2, 3), MinISR: 2},
		{Topic: offsets, Partition: 1, Leader: 2, Replicas: ids(2, 1, 3), ISR: ids(1, 2, 3), MinISR: 2},
	}
	facts.Groups = []string{"a", "b"} // Java hashes them to 97 and 98.
	got, err := CheckStop(facts, ids(1))
	want := []CoordinatorMove{{
		StopEffect: StopEffect{Topic: offsets, Leader: 1, NewLeader: 3, ISR: ids(3, 2), MinISR: new(2)},
		Groups:     []string{"b"},
	}}
	if diff := cmp.Diff(want, got.Coordinators); err != nil || diff != "" || got.Elections != 1 {
		t.Errorf("%d elections, %v\n%s", got.Elections, err, diff)
	}
	if _, err := CheckStop(facts, ids(5)); err == nil {
		t.Error("a broker that does not exist was checked")
	}
}
