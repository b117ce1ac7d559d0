package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

// The causes of lag, the most serious first.
const (
	CauseLeaderUnreachable Cause = "leader-unreachable"
	CauseCommitBeyondEnd   Cause = "commit-beyond-end"
	CauseExpired           Cause = "expired"
	CauseExpiring          Cause = "expiring"
	CauseNeverCommitted    Cause = "never-committed"
	CauseOpenTransaction   Cause = "open-transaction"
	CauseNoMembers         Cause = "no-members"
	CauseRebalancing       Cause = "rebalancing"
	CauseStalled           Cause = "stalled"
	CauseHotPartition      Cause = "hot-partition"
	CauseAbandonedTopic    Cause = "abandoned-topic"
)

// ExpiringShare is how much of its retention an unread record must have used up to be expiring.
const ExpiringShare = 0.75

// lagCase is all that is known about one group.
type lagCase struct {
	*LagReport
	facts *LagFacts
	open  map[topicPartition]admin.OpenTransaction
	// abandoned holds the topics that the group has left. Its old commits there
	// are no sign of any other cause.
	abandoned []string
}

func newLagCase(r *LagReport, facts *LagFacts, open map[topicPartition]admin.OpenTransaction) *lagCase {
	c := &lagCase{LagReport: r, facts: facts, open: open}
	c.abandoned = c.abandonedTopics()
	return c
}

func (c *lagCase) findings() []Finding {
	var findings []Finding
	for _, check := range [...]func(*lagCase) Finding{
		(*lagCase).leaderUnreachable, (*lagCase).commitBeyondEnd, (*lagCase).expired, (*lagCase).expiring,
		(*lagCase).neverCommitted, (*lagCase).openTransaction, (*lagCase).noMembers, (*lagCase).rebalancing,
		(*lagCase).stalled, (*lagCase).unevenLag, (*lagCase).abandonedTopic,
	} {
		if f := check(c); f.Cause != "" {
			f.Subject = GroupSubject(c.Group.Group)
			f.Severity = cmp.Or(f.Severity, Warning)
			findings = append(findings, f)
		}
	}
	return findings
}

// where returns the partitions that match, in the topics that the group still reads.
func (c *lagCase) where(match func(admin.PartitionLag) bool) []admin.PartitionLag {
	var matches []admin.PartitionLag
	for _, p := range c.Group.Partitions {
		if match(p) && !slices.Contains(c.abandoned, p.Topic) {
			matches = append(matches, p)
		}
	}
	return matches
}

// lagEvidence writes a line about each of the first few partitions.
func lagEvidence(partitions []admin.PartitionLag, line func(admin.PartitionLag) string) []string {
	lines := make([]string, len(partitions))
	for i, p := range partitions[:min(len(partitions), mostEvidence)] {
		lines[i] = partitionName(p) + ": " + line(p)
	}
	return firstFew(lines)
}

func partitionName(p admin.PartitionLag) string {
	return resolver.PartitionItem(p.Topic, p.Partition).String()
}

func holder(p admin.PartitionLag) string {
	if p.Member == nil {
		return "held by no member"
	}
	return fmt.Sprintf("held by %s on %s", p.Member.ClientID, p.Member.Host)
}

func (c *lagCase) describeGroup() Step { return Command("describe-groups", nil, c.Group.Group) }

func (c *lagCase) leaderUnreachable() Finding {
	if c.Complete {
		return Finding{}
	}
	lost := c.where(func(p admin.PartitionLag) bool { return p.Partition >= 0 && meansNoLeader(p.Err) })
	if lost == nil {
		return Finding{}
	}
	return Finding{
		Cause: CauseLeaderUnreachable, Severity: Critical,
		Summary: "A partition's leader cannot be reached, so the lag there is unknown.",
		Evidence: lagEvidence(lost, func(p admin.PartitionLag) string {
			if errors.Is(p.Err, kerr.LeaderNotAvailable) {
				return "it has no leader"
			}
			return p.Err.Error()
		}),
		Next: Command("describe-topics", nil, lost[0].Topic),
	}
}

// meansNoLeader tells a missing or silent leader from one that answered with
// a refusal, such as for a deleted topic or a denied one.
func meansNoLeader(err error) bool {
	if err == nil || errors.Is(err, context.Canceled) {
		return false
	}
	_, silent := errors.AsType[*resolver.ConnectError](err)
	return silent || slices.ContainsFunc([]error{
		resolver.ErrUnreachable, kerr.LeaderNotAvailable, kerr.NotLeaderForPartition, kerr.ListenerNotFound,
		kerr.KafkaStorageError,
	}, func(target error) bool { return errors.Is(err, target) })
}

