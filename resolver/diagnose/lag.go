package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/kroute/kroute/resolver/admin"
)

// DefaultStallAfter is twice the interval at which Kafka's consumers commit
// by default. Over less, a healthy group may not have committed yet.
const DefaultStallAfter = 10 * time.Second

// LagFacts is one sample of the cluster's groups. Only Groups is required.
type LagFacts struct {
	At           time.Time
	Groups       []admin.GroupLag
	Transactions []admin.OpenTransaction

	// Backlogs is empty, or has an entry for each of Groups.
	Backlogs []admin.Backlog
	// Next tells records that wait from transaction markers and aborted records.
	Next admin.NextOffsets

	// Previous is what [Lag] returned for the sample before, if any. Rates
	// and most stalls need it.
	Previous []LagReport

	// StallAfter is how long a commit must stand still, with records waiting,
	// to count as stalled. Zero means [DefaultStallAfter], or twice the default
	// commit interval of Kafka Streams or Kafka Connect for their groups.
	StallAfter time.Duration
}

// LagReport is the diagnosis of one group.
type LagReport struct {
	Group *admin.GroupLag `json:"group"`

	// Lag sums the known partitions. It is a lower bound unless Complete.
	Lag      int64 `json:"lag"`
	Complete bool  `json:"lag_complete"`
	// Undeliverable is the part of Lag that lies in partitions where only
	// transaction markers and aborted records are known to be left.
	Undeliverable int64 `json:"undeliverable"`

	// Backlog is the lag as time, or nil if that was not read.
	Backlog *admin.Backlog `json:"backlog"`

	// Findings holds each cause that applies, the most serious first.
	Findings []Finding `json:"findings"`

	// Trend is nil unless two recent samples in a row know the lag of one same partition.
	Trend *LagTrend `json:"trend"`

	// Unconfirmed holds the partitions whose commits have stood still for long
	// enough to be stalled, and which LagFacts.Next does not cover.
	Unconfirmed []admin.PartitionLag `json:"-"`

	stallAfter time.Duration
	history    []lagPoint
	// progress has an entry for each of the group's partitions, from the second sample on.
	progress []partitionProgress
}

// Lag diagnoses each group. The worst comes first: groups with a critical finding,
// those whose lag is not fully known, since it may be anything, then by lag and name.
func Lag(facts LagFacts) []LagReport {
	previous := make(map[string]*LagReport, len(facts.Previous))
	for i := range facts.Previous {
		previous[facts.Previous[i].Group.Group] = &facts.Previous[i]
	}
	open := make(map[topicPartition]admin.OpenTransaction, len(facts.Transactions))
	for _, t := range facts.Transactions {
		open[topicPartition{t.Topic, t.Partition}] = t
	}

	reports := make([]LagReport, len(facts.Groups))
	for i := range reports {
		r := &reports[i]
		r.Group = withLogs(&facts.Groups[i])
		r.stallAfter = cmp.Or(facts.StallAfter, 2*commitInterval(r.Group))
		r.Lag, r.Complete = r.Group.Total()
		r.Undeliverable = undeliverable(r.Group, facts.Next)
		if i < len(facts.Backlogs) {
			r.Backlog = &facts.Backlogs[i]
		}
		r.history = []lagPoint{{at: facts.At, lag: r.Lag}}
		if !r.Complete {
			r.history[0].lag = -1
		}
		if before := previous[r.Group.Group]; before != nil {
			r.follow(before)
			r.confirmWaits(&facts)
		}
		r.Findings = newLagCase(r, &facts, open).findings()
	}
	slices.SortFunc(reports, worseLagFirst)
	return reports
}

func worseLagFirst(a, b LagReport) int {
	return cmp.Or(cmp.Compare(b.urgency(), a.urgency()), cmp.Compare(b.Lag, a.Lag),
		cmp.Compare(a.Group.Group, b.Group.Group))
}

func (r *LagReport) urgency() int {
	switch {
	case slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity == Critical }):
		return 2
	case !r.Complete:
		return 1
	}
	return 0
}

type topicPartition struct {
	topic     string
	partition int32
}

// withLogs returns g, or a copy in which every row has a log if a caller's test left some out.
func withLogs(g *admin.GroupLag) *admin.GroupLag {
	if !slices.ContainsFunc(g.Partitions, func(p admin.PartitionLag) bool { return p.PartitionLog == nil }) {
		return g
	}
	filled := *g
	filled.Partitions = slices.Clone(g.Partitions)
	for i, p := range filled.Partitions {
		filled.Partitions[i].PartitionLog = p.Log()
	}
	return &filled
}

func undeliverable(g *admin.GroupLag, next admin.NextOffsets) (offsets int64) {
	if len(next) == 0 {
		return 0
	}
	for _, p := range g.Partitions {
		if nothingToDeliver(p, next) {
			offsets += p.Lag
		}
	}
	return offsets
}

func nothingToDeliver(p admin.PartitionLag, next admin.NextOffsets) bool {
	return p.Lag > 0 && next[p.Position()] < 0
}
