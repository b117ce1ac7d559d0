package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/admin"
)

const lagNotKnown = "the lag is not fully known"

func (l *lagSampler) waitUntilCaughtUp() error {
	limit := l.flags.Int64("max-lag")
	var most int64
	var noted string
	holdUp := lagNotKnown
	err := l.wait(l.flags.Duration("interval"), func(ctx context.Context) (bool, error) {
		last := *l
		if l.sample(ctx); l.err != nil && ctx.Err() != nil && l.answered < last.answered {
			// --wait-timeout may have cut this sample short. Report the one before.
			*l = last
			return false, nil
		}
		if holdUp = l.holdUp(limit); holdUp == "" {
			holdUp, l.err = l.unmeasured(ctx)
		}
		// Say what is wrong when it begins: a mistyped group would be waited for in silence.
		if problems := problemsOf(l.err); len(problems) > 0 && problems[0].Code != noted {
			noted = problems[0].Code
			l.notef("Still waiting: %s", summarize(problems)[0])
		}
		var behind int64
		for _, r := range l.reports {
			behind += max(r.Lag-limit, 0)
		}
		most = max(most, behind)
		l.progress(most-behind, most, l.progressLabel(behind, holdUp))
		return holdUp == "", nil
	})
	if errors.Is(err, errWaitTimeout) {
		return l.print(l.report(), errors.Join(l.err, verdictf("gave up waiting after %v: %s", l.flags.Duration("wait-timeout"), holdUp)))
	}
	if err != nil {
		return err
	}
	return l.print(l.report(), nil)
}

// holdUp says what in the last sample keeps --wait going, or returns "".
func (l *lagSampler) holdUp(limit int64) string {
	if l.err != nil {
		return lagNotKnown
	}
	for _, r := range l.reports {
		switch g := r.Group; {
		case r.Lag > limit:
			return g.Group + " has a lag of " + number(r.Lag).String()
		case g.Rebalancing():
			return g.Group + " is rebalancing, so which partitions it reads is unknown"
		case slices.ContainsFunc(g.Partitions, func(p admin.PartitionLag) bool { return p.Committed > p.End }):
			return g.Group + " has a commit beyond the end of the log, so its lag is unknown"
		case len(g.Partitions) == 0 && len(l.args) > 0:
			return g.Group + " has no offsets to measure"
		}
	}
	return ""
}

// unmeasured names records that the last sample says nothing about, or returns "". It reads every
// partition of the groups' topics, as a sample lacks those with neither a commit nor a member.
func (l *lagSampler) unmeasured(ctx context.Context) (string, error) {
	var read kadm.TopicsSet
	for _, r := range l.reports {
		for _, p := range r.Group.Partitions {
			read.Add(p.Topic)
		}
	}
	if len(read) == 0 {
		return "no group has offsets to measure", nil
	}
	for _, topic := range l.flags.StringSlice("topic") {
		if _, ok := read[topic]; !ok {
			return "no group has offsets in " + topic, nil
		}
	}
	logs, err := l.offsetRanges(ctx, read)
	if err != nil {
		return lagNotKnown, err
	}
	for _, r := range l.reports {
		known := map[string]map[int32]bool{}
		for _, p := range r.Group.Partitions {
			if known[p.Topic] == nil {
				known[p.Topic] = map[int32]bool{}
			}
			known[p.Topic][p.Partition] = p.Lag >= 0
		}
		for _, topic := range slices.Sorted(maps.Keys(known)) {
			for p := range int32(len(logs.ends[topic])) {
				if !known[topic][p] && logs.ends[topic][p].Offset > logs.starts[topic][p].Offset {
					return fmt.Sprintf("%s has no commit for the records in %s/%d, so its lag is unknown", r.Group.Group, topic, p), nil
				}
			}
		}
	}
	return "", nil
}

func (l *lagSampler) progressLabel(behind int64, holdUp string) string {
	if behind == 0 {
		return holdUp
	}
	label := fmt.Sprintf("%d to go", behind)
	if worst := l.reports[0]; len(worst.Findings) > 0 {
		label += fmt.Sprintf("; %s: %s", worst.Group.Group, worst.Findings[0].Cause)
	}
	return label
}
