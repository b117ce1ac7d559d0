package cluster

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/formats"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

const (
	reassignName    = "reassign-partitions"
	dirThrottleFlag = "replica-alter-log-dirs-throttle"
)

type reassignOptions struct {
	waitOptions
	path                              string
	execute, verify, cancel           bool
	preserveThrottles, clearThrottles bool

	want change.Reassignment
}

func reassignCommand() *app.Command {
	o := new(reassignOptions)
	return &app.Command{
		Name: reassignName, Category: app.Cluster, Operands: "[FILE]", Asks: true,
		Summary: "Move partitions between brokers, as a plan says",
		Details: `The plan is the JSON file of kafka-reassign-partitions, which plan-balance also writes; - is stdin.
			Nothing moves unless all of it can. The plan that rolls it back is printed, and saved in the state
			directory first. Running the same command again carries on, from any machine, and can change the rate.

			--wait, --verify and --cancel remove the throttle of the partitions that have come to rest, from any
			machine too. A rate stays while any move needs it. Standing rates come back on the machine that began
			the move. Whatever is still set afterwards is named. --clear-throttles removes that too,
			whoever set it, and can be undone.`,
		Examples: []string{
			"kroute reassign-partitions plan.json --throttle 50000000 --wait",
			"kroute reassign-partitions plan.json --throttle 50000000 --max-moves 20",
			"kroute reassign-partitions plan.json --verify",
			"kroute reassign-partitions plan.json --cancel",
			"kroute reassign-partitions --clear-throttles",
		},
		Flags: o.flags(),
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *reassignOptions) flags() []cli.Flag {
	return []cli.Flag{
		app.String(&o.path, "reassignment-json-file", "the plan's `FILE`; the same as the operand"),
		app.Bool(&o.execute, "execute", "start the moves, which is the default"),
		app.Bool(&o.verify, "verify", "move nothing: exit 0 if the plan is complete, and then remove the throttle"),
		app.Bool(&o.cancel, "cancel", "cancel the plan's moves that are in progress"),
		app.Bool(&o.want.Additional, "additional", "start even though other reassignments are in progress"),
		rateFlag(&o.want.Throttle, "throttle",
			"limit each broker's traffic for the moves to `BYTES` a second, such as 50MB"),
		rateFlag(&o.want.DirThrottle, dirThrottleFlag, "limit copying between a broker's log dirs to `BYTES` a second"),
		app.Int(&o.want.MaxMoves, "max-moves", 1, math.MaxInt32,
			"move at most `N` partitions at a time, and wait until all have moved"),
		app.Bool(&o.preserveThrottles, "preserve-throttles", "leave the throttle in place"),
		app.Bool(&o.clearThrottles, "clear-throttles", "with no plan: remove every throttle that no move needs"),
		app.Bool(&o.wait, "wait", "wait until the data is copied, with a progress bar"),
		app.WaitTimeout(&o.waitTimeout),
	}
}

func rateFlag(to *int64, name, usage string) cli.Flag {
	return app.Parsed(name, usage, func(value string) (err error) {
		if *to, err = human.ParseRate(value); err != nil {
			return app.Usagef("--%s %q: %w", name, value, err)
		}
		if *to < 1 {
			return app.Usagef("--%s needs 1 or more bytes a second, not %q", name, value)
		}
		return nil
	})
}

func (o *reassignOptions) parse(in app.Input) error {
	paths := slices.Clone(in.Operands)
	if o.path != "" {
		paths = append(paths, o.path)
	}
	starts := o.execute || o.want.Additional || o.throttled() || o.want.MaxMoves > 0
	switch {
	case o.clearThrottles && (len(paths) > 0 || starts || o.verify || o.cancel || o.wait || o.preserveThrottles):
		return app.Usagef("--clear-throttles takes no plan and no other flag; --verify removes one plan's throttle")
	case o.clearThrottles:
		return nil
	case len(paths) != 1:
		return app.Usagef("name one plan, as an operand or with --reassignment-json-file")
	case app.CountTrue(starts, o.verify, o.cancel) > 1:
		return app.Usagef("--verify and --cancel go neither with each other nor with --execute, --additional, " +
			"--max-moves or a throttle")
	}
	o.path = paths[0]
	o.wait = o.wait || o.want.MaxMoves > 0 // Only a running command starts the later batches.

	entries, err := app.ParseFile(in, o.path, formats.ParseReassignments)
	if err == nil && len(entries) == 0 {
		in.Notef("The plan is empty, so there is nothing to do.")
	}
	for _, e := range entries {
		o.want.Targets.Assign(e.Topic, e.Partition, e.Replicas)
		for i, dir := range e.LogDirs {
			if dir != formats.AnyDir {
				move := admin.DirMove{Broker: e.Replicas[i], Topic: e.Topic, Partition: e.Partition, To: dir}
				o.want.Dirs = append(o.want.Dirs, move)
			}
		}
	}
	return err
}

func (o *reassignOptions) throttled() bool { return o.want.Throttle > 0 || o.want.DirThrottle > 0 }

func (o *reassignOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	switch {
	case o.clearThrottles:
		return planClear(ctx, s)
	case o.verify:
		return o.planVerify(ctx, s)
	case o.cancel:
		return o.planCancel(ctx, s)
	}
	moves, err := change.Reassign(ctx, s.Client, o.want)
	if moves == nil {
		return nil, app.Hint(err, change.ErrOtherMoves, "wait for them, or add --additional")
	}
	noteReplaced(s, moves.Changes)
	noteHoldups(s, moves.Changes)
	pending := moves.Count(change.Planned)
	cost := costOf(moves)
	return &app.Write{
		Plan: withRollback{moves, s, o.want}, Ask: true, Action: "Reassign " + human.Count(pending, "partition"),
		Report: func() render.Report {
			report := movesReport(moves.Changes, "moving")
			if pending > 0 {
				report = cost.addTo(report, moves)
			}
			return report
		},
		Then: func(ctx context.Context) error {
			if !o.wait && moves.FreeOfThrottles(ctx) {
				return nil
			}
			if pending > 0 && o.throttled() {
				noteThrottle(s, moves)
			}
			var waitErr error
			if o.wait {
				waitErr = o.follow(s, moves)
			}
			if queued := moves.CountStage(change.Queued); queued > 0 {
				s.Notef("Not started: %s. Run the same command again to carry on.", human.Count(queued, "partition"))
			}
			return resolver.Join(waitErr, o.release(s, moves))
		},
	}, err
}

func (o *reassignOptions) planCancel(ctx context.Context, s *app.Session) (*app.Write, error) {
	moves, err := change.CancelReassignment(ctx, s.Client, o.want)
	if moves == nil {
		return nil, err
	}
	return &app.Write{
		Plan: moves, Ask: true,
		Action: "Cancel the reassignment of " + human.Count(moves.Count(change.Planned), "partition"),
		Report: func() render.Report { return movesReport(moves.Changes, "cancelled") },
		Then:   func(context.Context) error { return o.release(s, moves) },
	}, err
}

// planVerify is a check. Its only write is to take the throttle back, for which it does not ask.
func (o *reassignOptions) planVerify(ctx context.Context, s *app.Session) (*app.Write, error) {
	moves, err := change.VerifyReassignment(ctx, s.Client, o.want)
	if moves == nil {
		return nil, err
	}
	if o.wait && err == nil && moves.CountStage(change.Moving) > 0 {
		err = o.follow(s, moves)
	}
	if moves.CountStage(change.Moving)+moves.CountStage(change.Differs) > 0 {
		err = resolver.Join(err, app.Verdictf("the reassignment is not complete: %d of %s moved",
			moves.CountStage(change.Moved), human.Count(len(moves.Changes), "partition")))
	}
	return &app.Write{
		Report: func() render.Report { return movesReport(moves.Changes, "") },
		Then:   func(context.Context) error { return o.release(s, moves) },
	}, err
}

type waitOptions struct {
	wait        bool
	waitTimeout time.Duration
}

// follow shows the progress of the moves until they have ended.
func (o *waitOptions) follow(s *app.Session, moves *change.Moves) error {
	const interval = 500 * time.Millisecond
	var trouble, told string
	return s.Wait(interval, o.waitTimeout, func(ctx context.Context) (bool, error) {
		// Trouble is told late, since the end of the wait cuts a poll short through no fault of a broker's.
		if trouble != told {
			s.Notef("Still waiting, after a poll failed: %s", trouble)
			told = trouble
		}
		progress, err := moves.Poll(ctx)
		if progress.Trouble != nil {
			trouble = progress.Trouble.Error()
			return false, err
		}
		label := human.Count(progress.Moves, "move") + " left, " + human.Size(progress.Remaining) + " to copy"
		s.Progress(progress.Total-progress.Remaining, progress.Total, label)
		return progress.Ended, err
	})
}
