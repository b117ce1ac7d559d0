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

// lagWindow is how many samples a trend looks back over.
const lagWindow = 16

// LagFacts is one sample of the cluster's groups.
type LagFacts struct {
	At           time.Time
	Groups       []admin.GroupLag
	Transactions []admin.OpenTransaction

	// Previous is what [Lag] returned for the sample before, if any. Rates
	// and stalls need it.
	Previous []LagReport

	// StallAfter is how long a commit must stand still, with records waiting,
	// to count as stalled. Zero means [DefaultStallAfter].
	StallAfter time.Duration
}

// LagReport is the diagnosis of one group.
type LagReport struct {
	Group *admin.GroupLag

	// Lag sums the known partitions. It is a lower bound unless Complete.
	Lag      int64
	Complete bool

	// Findings holds each cause that applies, the most serious first.
	Findings []Finding

	// Trend is nil unless two recent samples in a row know the lag of one same partition.
	Trend *LagTrend

	history []lagPoint
	waiting []time.Time // by partition: since when its commit has stood still with records waiting
}

// LagTrend is how a group's lag has moved over the last few samples.
type LagTrend struct {
	In, Out float64 // offsets written and committed per second
	Lags    []int64 // oldest first; -1 where the lag was not fully known

	// CatchUp is the time to reach zero lag at these rates, or -1 if the
	// group is not gaining or its lag is not fully known.
	CatchUp time.Duration
}

// lagPoint is a sample, with the offsets written and committed since the first,
// and the time over which those could be observed.
type lagPoint struct {
	at           time.Time
	lag, in, out int64
	observed     time.Duration
}

// Lag diagnoses each group. The worst comes first: groups whose lag is not
// fully known, since it may be anything, then by lag, then by name.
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
		r.Group = &facts.Groups[i]
		r.Lag, r.Complete = r.Group.Total()
		r.history = []lagPoint{{at: facts.At, lag: r.Lag}}
		if !r.Complete {
			r.history[0].lag = -1
		}
		if before := previous[r.Group.Group]; before != nil {
			r.follow(before)
		}
		r.Findings = lagCase{r, open, cmp.Or(facts.StallAfter, DefaultStallAfter)}.findings()
	}
	slices.SortFunc(reports, func(a, b LagReport) int {
		switch {
		case a.Complete == b.Complete:
			return cmp.Or(cmp.Compare(b.Lag, a.Lag), cmp.Compare(a.Group.Group, b.Group.Group))
		case b.Complete:
			return -1
		}
		return 1
	})
	return reports
}

type topicPartition struct {
	topic     string
	partition int32
}

func (r *LagReport) latest() lagPoint { return r.history[len(r.history)-1] }

// follow carries the history on from the sample before. It compares only
// partitions known in both, so that a returning leader is no burst of traffic.
func (r *LagReport) follow(before *LagReport) {
	now, then := r.latest(), before.latest()
	if !now.at.After(then.at) {
		return
	}
	now.in, now.out, now.observed = then.in, then.out, then.observed
	r.waiting = make([]time.Time, len(r.Group.Partitions))
	working := before.Group.Active() && !before.Group.Rebalancing()
	for i, p := range r.Group.Partitions {
		j, found := slices.BinarySearchFunc(before.Group.Partitions, p, func(a, b admin.PartitionLag) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
		})
		if !found || p.Lag < 0 || before.Group.Partitions[j].Lag < 0 {
			continue
		}
		old := before.Group.Partitions[j]
		now.observed = then.observed + now.at.Sub(then.at)
		now.in += max(p.End-old.End, 0)
		now.out += max(p.Committed-old.Committed, 0)

		// A lag of 1 may be a transaction marker, which no consumer ever gets.
		// A share group can finish records while its start offset stays put.
		if working && old.Member != nil && old.Lag > 1 && p.Committed == old.Committed && p.Lag >= old.Lag {
			r.waiting[i] = then.at
			if before.waiting != nil && !before.waiting[j].IsZero() {
				r.waiting[i] = before.waiting[j]
			}
		}
	}
	r.history = append(slices.Clone(before.history[max(len(before.history)+1-lagWindow, 0):]), now)
	r.Trend = trendOf(r.history)
}

func trendOf(history []lagPoint) *LagTrend {
	first, last := history[0], history[len(history)-1]
	seconds := (last.observed - first.observed).Seconds()
	if seconds == 0 {
		return nil
	}
	t := &LagTrend{In: float64(last.in-first.in) / seconds, Out: float64(last.out-first.out) / seconds, CatchUp: -1}
	for _, p := range history {
		t.Lags = append(t.Lags, p.lag)
	}
	const year = 365 * 24 * 60 * 60
	switch gain := t.Out - t.In; {
	case last.lag == 0:
		t.CatchUp = 0
	case last.lag > 0 && gain > 0 && float64(last.lag)/gain < year:
		t.CatchUp = time.Duration(float64(last.lag) / gain * float64(time.Second))
	}
	return t
}
