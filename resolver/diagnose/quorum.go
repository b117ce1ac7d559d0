package diagnose

import (
	"fmt"
	"slices"
	"time"
)

// voterLagLimit is how far a voter may trail the leader and still be counted on. A healthy one fetches
// at least twice a second.
const voterLagLimit = 5 * time.Second

// Quorum is the KRaft quorum. It is the zero value on ZooKeeper, and where it could not be read.
type Quorum struct {
	Voters []Voter
	// Silent says that brokers which do answer got no reply from the active controller.
	Silent bool
}

// Voter is a member of the KRaft quorum. One with a broker's id runs in that broker's process.
type Voter struct {
	ID int32
	// Behind is the time since it last caught up with the quorum's leader; negative if it never has.
	Behind time.Duration
}

func (q Quorum) ids() []int32 {
	ids := make([]int32, len(q.Voters))
	for i, v := range q.Voters {
		ids[i] = v.ID
	}
	return ids
}

func (q Quorum) majority() int { return len(q.Voters)/2 + 1 }

func (v Voter) trails() bool { return v.Behind < 0 || v.Behind > voterLagLimit }

// brokerIsOut says whether a broker is down or silent.
func (c Condition) brokerIsOut(id int32) bool {
	return c.Silent[id] != nil || slices.Contains(c.stoppedBrokers(), id)
}

// votersOut lists the voters that cannot be counted on. One that has just stopped still seems caught up
// for a moment, so the state of its broker counts too.
func (c Condition) votersOut() []int32 {
	var out []int32
	for _, v := range c.Quorum.Voters {
		if v.trails() || c.brokerIsOut(v.ID) {
			out = append(out, v.ID)
		}
	}
	return out
}

// voterEvidence says what the loss of a broker means to the quorum, if the broker is a voter.
func (c Condition) voterEvidence(broker int32) []string {
	if !slices.Contains(c.Quorum.ids(), broker) {
		return nil
	}
	return []string{"it is a KRaft voter too; without it " + c.votersLeft()}
}

func (c Condition) votersLeft() string {
	all := len(c.Quorum.Voters)
	return fmt.Sprintf("%d of %d are left, and %d needed", all-len(c.votersOut()), all, c.Quorum.majority())
}

// quorumFindings leaves out the voters whose broker is down or silent, since that has a finding of its own.
func (c Condition) quorumFindings() []Finding {
	finding := Finding{Cause: CauseQuorumAtRisk, Severity: Critical, Next: Command("describe-cluster", nil)}
	if c.Quorum.Silent {
		finding.Subject = ClusterSubject()
		finding.Summary = "The active controller does not answer, or there is none. " +
			"Until there is, no leader is elected and no topic changes."
		finding.Evidence = []string{fmt.Sprintf("brokers that do answer got no reply from it in %v", c.Patience)}
		return []Finding{finding}
	}
	var trailing []int32
	for _, v := range c.Quorum.Voters {
		if !v.trails() || c.brokerIsOut(v.ID) {
			continue
		}
		trailing = append(trailing, v.ID)
		line := fmt.Sprintf("voter %d last caught up %v ago", v.ID, v.Behind.Round(time.Second))
		if v.Behind < 0 {
			line = fmt.Sprintf("voter %d has not caught up since the last election", v.ID)
		}
		finding.Evidence = append(finding.Evidence, line)
	}
	if len(trailing) == 0 {
		return nil
	}
	finding.Subject = Subject{Kind: SubjectControllers, IDs: trailing}
	finding.Evidence = append(finding.Evidence, "of the voters, "+c.votersLeft())
	finding.Summary = "The KRaft quorum is short of voters, and one more failure would stop it."
	if len(c.Quorum.Voters)-len(c.votersOut()) > c.Quorum.majority() {
		finding.Severity = Warning
		finding.Summary = "The KRaft quorum is short of voters, and can still bear another failure."
	}
	return []Finding{finding}
}

// quorumLoss predicts whether the quorum loses its majority when the nodes in stop do.
func (c Condition) quorumLoss(stop []int32, subject Subject) []Finding {
	stopping := func(id int32) bool { return slices.Contains(stop, id) }
	voters := c.Quorum.ids()
	staying := slices.DeleteFunc(slices.Clone(voters), stopping)
	out := slices.DeleteFunc(c.votersOut(), stopping)
	left, needed := len(staying)-len(out), c.Quorum.majority()
	if len(staying) == len(voters) || left >= needed {
		return nil
	}
	evidence := []string{fmt.Sprintf("voters: %s; %d needed, %d would be left", joinIDs(voters), needed, left)}
	if len(out) > 0 {
		line := fmt.Sprintf("down, or not caught up in the last %s: %s", voterLagLimit, joinIDs(out))
		evidence = append(evidence, line)
	}
	return []Finding{{
		Cause:    CauseQuorumLost,
		Severity: Critical,
		Subject:  subject,
		Summary:  "The KRaft quorum would lose its majority, so no leader could be elected and no metadata changed.",
		Evidence: evidence,
		Next:     Command("describe-cluster", nil),
	}}
}