func (c *lagCase) commitBeyondEnd() Finding {
	beyond := c.where(admin.PartitionLag.BeyondEnd)
	if beyond == nil {
		return Finding{}
	}
	return Finding{
		Cause: CauseCommitBeyondEnd, Severity: Critical,
		Summary: "A commit lies past the end of the log: the log was truncated or recreated, or the commit is wrong.",
		Evidence: lagEvidence(beyond, func(p admin.PartitionLag) string {
			return fmt.Sprintf("committed %d, but the log ends at %d", p.Committed, p.End)
		}),
		Next: Command("reset-offsets", []string{"--all-topics", "--to-current", "--dry-run"}, c.Group.Group),
	}
}

// LostRecords reports whether more was deleted past a commit than transaction markers can explain. A
// group that has read every record is often one marker short of the end.
func LostRecords(p admin.PartitionLag) bool { return p.Expired() > admin.ShortTail }

func (c *lagCase) expired() Finding {
	lost := c.where(func(p admin.PartitionLag) bool { return p.Expired() > 0 })
	if lost == nil {
		return Finding{}
	}
	var total int64
	for _, p := range lost {
		total += p.Expired()
	}
	severity := Warning
	if c.Group.Active() && slices.ContainsFunc(lost, LostRecords) {
		severity = Critical
	}
	return Finding{
		Cause: CauseExpired, Severity: severity,
		Summary: fmt.Sprintf("Data past the group's commit was deleted (%s), so it may never have been read.",
			human.Count(total, "offset")),
		Evidence: lagEvidence(lost, func(p admin.PartitionLag) string {
			return fmt.Sprintf("committed %d, but the log starts at %d", p.Committed, p.Start)
		}),
		Next: Command("describe-configs", []string{"--topic", lost[0].Topic}),
	}
}

func (c *lagCase) expiring() Finding {
	if c.Backlog == nil {
		return Finding{}
	}
	f := Finding{Cause: CauseExpiring}
	soonest := admin.Forever
	for _, topic := range c.Backlog.Topics {
		left, known := topic.ExpiresIn()
		near := float64(topic.RetentionAge.Min) >= ExpiringShare*float64(topic.Retention)
		if !known || left == admin.Forever || !near || slices.Contains(c.abandoned, topic.Topic) {
			continue
		}
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s/%d: the oldest unread record is %s old, and retention.ms is %s",
			topic.Topic, topic.Partition, describeAge(topic.RetentionAge), human.Duration(topic.Retention)))
		if left < soonest {
			soonest = left
			f.Next = Command("describe-configs", []string{"--topic", topic.Topic})
		}
	}
	switch {
	case soonest == admin.Forever:
		return Finding{}
	case soonest < time.Second:
		f.Summary = "Retention can delete the group's unread records at any moment."
	default:
		f.Summary = "Retention can delete the group's unread records in " + RoughDuration(soonest) + "."
	}
	// A group that nobody runs any more is the usual one to fall this far behind.
	if c.Group.Active() {
		f.Severity = Critical
	}
	return f
}

func (c *lagCase) neverCommitted() Finding {
	if c.Complete {
		return Finding{}
	}
	uncommitted := c.where(admin.PartitionLag.NeverCommitted)
	if uncommitted == nil {
		return Finding{}
	}
	var total int64
	for _, p := range uncommitted {
		total += p.End - p.Start
	}
	return Finding{
		Cause: CauseNeverCommitted,
		Summary: fmt.Sprintf("The group has no commit in %s with records, so up to %s may be unread there.",
			human.Count(len(uncommitted), "partition"), human.Count(total, "record")),
		Evidence: lagEvidence(uncommitted, func(p admin.PartitionLag) string {
			return fmt.Sprintf("%s and no commit, %s", human.Count(p.End-p.Start, "offset"), holder(p))
		}),
		Next: c.describeGroup(),
	}
}

func (c *lagCase) blocker(p admin.PartitionLag) admin.OpenTransaction {
	return c.open[topicPartition{p.Topic, p.Partition}]
}

