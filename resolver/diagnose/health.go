package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kroute/kroute/resolver/human"
)

// Causes that [Health] finds, beside [CauseBrokerDown] and [CauseCoordinatorLeaderless].
const (
	CauseBrokerSilent       Cause = "broker-silent"
	CauseQuorumAtRisk       Cause = "quorum-at-risk"
	CauseDiskFailed         Cause = "disk-failed"
	CauseDiskFilling        Cause = "disk-filling"
	CausePartitionsOffline  Cause = "partitions-offline"
	CauseIsUnderMinISR      Cause = "under-min-isr"
	CauseUnderReplicated    Cause = "under-replicated"
	CauseMoveStuck          Cause = "move-stuck"
	CauseThrottleLeft       Cause = "throttle-left"
	CauseTransactionHanging Cause = "transaction-hanging"
)

// The shares of a volume from which it is reported. A broker fails a directory that fills up.
const (
	diskWarning  = 0.85
	diskCritical = 0.95
)

// HealthFacts are what [Health] judges by.
type HealthFacts struct {
	Condition
	Moves   MoveFacts
	Hanging []HangingTransaction
	// Expiring holds the findings about groups that are about to lose unread data.
	Expiring []Finding
}

// HangingTransaction is open in a partition's log, and no coordinator will ever end it.
type HangingTransaction struct {
	Topic      string
	Partition  int32
	ProducerID int64
	// Offset is its first, which read_committed consumers cannot pass.
	Offset int64
	// Idle is the time since the producer last wrote to the partition.
	Idle time.Duration
}

// Health says what is wrong with a cluster, the critical findings first. A failed broker is one finding,
// with the partitions that suffer from it as evidence. Partitions get a finding of their own only where
// no one failure explains their state.
func Health(facts HealthFacts) []Finding {
	findings := slices.Concat(
		facts.findings(),
		fillingDisks(facts.LogDirs),
		hangingTransactions(facts.Hanging),
		facts.Expiring,
		facts.Moves.stuck(),
		facts.Moves.throttlesLeft(facts.Partitions),
	)
	SortBySeverity(findings)
	return findings
}

// Healthy is No if one of the findings is critical, or with strict if there is any. Otherwise it is Yes
// only if the facts behind them were complete.
func Healthy(findings []Finding, complete, strict bool) Verdict {
	switch {
	case slices.ContainsFunc(findings, func(f Finding) bool { return strict || f.Severity == Critical }):
		return No
	case complete:
		return Yes
	}
	return CannotTell
}

// fillingDisks gives one finding for each broker, since its directories may share a volume.
func fillingDisks(dirs []LogDir) []Finding {
	fullest, evidence := map[int32]float64{}, map[int32][]string{}
	for _, dir := range dirs {
		if dir.Failed || dir.Total <= 0 || dir.Usable < 0 {
			continue
		}
		used := 1 - float64(dir.Usable)/float64(dir.Total)
		if used < diskWarning {
			continue
		}
		fullest[dir.Broker] = max(fullest[dir.Broker], used)
		line := fmt.Sprintf("%s: %s free of %s", dir.Path, human.Size(dir.Usable), human.Size(dir.Total))
		evidence[dir.Broker] = append(evidence[dir.Broker], line)
	}
	var findings []Finding
	for _, id := range slices.Sorted(maps.Keys(fullest)) {
		percent := int(100 * fullest[id])
		severity := Warning
		if fullest[id] >= diskCritical {
			severity = Critical
		}
		findings = append(findings, Finding{
			Cause:    CauseDiskFilling,
			Severity: severity,
			Subject:  BrokerSubject(id),
			Summary:  fmt.Sprintf("A disk is %d%% full. Its replicas go offline when it fills up.", percent),
			Evidence: firstFew(evidence[id]),
			Next:     Command("describe-log-dirs", nil),
		})
	}
	return findings
}

// hangingTransactions gives one finding for each topic, since its consumers are who suffers.
func hangingTransactions(hanging []HangingTransaction) []Finding {
	evidence := map[string][]string{}
	for _, t := range hanging {
		line := fmt.Sprintf("%s/%d: open from offset %d; producer %d last wrote %v ago",
			t.Topic, t.Partition, t.Offset, t.ProducerID, t.Idle.Round(time.Second))
		evidence[t.Topic] = append(evidence[t.Topic], line)
	}
	var findings []Finding
	for _, topic := range slices.Sorted(maps.Keys(evidence)) {
		findings = append(findings, Finding{
			Cause:    CauseTransactionHanging,
			Severity: Critical,
			Subject:  TopicSubject(topic),
			Summary:  "No coordinator will end a transaction that is open here, so read_committed consumers are stuck.",
			Evidence: firstFew(evidence[topic]),
			Next:     findHanging(topic),
		})
	}
	return findings
}

// findHanging covers transactions of any age. By default the command would pass over a recent one.
func findHanging(topic string) Step {
	return Command("find-hanging-transactions", []string{"--max-transaction-timeout", "0s"}, topic)
}
