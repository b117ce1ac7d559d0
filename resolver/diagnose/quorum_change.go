package diagnose

import (
	"fmt"
	"slices"
)

// CheckRemoval says why the quorum could not go on without a voter, or returns nil.
// down lists nodes that are known to have stopped, which for a moment still seem caught up.
func (q Quorum) CheckRemoval(id int32, down ...int32) error {
	rest := Quorum{Voters: slices.DeleteFunc(slices.Clone(q.Voters), func(v Voter) bool { return v.ID == id })}
	if len(rest.Voters) == 0 {
		return fmt.Errorf("node %d is the only voter", id)
	}
	return rest.checkMajority(down)
}

// CheckAddition is [Quorum.CheckRemoval] for a new voter, which raises the majority
// and so must be able to count towards it.
func (q Quorum) CheckAddition(voter Voter, down ...int32) error {
	if voter.trails() || slices.Contains(down, voter.ID) {
		return fmt.Errorf("node %d is down, or has not caught up in the last %v", voter.ID, voterLagLimit)
	}
	return Quorum{Voters: append(slices.Clone(q.Voters), voter)}.checkMajority(down)
}

func (q Quorum) checkMajority(down []int32) error {
	var out []int32
	for _, v := range q.Voters {
		if v.trails() || slices.Contains(down, v.ID) {
			out = append(out, v.ID)
		}
	}
	if left := len(q.Voters) - len(out); left < q.majority() {
		return fmt.Errorf("the quorum would be lost: of the voters %s it needs %d and would have %d; "+
			"down, or not caught up in the last %v: %s",
			joinIDs(q.ids()), q.majority(), left, voterLagLimit, joinIDs(out))
	}
	return nil
}
