package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

// AnyLag is the [LagLimit.MaxLag] of a limit that is only about time.
const AnyLag = -1

// LagLimit is how far behind a group may be and still count as caught up. The
// zero value allows no lag.
type LagLimit struct {
	// MaxLag counts offsets, less [LagReport.Undeliverable].
	MaxLag int64
	// MaxBehind is the greatest age of an unread record, or zero for any. It needs [LagReport.Backlog].
	MaxBehind time.Duration
}

// LagVerdict says whether groups have caught up.
type LagVerdict struct {
	Verdict Verdict
	// Reason says why not, or what is not known. It is empty with [Yes].
	Reason string
}

func cannotTellLag(format string, args ...any) LagVerdict {
	return LagVerdict{CannotTell, fmt.Sprintf(format, args...)}
}

// CaughtUpFacts is a sample, and what it was meant to cover.
type CaughtUpFacts struct {
	Reports []LagReport
	// Incomplete is set if an error may have hidden a group.
	Incomplete bool
	// Groups and Topics are those that were asked for by name.
	Groups, Topics []string
}

// CaughtUp says whether every group is within the limit. One group that is over
// it makes the answer [No], whatever else is unknown. A sample in which nothing was
// measured proves nothing, and nor does one that lacks a group or topic that was named.
func CaughtUp(facts CaughtUpFacts, limit LagLimit) LagVerdict {
	verdict := LagVerdict{Verdict: Yes}
	groups, topics := map[string]bool{}, map[string]bool{}
	for i := range facts.Reports {
		r := &facts.Reports[i]
		switch own := r.CaughtUp(limit); {
		case own.Verdict == No:
			return own
		case verdict.Verdict == Yes:
			verdict = own
		}
		for topic := range r.Group.Topics() {
			groups[r.Group.Group], topics[topic] = true, true
		}
	}
	if verdict.Verdict != Yes {
		return verdict
	}
	if facts.Incomplete {
		return cannotTellLag("the lag is not fully known")
	}
	if i := slices.IndexFunc(facts.Groups, func(group string) bool { return !groups[group] }); i >= 0 {
		return cannotTellLag("%s has no offsets to measure", facts.Groups[i])
	}
	if i := slices.IndexFunc(facts.Topics, func(topic string) bool { return !topics[topic] }); i >= 0 {
		return cannotTellLag("no group has offsets in %s", facts.Topics[i])
	}
	if len(topics) == 0 {
		return cannotTellLag("no group has offsets to measure")
	}
	return verdict
}

// CaughtUp says whether one group is within the limit.
func (r *LagReport) CaughtUp(limit LagLimit) LagVerdict {
	name, rows := r.Group.Group, r.Group.Partitions
	age := admin.Age{Max: admin.Forever}
	if r.Backlog != nil {
		age = r.Backlog.Age
	}
	// An estimate is what the user sees, so it decides.
	if estimate, ok := age.Estimate(); ok {
		age = admin.Age{Min: estimate, Max: estimate}
	}
	uncommitted := slices.IndexFunc(rows, admin.PartitionLag.NeverCommitted)
	switch {
	case limit.MaxLag >= 0 && r.Lag-r.Undeliverable > limit.MaxLag:
		return LagVerdict{No, fmt.Sprintf("%s has a lag of %s", name, describeLag(r.Lag, r.Complete))}
	case limit.MaxBehind > 0 && age.Min > limit.MaxBehind:
		return LagVerdict{No, fmt.Sprintf("%s is %s behind", name, describeAge(age))}
	case uncommitted >= 0:
		return cannotTellLag("%s has no commit for the records in %s, so its lag is unknown",
			name, partitionName(rows[uncommitted]))
	case slices.ContainsFunc(rows, admin.PartitionLag.BeyondEnd):
		return cannotTellLag("%s has a commit beyond the end of the log, so its lag is unknown", name)
	case !r.Complete && len(rows) == 0 && r.Group.Err == nil:
		return cannotTellLag("%s has no offsets to measure", name)
	case !r.Complete:
		return cannotTellLag("the lag of %s is not fully known", name)
	case r.Group.Rebalancing() && r.Group.Consumes():
		return cannotTellLag("%s is rebalancing, so which partitions it reads is unknown", name)
	case limit.MaxBehind > 0 && age.Max > limit.MaxBehind:
		return cannotTellLag("%s is not known to be at most %s behind", name, human.Duration(limit.MaxBehind))
	}
	return LagVerdict{Verdict: Yes}
}

// describeLag gives "40", or "at least 40" for a lower bound.
func describeLag(lag int64, complete bool) string {
	if complete {
		return fmt.Sprint(lag)
	}
	return fmt.Sprint("at least ", lag)
}

// RoughDuration gives a measured time to the second, or from ten minutes on to the minute.
func RoughDuration(d time.Duration) string {
	if d >= 10*time.Minute {
		return human.Duration(d.Round(time.Minute))
	}
	return human.Duration(d.Round(time.Second))
}

// describeAge gives "5m", "at least 5m", "at most 5m" or "2m to 5m", as far as an age is known.
func describeAge(age admin.Age) string {
	estimate, ok := age.Estimate()
	switch {
	case ok:
		return RoughDuration(estimate)
	case age.Max == admin.Forever:
		return "at least " + RoughDuration(age.Min)
	case age.Min == 0:
		return "at most " + RoughDuration(age.Max)
	}
	return RoughDuration(age.Min) + " to " + RoughDuration(age.Max)
}
