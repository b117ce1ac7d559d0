package consumers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

type lagOptions struct {
	groupSelection
	minLag, samples       int64
	watch, wait, check    bool
	limit                 diagnose.LagLimit
	interval, waitTimeout time.Duration
}

// LagCommand is apart from [Commands], so that help can show it between health and doctor.
func LagCommand() *app.Command {
	o := &lagOptions{interval: 2 * time.Second}
	return &app.Command{
		Name: "lag", Category: app.OnCall, Operands: "[GROUP…]",
		Summary: "Show how far behind each group is, worst first, and why",
		Details: "LAG counts offsets. BEHIND is the age of the oldest unread record, and EXPIRES the earliest time " +
			"at which retention.ms can delete one. Those two are read for named groups, and for all with " +
			"--behind.\n\n" +
			"The causes are leader-unreachable, commit-beyond-end, expired, expiring, never-committed, " +
			"open-transaction, no-members, rebalancing, stalled, hot-partition and abandoned-topic. Rates and most " +
			"stalls need two samples, and so --watch or --wait.\n\n" +
			"--watch redraws a terminal in place, and with -o json writes a line for each sample. --check exits 1 " +
			"unless every group is known to be within --max-lag and --max-behind, and --wait goes on until it is. " +
			"With neither limit, they allow no lag.",
		Examples: []string{
			"kroute lag",
			"kroute lag --behind --topic orders --min-lag 1000",
			"kroute lag billing --watch",
			"kroute lag billing --check --max-behind 5m",
			"kroute lag billing --wait --max-lag 100 --wait-timeout 10m",
		},
		Flags: o.flags(
			app.Bool(&o.query.Behind, "behind", "show the lag as time also for groups that are not named"),
			app.Int(&o.minLag, "min-lag", 0, math.MaxInt64, "hide groups whose lag is known to be under `N`"),
			app.Bool(&o.watch, "watch", "keep sampling, and show rates and the time to catch up"),
			app.Int(&o.samples, "samples", 0, math.MaxInt64, "with --watch, stop after `N` samples"),
			app.Bool(&o.check, "check", "exit 1 unless every group is known to be within the limits"),
			app.Bool(&o.wait, "wait", "block until every group is known to be within the limits"),
			app.Int(&o.limit.MaxLag, "max-lag", 0, math.MaxInt64,
				"with --check or --wait, the lag, `N`, that each group may have"),
			app.Period(&o.limit.MaxBehind, "max-behind",
				"with --check or --wait, the `DURATION` by which each group may be behind", "90s, 5m or 1d"),
			app.WaitTimeout(&o.waitTimeout),
			app.Duration(&o.interval, "interval", "the `DURATION` between samples"),
			app.Duration(&o.query.StallAfter, "stall-after",
				"call a commit stalled once it stands still for this `DURATION`; "+
					"by default 10s, 1m for Kafka Streams and 2m for Kafka Connect"),
		),
		Parse: o.parseFlags,
		Run:   o.run,
	}
}

func (o *lagOptions) parseFlags(in app.Input) error {
	switch {
	case app.CountTrue(o.watch, o.wait, o.check) > 1:
		return app.Usagef("choose one of --watch, --wait and --check")
	case in.Given("samples") && !o.watch:
		return app.Usagef("--samples needs --watch")
	case (in.Given("max-lag") || in.Given("max-behind")) && !o.wait && !o.check:
		return app.Usagef("--max-lag and --max-behind need --check or --wait")
	case (in.Given("interval") || in.Given("wait-timeout")) && !o.watch && !o.wait:
		return app.Usagef("--interval and --wait-timeout need --watch or --wait")
	case in.Given("stall-after") && o.query.StallAfter <= 0:
		return app.Usagef("--stall-after must be above zero")
	}
	if in.Given("max-behind") && !in.Given("max-lag") {
		o.limit.MaxLag = diagnose.AnyLag
	}
	err := o.parse(in)
	o.query.Behind = o.query.Behind || len(o.query.Groups) > 0 || o.limit.MaxBehind > 0
	return err
}

func (o *lagOptions) run(ctx context.Context, s *app.Session) error {
	sampler := inspect.NewLagSampler(s.Client, o.query)
	switch {
	case o.watch:
		return o.watchSamples(s, sampler)
	case o.wait:
		return o.waitUntilCaughtUp(s, sampler)
	}
	sample, err := sampler.Sample(ctx)
	s.NoteIfNone("group", len(sample.Reports), err)
	if o.check {
		if verdict := sample.CaughtUp(o.limit); verdict.Verdict != diagnose.Yes {
			err = resolver.Join(err, doubtOf(sample), app.Verdictf("%s", verdict.Reason))
		}
	}
	return s.Print(o.report(s, sample), err)
}

