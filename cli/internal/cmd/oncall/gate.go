package oncall

import (
	"context"
	"errors"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"
)

// waitOptions are the flags of a check that can be repeated until it says yes.
type waitOptions struct {
	wait                  bool
	waitTimeout, interval time.Duration
}

func (o *waitOptions) flags(until string) []cli.Flag {
	o.interval = 2 * time.Second
	return []cli.Flag{
		app.Bool(&o.wait, "wait", "check again and again until "+until),
		app.WaitTimeout(&o.waitTimeout),
		app.Duration(&o.interval, "interval", "with --wait, check this `DURATION` apart"),
	}
}

func (o *waitOptions) check(in app.Input) error {
	for _, flag := range []string{"wait-timeout", "interval"} {
		if in.Given(flag) && !o.wait {
			return app.Usagef("--%s needs --wait", flag)
		}
	}
	return nil
}

// A gate is a check with a report of type R. The report is nil if nothing could be read.
type gate[R any] struct {
	look func(context.Context) (report *R, gaps error)
	// judge gives a report's verdict, and says in a few words why that is not yet yes.
	judge func(report *R, gaps error) (verdict diagnose.Verdict, awaited string)
	print func(s *app.Session, report *R, gaps error) error
}

// runGate checks once, or with --wait until the verdict is yes. It prints only the last report, and goes
// on while no broker answers, as in a restart.
func runGate[R any](ctx context.Context, s *app.Session, o waitOptions, g gate[R]) error {
	if !o.wait {
		report, gaps := g.look(ctx)
		return g.print(s, report, gaps)
	}
	var report *R
	var gaps error
	var said string
	err := s.Wait(o.interval, o.waitTimeout, func(ctx context.Context) (bool, error) {
		next, nextGaps := g.look(ctx)
		done, awaited := g.settled(next, nextGaps)
		if ctx.Err() != nil && !done && said != "" {
			return false, nil // The last whole report says more than one that was cut short.
		}
		report, gaps = next, nextGaps
		if !done && awaited != said {
			s.Notef("Waiting: %s", awaited)
			said = awaited
		}
		return done, nil
	})
	if errors.Is(err, app.ErrWaitTimeout) {
		err = app.Verdictf("%v", err)
	}
	return resolver.Join(err, g.print(s, report, gaps))
}

// settled says that the verdict is yes, or that only the user's arguments, credentials or rights stand in the way.
func (g gate[R]) settled(report *R, gaps error) (done bool, awaited string) {
	if report == nil {
		// While facts are missing, an unknown node may yet prove to be a controller.
		missing := resolver.Ignore(gaps, diagnose.ErrNoSuchBroker)
		noSuchNode := errors.Is(gaps, diagnose.ErrNoSuchBroker) && (missing == nil || app.OnlyDenied(missing))
		return noSuchNode || app.IsUsage(gaps) || app.LoginRefused(gaps), gaps.Error()
	}
	verdict, awaited := g.judge(report, gaps)
	return verdict == diagnose.Yes || verdict == diagnose.CannotTell && app.OnlyDenied(gaps), awaited
}