// blocked goes by the next record where that was fetched, since any number of markers and aborted
// records may lie between a commit and the transaction.
func (c *lagCase) blocked(p admin.PartitionLag) bool {
	t, open := c.open[topicPartition{p.Topic, p.Partition}]
	if next, fetched := c.facts.Next[p.Position()]; open && fetched && p.Lag > 0 {
		return next == t.Offset
	}
	return open && t.Blocks(p)
}

func (c *lagCase) openTransaction() Finding {
	if len(c.open) == 0 {
		return Finding{}
	}
	blocked := c.where(c.blocked)
	if blocked == nil {
		return Finding{}
	}
	first := c.blocker(blocked[0])
	f := Finding{
		Cause: CauseOpenTransaction,
		Summary: "The group has read up to " + transactionName(first) +
			", which is still open and which read_committed consumers cannot pass.",
		Evidence: lagEvidence(blocked, func(p admin.PartitionLag) string {
			t := c.blocker(p)
			return fmt.Sprintf("committed %d, %s begins at %d, the log ends at %d",
				p.Committed, transactionName(t), t.Offset, p.End)
		}),
		Next: findHanging(first.Topic),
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

func (c *lagCase) noMembers() Finding {
	committing := slices.ContainsFunc(c.history, func(p lagPoint) bool { return p.selfAssigned })
	if c.Lag == c.Undeliverable || c.Group.State != "Empty" || committing {
		return Finding{}
	}
	return Finding{
		Cause:    CauseNoMembers,
		Summary:  "The group has no members: its consumers are down, or they assign partitions by hand.",
		Evidence: []string{"the state is Empty and the lag is " + describeLag(c.Lag, c.Complete)},
		Next:     c.describeGroup(),
	}
}

func (c *lagCase) rebalancing() Finding {
	if c.Lag == c.Undeliverable || !c.Group.Rebalancing() {
		return Finding{}
	}
	return Finding{
		Cause:    CauseRebalancing,
		Summary:  "The group is rebalancing, and partitions that change hands are not read meanwhile.",
		Evidence: []string{"the state is " + c.Group.State, fmt.Sprintf("members: %d", len(c.Group.Members))},
		Next:     c.describeGroup(),
	}
}

// abandonedTopics returns the topics with commits that no member subscribes to or
// holds, and in which no sample has shown a new commit.
func (c *lagCase) abandonedTopics() []string {
	if c.Group.State != "Stable" || len(c.Group.Members) == 0 {
		return nil
	}
	read := map[string]bool{}
	for _, member := range c.Group.Members {
		if len(member.Subscribed)+len(member.Assigned) == 0 && c.Group.Type != admin.ConsumerGroup {
			// Its payload could not be read. A KIP-848 member has none, and may subscribe by pattern.
			return nil
		}
		for _, topic := range member.Subscribed {
			read[topic] = true
		}
		for _, assigned := range member.Assigned {
			read[assigned.Topic] = true
		}
	}
	for i, progress := range c.progress {
		if progress.committed {
			read[c.Group.Partitions[i].Topic] = true
		}
	}
	var abandoned []string
	for topic, rows := range c.Group.Topics() {
		// A topic that was named and is denied has a row too, which shows no commit.
		committed := slices.ContainsFunc(rows, func(p admin.PartitionLag) bool { return p.Committed >= 0 })
		if committed && !read[topic] && len(read) > 0 {
			abandoned = append(abandoned, topic)
		}
	}
	return abandoned
}

func (c *lagCase) abandonedTopic() Finding {
	if len(c.abandoned) == 0 {
		return Finding{}
	}
	f := Finding{
		Cause:   CauseAbandonedTopic,
		Summary: "The group still has commits in a topic that none of its members reads, and they count as lag.",
	}
	var flags []string
	for topic, rows := range c.Group.Topics() {
		matters := slices.ContainsFunc(rows, func(p admin.PartitionLag) bool {
			return p.Lag > 0 || p.Expired() > 0 || !p.Measured()
		})
		if !matters || !slices.Contains(c.abandoned, topic) {
			continue
		}
		lag := describeLag((&admin.GroupLag{Partitions: rows}).Total())
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s: a lag of %s, and no member subscribes to it", topic, lag))
		flags = append(flags, "--topic", topic)
	}
	if flags == nil {
		return Finding{}
	}
	f.Next = Command("delete-offsets", flags, c.Group.Group)
	return f
}