// doubtOf is an error only for a verdict, which needs every group.
func doubtOf(sample inspect.LagSample) error {
	return app.Hint(sample.Doubt, admin.ErrUnproven, "name the groups")
}

// watchSamples ends with the error of the last sample.
func (o *lagOptions) watchSamples(s *app.Session, sampler *inspect.LagSampler) error {
	var taken int64
	var sampleErr error
	err := s.Wait(o.interval, o.waitTimeout, func(ctx context.Context) (bool, error) {
		var sample inspect.LagSample
		sample, sampleErr = sampler.Sample(ctx)
		if s.Interrupt.Err() != nil {
			return false, nil
		}
		if app.LoginRefused(sampleErr) && len(sample.Reports) == 0 {
			return true, nil
		}
		taken++
		return taken == o.samples, s.Refresh(o.report(s, sample), sampleErr)
	})
	return cmp.Or(err, sampleErr)
}

func (o *lagOptions) waitUntilCaughtUp(s *app.Session, sampler *inspect.LagSampler) error {
	var last inspect.LagSample
	var lastErr error
	verdict := diagnose.LagVerdict{Reason: "the lag is not fully known"}
	progress := waitProgress{limit: o.limit}
	err := s.Wait(o.interval, o.waitTimeout, func(ctx context.Context) (bool, error) {
		sample, err := sampler.Sample(ctx)
		if err != nil && ctx.Err() != nil && answeredGroups(sample) < answeredGroups(last) {
			// --wait-timeout or Ctrl-C may have cut this sample short, so the one before is reported.
			return false, nil
		}
		err = resolver.Join(err, doubtOf(sample))
		last, lastErr, verdict = sample, err, sample.CaughtUp(o.limit)
		if verdict.Verdict == diagnose.Yes || app.OnlyDenied(err) || app.LoginRefused(err) {
			return true, nil
		}
		progress.show(s, sample, verdict, err)
		return false, nil
	})
	switch {
	case errors.Is(err, app.ErrWaitTimeout):
		gaveUp := app.Verdictf("gave up waiting after %v: %s", o.waitTimeout, verdict.Reason)
		return s.Print(o.report(s, last), resolver.Join(lastErr, gaveUp))
	case err != nil:
		return s.Print(o.report(s, last), resolver.Join(lastErr, err))
	case verdict.Verdict != diagnose.Yes:
		gaveUp := app.Verdictf("gave up waiting, as only other credentials or rights can show the whole lag")
		return s.Print(o.report(s, last), resolver.Join(lastErr, gaveUp))
	}
	return s.Print(o.report(s, last), nil)
}

// waitProgress shows on stderr how --wait is getting on.
type waitProgress struct {
	limit diagnose.LagLimit
	// most is the greatest distance to the limit so far, in offsets.
	most int64
	// noted is the code of the last error that was shown.
	noted string
}

func (w *waitProgress) show(s *app.Session, sample inspect.LagSample, verdict diagnose.LagVerdict, err error) {
	// An error is shown when it begins, or a mistyped group would be waited for in silence.
	if problems := render.ProblemsOf(err); len(problems) > 0 && problems[0].Code != w.noted {
		w.noted = problems[0].Code
		s.Notef("Still waiting: %s", render.Summarize(problems)[0])
	}
	var toGo int64
	for _, r := range sample.Reports {
		toGo += max(r.Lag-max(w.limit.MaxLag, 0), 0)
	}
	w.most = max(w.most, toGo)
	label := verdict.Reason
	if toGo > 0 && w.limit.MaxLag != diagnose.AnyLag {
		label = fmt.Sprintf("%d to go", toGo)
		if worst := sample.Reports[0]; len(worst.Findings) > 0 {
			label += fmt.Sprintf("; %s: %s", worst.Group.Group, worst.Findings[0].Cause)
		}
	}
	s.Progress(w.most-toGo, w.most, label)
}

func answeredGroups(sample inspect.LagSample) (count int) {
	for i := range sample.Reports {
		if answered(sample.Reports[i].Group) {
			count++
		}
	}
	return count
}
