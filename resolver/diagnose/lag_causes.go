package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// The causes of lag, the most serious first.
const (
	CauseLeaderUnreachable Cause = "leader-unreachable"
	CauseCommitBeyondEnd   Cause = "commit-beyond-end"
	CauseExpired           Cause = "expired"
	CauseOpenTransaction   Cause = "open-transaction"
	CauseNoMembers         Cause = "no-members"
	CauseRebalancing       Cause = "rebalancing"
	CauseStalled           Cause = "stalled"
	CauseHotPartition      Cause = "hot-partition"
)

const (
	// A partition is hot if it has at least hotLag, at least half of its
	// group's lag, and hotRatio times the mean of its topic's other partitions.
	hotLag   = 100
	hotRatio = 10

	// maxLagEvidence bounds the partitions that one finding lists.
	maxLagEvidence = 5
)

// lagCase is all that is known about one group.
type lagCase struct {
	*LagReport
	open       map[topicPartition]admin.OpenTransaction
	stallAfter time.Duration
}

func (c lagCase) findings() []Finding {
	var findings []Finding
	for _, check := range [...]func(lagCase) Finding{
		lagCase.leaderUnreachable, lagCase.commitBeyondEnd, lagCase.expired, lagCase.openTransaction,
		lagCase.noMembers, lagCase.rebalancing, lagCase.stalled, lagCase.hotPartition,
	} {
		if f := check(c); f.Cause != "" {
			f.Subject = GroupSubject(c.Group.Group)
			f.Severity = lagSeverity(f.Cause)
			findings = append(findings, f)
		}
	}
	return findings
}

func lagSeverity(cause Cause) Severity {
	switch cause {
	case CauseLeaderUnreachable, CauseCommitBeyondEnd, CauseExpired:
		return Critical
	}
	return Warning
}

// where returns the indexes of the partitions that match.
func (c lagCase) where(match func(admin.PartitionLag) bool) []int {
	var matches []int
	for i, p := range c.Group.Partitions {
		if match(p) {
			matches = append(matches, i)
		}
	}
	return matches
}

