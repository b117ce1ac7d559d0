package cli

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
)

func lagCommand() *command {
	return &command{
		name: "lag", category: categoryGroups, operands: "[GROUP…]",
		summary: "Show how far behind each group is, worst first, and why",
		details: "The causes are leader-unreachable, commit-beyond-end, expired, open-transaction, no-members, rebalancing, " +
			"stalled and hot-partition. Rates and stalled need two samples, and so --watch or --wait.\n\n" +
			"--watch redraws a terminal in place, and with -o json writes a line for each sample. " +
			"--wait ends once every group's lag is known and at most --max-lag.",
		examples: []string{
			"kroute lag",
			"kroute lag --topic orders --min-lag 1000",
			"kroute lag billing --watch",
			"kroute lag billing --wait --max-lag 100 --wait-timeout 10m",
		},
		flags: []cli.Flag{
			listFlag("topic", "count only this `TOPIC`"),
			stringFlag("pattern", "only groups whose name holds a match of this `REGEXP`"),
			intFlag("min-lag", 0, "hide groups whose lag is known to be under `N`"),
			boolFlag("watch", "keep sampling, and show rates and the time to catch up"),
			intFlag("samples", 0, "with --watch, stop after `N` samples"),
			boolFlag("wait", "block until the lag is at most --max-lag"),
			intFlag("max-lag", 0, "with --wait, the lag, `N`, that each group may still have"),
			waitTimeoutFlag(),
			durationFlag("interval", 2*time.Second, "the `DURATION` between samples"),
			durationFlag("stall-after", diagnose.DefaultStallAfter, "call a commit stalled once it stands still for this `DURATION`"),
		},
		run: runLag,
	}
}

// A lagSampler takes the samples of one run of the lag command.
type lagSampler struct {
	*session
	pattern *regexp.Regexp

	at       time.Time
	reports  []diagnose.LagReport
	answered int
	err      error
}

func runLag(ctx context.Context, s *session) error {
	l := &lagSampler{session: s}
	if err := l.checkFlags(); err != nil {
		return err
	}
	switch {
	case s.flags.Bool("watch"):
		return l.watch()
	case s.flags.Bool("wait"):
		return l.waitUntilCaughtUp()
	}
	l.sample(ctx)
	return s.print(l.report(), l.err)
}

func (l *lagSampler) checkFlags() (err error) {
	f := l.flags
	watch, wait := f.Bool("watch"), f.Bool("wait")
	switch {
	case watch && wait:
		return usageErrorf("choose one of --watch and --wait")
	case f.IsSet("samples") && !watch:
		return usageErrorf("--samples needs --watch")
	case f.IsSet("max-lag") && !wait:
		return usageErrorf("--max-lag needs --wait")
	case (f.IsSet("interval") || f.IsSet("stall-after") || f.IsSet("wait-timeout")) && !watch && !wait:
		return usageErrorf("--interval, --stall-after and --wait-timeout need --watch or --wait")
	case f.Int64("min-lag") < 0 || f.Int64("max-lag") < 0 || f.Int64("samples") < 0:
		return usageErrorf("--min-lag, --max-lag and --samples cannot be negative")
	case f.Duration("stall-after") <= 0:
		return usageErrorf("--stall-after must be above zero")
	case !f.IsSet("pattern"):
		return nil
	case len(l.args) > 0:
		return usageErrorf("name groups or give --pattern, not both")
	}
	if l.pattern, err = regexp.Compile(f.String("pattern")); err != nil {
		return usageErrorf("--pattern: %w", err)
	}
	return nil
}

// partOfDeadline ends after the given share of the time that ctx has left.
func partOfDeadline(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Duration(share*float64(time.Until(deadline))))
}

func (l *lagSampler) sample(ctx context.Context) {
	// The time of a sample is its start: a silent broker delays only its end.
	l.at = time.Now()
	groups, err := l.readGroups(ctx)
	open, openErr := l.admin.BlockingTransactions(ctx, groups)
	l.answered, l.err = answeredGroups(groups), errors.Join(err, openErr)
	l.reports = diagnose.Lag(diagnose.LagFacts{
		At: l.at, Groups: groups, Transactions: open, Previous: l.reports, StallAfter: l.flags.Duration("stall-after"),
	})
}

// readGroups leaves each later step some time, even if a broker is silent.
func (l *lagSampler) readGroups(ctx context.Context) ([]admin.GroupLag, error) {
	names, topics := l.args, l.flags.StringSlice("topic")
	var listErr error
	if l.pattern != nil {
		listing, cancel := partOfDeadline(ctx, 0.5)
		defer cancel()
		listed, err := l.admin.ListGroups(listing)
		names, listErr = slices.DeleteFunc(listed.Groups(), func(g string) bool { return !l.pattern.MatchString(g) }), err
		if len(names) == 0 {
			return nil, listErr
		}
	}
	ctx, cancel := partOfDeadline(ctx, 0.9)
	defer cancel()
	groups, err := l.admin.TopicLag(ctx, topics, names...)
	return slices.DeleteFunc(groups, func(g admin.GroupLag) bool {
		elsewhere := len(topics) > 0 && len(l.args) == 0 && len(g.Partitions) == 0 && g.Err == nil
		return elsewhere || groupMissing(&g.DescribedGroup)
	}), errors.Join(listErr, err)
}

func (l *lagSampler) watch() error {
	left := l.flags.Int64("samples")
	err := l.wait(l.flags.Duration("interval"), func(ctx context.Context) (bool, error) {
		if l.sample(ctx); l.untimed.Err() != nil {
			return false, nil
		}
		left--
		return left == 0, l.refresh(l.report(), l.err)
	})
	if err == nil && l.err != nil && l.answered > 0 {
		return &partialError{l.err}
	}
	if err == nil {
		return l.err
	}
	return err
}
