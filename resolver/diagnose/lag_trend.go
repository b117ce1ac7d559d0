package diagnose

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/kroute/kroute/resolver/admin"
)

// lagWindow is how many samples a trend looks back over.
const lagWindow = 16

// LagTrend is how a group's lag has moved over the last few samples.
type LagTrend struct {
	In, Out float64 // offsets written and committed per second
	Lags    []int64 // oldest first; -1 where the lag was not fully known

	// CatchUp is the time to reach zero lag at these rates, or -1 if the
	// group is not gaining or its lag is not fully known.
	CatchUp time.Duration
}

// MarshalJSON gives the keys of "kroute lag -o json", with null for what is not known.
func (t LagTrend) MarshalJSON() ([]byte, error) {
	trend := struct {
		In      float64  `json:"rate_in"`
		Out     float64  `json:"rate_out"`
		Lags    []*int64 `json:"lags"`
		CatchUp *float64 `json:"catch_up_seconds"`
	}{In: t.In, Out: t.Out, Lags: make([]*int64, len(t.Lags))}
	for i, lag := range t.Lags {
		if lag >= 0 {
			trend.Lags[i] = &lag
		}
	}
	if t.CatchUp >= 0 {
		trend.CatchUp = new(t.CatchUp.Seconds())
	}
	return json.Marshal(trend)
}

// lagPoint is a sample, with the offsets written and committed since the first,
// and the time over which those could be observed.
type lagPoint struct {
	at           time.Time
	lag, in, out int64
	observed     time.Duration
	// selfAssigned is set if a commit has advanced since the sample before, with no member in either.
	selfAssigned bool
}

// partitionProgress is what the samples so far have shown of a group in one partition.
type partitionProgress struct {
	written   int64
	committed bool // the commit has been seen to move

	// waitingSince is when the commit began to stand still with a lag, or zero.
	// The log then ended at endThen.
	waitingSince time.Time
	endThen      int64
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
	r.progress = make([]partitionProgress, len(r.Group.Partitions))
	working := before.Group.Active() && !before.Group.Rebalancing()
	for i, p := range r.Group.Partitions {
		j, found := slices.BinarySearchFunc(before.Group.Partitions, p, admin.PartitionLag.Compare)
		if !found || p.Lag < 0 || before.Group.Partitions[j].Lag < 0 {
			continue
		}
		old, progress := before.Group.Partitions[j], &r.progress[i]
		written := max(p.End-old.End, 0)
		now.observed = then.observed + now.at.Sub(then.at)
		now.in += written
		now.out += max(p.Committed-old.Committed, 0)

		if before.progress != nil {
			*progress = before.progress[j]
		}
		// A share group can finish records while its start offset stays put.
		moved := p.Committed != old.Committed || p.Lag < old.Lag && r.Group.Type == admin.ShareGroup
		progress.written += written
		progress.committed = progress.committed || moved
		switch {
		case moved || !working || old.Member == nil || old.Lag == 0:
			progress.waitingSince = time.Time{}
		case progress.waitingSince.IsZero():
			progress.waitingSince, progress.endThen = then.at, old.End
		}
	}
	now.selfAssigned = now.out > then.out && !before.Group.Active() && !r.Group.Active()
	kept := before.history[max(len(before.history)+1-lagWindow, 0):]
	r.history = append(slices.Clone(kept), now)
	r.Trend = trendOf(r.history)
}

// confirmWaits starts a long wait afresh unless a record was there all along. The
// lag may have been only markers and aborted records, which no consumer gets.
func (r *LagReport) confirmWaits(facts *LagFacts) {
	for i := range r.progress {
		p, progress := r.Group.Partitions[i], &r.progress[i]
		if progress.waitingSince.IsZero() || facts.At.Sub(progress.waitingSince) < r.stallAfter {
			continue
		}
		next, checked := facts.Next[p.Position()]
		recordWaited := next >= 0 && next < progress.endThen
		if !checked {
			r.Unconfirmed = append(r.Unconfirmed, p)
			recordWaited = progress.endThen-p.Position().Offset > admin.ShortTail
		}
		if !recordWaited {
			progress.waitingSince, progress.endThen = facts.At, p.End
		}
	}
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