// evidence writes a line about each of the first few partitions.
func (c lagCase) evidence(indexes []int, line func(i int, p admin.PartitionLag) string) []string {
	var lines []string
	for _, i := range indexes[:min(len(indexes), maxLagEvidence)] {
		p := c.Group.Partitions[i]
		lines = append(lines, fmt.Sprintf("%s/%d: %s", p.Topic, p.Partition, line(i, p)))
	}
	if more := len(indexes) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

func (c lagCase) describeGroup() Step { return Command("describe-groups", nil, c.Group.Group) }

func (c lagCase) leaderUnreachable() Finding {
	lost := c.where(func(p admin.PartitionLag) bool { return p.End < 0 && meansNoLeader(p.Err) })
	if lost == nil {
		return Finding{}
	}
	return Finding{
		Cause:   CauseLeaderUnreachable,
		Summary: "A partition's leader cannot be reached, so the lag there is unknown.",
		Evidence: c.evidence(lost, func(_ int, p admin.PartitionLag) string {
			if errors.Is(p.Err, kerr.LeaderNotAvailable) {
				return "it has no leader"
			}
			return p.Err.Error()
		}),
		Next: Command("describe-topics", nil, c.Group.Partitions[lost[0]].Topic),
	}
}

// meansNoLeader tells a missing or silent leader from one that answered with
// a refusal, such as for a deleted topic or a denied one.
func meansNoLeader(err error) bool {
	if err == nil {
		return false
	}
	_, silent := errors.AsType[*resolver.ConnectError](err)
	return silent || slices.ContainsFunc([]error{
		resolver.ErrUnreachable, kerr.LeaderNotAvailable, kerr.NotLeaderForPartition, kerr.ListenerNotFound, kerr.KafkaStorageError,
	}, func(target error) bool { return errors.Is(err, target) })
}

func (c lagCase) commitBeyondEnd() Finding {
	beyond := c.where(func(p admin.PartitionLag) bool { return p.End >= 0 && p.Committed > p.End })
	if beyond == nil {
		return Finding{}
	}
	return Finding{
		Cause:   CauseCommitBeyondEnd,
		Summary: "A commit lies past the end of the log: the log was truncated or recreated, or the commit is wrong.",
		Evidence: c.evidence(beyond, func(_ int, p admin.PartitionLag) string {
			return fmt.Sprintf("committed %d, but the log ends at %d", p.Committed, p.End)
		}),
		Next: Command("reset-offsets", []string{"--all-topics", "--to-current", "--dry-run"}, c.Group.Group),
	}
}

func (c lagCase) expired() Finding {
	lost := c.where(func(p admin.PartitionLag) bool { return p.Expired() > 0 })
	if lost == nil {
		return Finding{}
	}
	var total int64
	for _, i := range lost {
		total += c.Group.Partitions[i].Expired()
	}
	return Finding{
		Cause:   CauseExpired,
		Summary: fmt.Sprintf("Data past the group's commit was deleted (%d offsets), so it may never have been read.", total),
		Evidence: c.evidence(lost, func(_ int, p admin.PartitionLag) string {
			return fmt.Sprintf("committed %d, but the log starts at %d", p.Committed, p.Start)
		}),
		Next: Command("describe-configs", []string{"--topic", c.Group.Partitions[lost[0]].Topic}),
	}
}

func (c lagCase) blocker(p admin.PartitionLag) (admin.OpenTransaction, bool) {
	if len(c.open) == 0 {
		return admin.OpenTransaction{}, false
	}
	t, ok := c.open[topicPartition{p.Topic, p.Partition}]
	return t, ok && t.Blocks(p)
}

func (c lagCase) blocked(p admin.PartitionLag) bool {
	_, blocked := c.blocker(p)
	return blocked
}

func (c lagCase) openTransaction() Finding {
	blocked := c.where(c.blocked)
	if blocked == nil {
		return Finding{}
	}
	first, _ := c.blocker(c.Group.Partitions[blocked[0]])
	f := Finding{
		Cause:   CauseOpenTransaction,
		Summary: fmt.Sprintf("The group has read up to %s, which is still open and which read_committed consumers cannot pass.", transactionName(first)),
		Evidence: c.evidence(blocked, func(_ int, p admin.PartitionLag) string {
			t, _ := c.blocker(p)
			return fmt.Sprintf("committed %d, %s begins at %d, the log ends at %d", p.Committed, transactionName(t), t.Offset, p.End)
		}),
		Next: Command("find-hanging-transactions", []string{"--topic", first.Topic}),
	}
	if first.TransactionalID != "" {
		f.Next = Command("describe-transactions", nil, first.TransactionalID)
	}
	return f
}

func transactionName(t admin.OpenTransaction) string {
	switch {
	case t.TransactionalID != "":
		return "transaction " + t.TransactionalID
	case t.ProducerID >= 0:
		return fmt.Sprintf("a transaction of producer %d", t.ProducerID)
	}
	return "a transaction"
}

func (c lagCase) noMembers() Finding {
	if c.Lag == 0 || c.Group.State != "Empty" {
		return Finding{}
	}
	return Finding{
		Cause:    CauseNoMembers,
		Summary:  "The group has no members: its consumers are down, or they assign partitions by hand.",
		Evidence: []string{fmt.Sprintf("the state is Empty and the lag is %d", c.Lag)},
		Next:     c.describeGroup(),
	}
}

func (c lagCase) rebalancing() Finding {
	if c.Lag == 0 || !c.Group.Rebalancing() {
		return Finding{}
	}
	return Finding{
		Cause:    CauseRebalancing,
		Summary:  "The group is rebalancing, and partitions that change hands are not read meanwhile.",
		Evidence: []string{"the state is " + c.Group.State, fmt.Sprintf("members: %d", len(c.Group.Members))},
		Next:     c.describeGroup(),
	}
}

func (c lagCase) stalled() Finding {
	if c.Group.Rebalancing() {
		return Finding{}
	}
	now := c.latest().at
	var stuck []int
	for i, since := range c.waiting {
		if p := c.Group.Partitions[i]; !since.IsZero() && now.Sub(since) >= c.stallAfter && p.Member != nil && !c.blocked(p) {
			stuck = append(stuck, i)
		}
	}
	if stuck == nil {
		return Finding{}
	}
	return Finding{
		Cause:   CauseStalled,
		Summary: "A member holds a partition with records waiting, and commits nothing.",
		Evidence: c.evidence(stuck, func(i int, p admin.PartitionLag) string {
			return fmt.Sprintf("at %d for %s with a lag of %d, %s", p.Committed, now.Sub(c.waiting[i]).Round(100*time.Millisecond), p.Lag, holder(p))
		}),
		Next: c.describeGroup(),
	}
}

func holder(p admin.PartitionLag) string {
	if p.Member == nil {
		return "held by no member"
	}
	return fmt.Sprintf("held by %s on %s", p.Member.ClientID, p.Member.Host)
}

func (c lagCase) hotPartition() Finding {
	if !c.Complete || c.Lag < hotLag {
		return Finding{}
	}
	i := slices.IndexFunc(c.Group.Partitions, func(p admin.PartitionLag) bool { return p.Lag >= hotLag && p.Lag >= c.Lag-p.Lag })
	if i < 0 || c.blocked(c.Group.Partitions[i]) {
		return Finding{}
	}
	hot := c.Group.Partitions[i]
	var others, othersLag int64
	for _, p := range c.Group.Partitions {
		if p.Topic == hot.Topic && p.Partition != hot.Partition && p.Lag >= 0 {
			others++
			othersLag += p.Lag
		}
	}
	if others == 0 || hot.Lag/hotRatio < othersLag/others {
		return Finding{}
	}
	return Finding{
		Cause:   CauseHotPartition,
		Summary: fmt.Sprintf("%s/%d holds %.0f%% of the lag: its keys are skewed or its consumer is slow.", hot.Topic, hot.Partition, 100*float64(hot.Lag)/float64(c.Lag)),
		Evidence: []string{
			fmt.Sprintf("%s/%d: a lag of %d, %s", hot.Topic, hot.Partition, hot.Lag, holder(hot)),
			fmt.Sprintf("the topic's other partitions average %d", othersLag/others),
		},
		Next: c.describeGroup(),
	}
}
