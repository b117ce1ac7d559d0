package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func resetOffsetsCommand() *command {
	return &command{
		name: "reset-offsets", category: categoryGroups, operands: "GROUP", effect: destroys,
		summary: "Move the offsets of a group that has no members",
		details: "Give one target, and the partitions with --topic or --all-topics; a file or another group brings its own. " +
			"Nothing is written unless every partition is resolved. An offset outside the log is clamped to it, and a commit that moves loses its metadata.\n\n" +
			"The old offsets are first saved to a file under $XDG_STATE_HOME/kroute (by default ~/.local/state/kroute), " +
			"and the command that restores them is printed.",
		examples: []string{
			"kroute reset-offsets billing --all-topics --to-earliest --dry-run",
			"kroute reset-offsets billing --topic orders:0,1 --shift-by -100",
			"kroute reset-offsets billing --topic orders --to-datetime 2026-03-01T09:00:00",
			"kroute reset-offsets billing-v2 --from-group billing --create",
		},
		flags: []cli.Flag{
			topicScopeFlag(),
			boolFlag("all-topics", "every partition in which the group has an offset"),
			boolFlag("to-earliest", "to the start of the log"),
			boolFlag("to-latest", "to the end of the log"),
			boolFlag("to-current", "to the present offset, brought into the log's range; to the end where there is none"),
			stringFlag("to-offset", "to this `OFFSET`"),
			stringFlag("shift-by", "forward by `N` offsets, or back if negative"),
			stringFlag("to-datetime", "to the first record at or after this `TIME`, such as 2026-03-01T09:00:00; UTC unless it has a zone"),
			stringFlag("by-duration", "to the first record of the last `DURATION`, such as PT1H30M or 90m"),
			stringFlag("from-file", "to the offsets in a CSV `FILE` from export-offsets or Apache's tool; - is stdin"),
			stringFlag("from-group", "to the offsets of another `GROUP`"),
			stringFlag("undo", "back to exactly what an earlier command saved in this `FILE`"),
			boolFlag("create", "create the group if it does not exist"),
		},
		run: resetOffsets,
	}
}

func resetOffsets(_ context.Context, s *session) error {
	scope, err := s.topicScope()
	if err != nil {
		return err
	}
	target, err := s.resetTarget()
	if err != nil {
		return err
	}
	reset := admin.Reset{Group: s.args[0], Topics: scope, AllTopics: s.flags.Bool("all-topics"), To: target.to, Create: s.flags.Bool("create")}
	switch {
	case reset.AllTopics && len(scope) > 0:
		return usageErrorf("choose one of --topic and --all-topics")
	case !reset.AllTopics && len(scope) == 0 && !target.namesPartitions:
		return usageErrorf("say which partitions to reset, with --topic or --all-topics")
	}
	plan, err := s.admin.PlanReset(s.work(), reset)
	if plan != nil && target.undo != nil {
		if err := target.undo.fits(plan); err != nil {
			return usageErrorf("%s: %w", s.flags.String("undo"), err)
		}
	}
	if missing, ok := errors.AsType[*resolver.ItemError](err); ok && missing.Item.Name == reset.Group && errors.Is(missing, kerr.GroupIDNotFound) {
		err = fmt.Errorf("%w; if the name is right, add --create", err)
	}
	return s.changeOffsets(plan, err, target.instant, "Reset")
}

// changeOffsets shows a plan, asks, saves an undo file and applies the plan.
func (s *session) changeOffsets(plan *admin.ResetPlan, planErr error, instant time.Time, verb string) error {
	if plan == nil || planErr != nil && !s.dryRun() {
		return planErr
	}
	preview := offsetChangesReport(plan, plan.Changes, instant, false)
	preview.answered = 0 // a plan that would be refused is no partial success
	question := fmt.Sprintf("%s %s of %s?", verb, counted(len(plan.Changes), "offset"), plan.Group)
	return s.apply(preview, planErr, question, func(ctx context.Context) error {
		path, err := saveUndoFile(plan)
		if err != nil {
			return fmt.Errorf("nothing was written, because the old offsets could not be saved: %w", err)
		}
		s.notef("To undo: %s", s.suggest("reset-offsets", []string{"--undo", path}, plan.Group))
		applied, err := s.admin.ApplyReset(ctx, plan)
		if len(applied) == 0 && !errors.Is(err, resolver.ErrOutcomeUnknown) && !errors.Is(err, admin.ErrOverwritten) && os.Remove(path) == nil {
			s.notef("No offset was changed, so that undo file is gone again.")
		}
		return s.print(offsetChangesReport(plan, applied, instant, true), err)
	})
}

type offsetChange struct {
	Group     string     `json:"group"`
	Topic     string     `json:"topic"`
	Partition int32      `json:"partition"`
	Old       *int64     `json:"old"`
	New       *int64     `json:"new"`
	Requested *int64     `json:"requested"`
	Clamped   bool       `json:"clamped"`
	Time      *time.Time `json:"time,omitempty"`
	Note      *string    `json:"note"`
	Applied   bool       `json:"applied"`
}

func offsetChangesReport(plan *admin.ResetPlan, changes []admin.OffsetChange, instant time.Time, applied bool) report {
	results := mapEach(changes, func(c *admin.OffsetChange) offsetChange {
		r := offsetChange{
			Group: plan.Group, Topic: c.New.Topic, Partition: c.New.Partition, Old: known(c.Old.At), New: known(c.New.At),
			Requested: known(c.New.At), Clamped: c.Clamped, Note: nonEmpty(changeNote(c)), Applied: applied,
		}
		if c.Clamped {
			r.Requested = &c.Requested
		}
		if !instant.IsZero() {
			r.Time = &instant
		}
		return r
	})
	return newReport(results, func(p *page) {
		if len(changes) == 0 {
			return
		}
		if plan.Creates && !applied {
			p.linef(toneWarn, "The group %s does not exist, and will be created.", plan.Group)
		}
		if !instant.IsZero() {
			p.linef(tonePlain, "To the first record at or after %s.", instant.Format("2006-01-02T15:04:05.000Z07:00"))
		}
		p.table("GROUP", "TOPIC", "PARTITION", "OLD", "NEW", "NOTE")
		for _, c := range changes {
			p.row(text(plan.Group), text(c.New.Topic), number(c.New.Partition), count(c.Old.At), count(c.New.At), text(changeNote(&c)).in(toneWarn))
		}
	})
}

func changeNote(c *admin.OffsetChange) string {
	switch {
	case c.Clamped:
		return fmt.Sprintf("clamped from %d", c.Requested)
	case c.NoMatch:
		return "no later record, so the end"
	case c.Old.At == c.New.At:
		return "unchanged"
	}
	return ""
}

func resetTargetFlags() []string {
	return []string{"to-earliest", "to-latest", "to-current", "to-offset", "shift-by", "to-datetime", "by-duration", "from-file", "from-group", "undo"}
}

// A resetTarget is what the one target flag asks for.
type resetTarget struct {
	to              admin.ResetTarget
	namesPartitions bool      // it needs no --topic
	instant         time.Time // of a reset by time
	undo            *undoFile
}

func (s *session) resetTarget() (resetTarget, error) {
	given := slices.DeleteFunc(resetTargetFlags(), func(name string) bool { return !s.flags.IsSet(name) || s.flags.Value(name) == false })
	if len(given) != 1 {
		return resetTarget{}, usageErrorf("give exactly one of --%s", strings.Join(resetTargetFlags(), ", --"))
	}
	flag := given[0]
	value := s.flags.String(flag)
	switch flag {
	case "from-file":
		offsets, err := s.readOffsetsFile(value, s.args[0])
		return resetTarget{to: admin.ToOffsets(offsets), namesPartitions: true}, err
	case "undo":
		offsets, file, err := s.readUndoFile(value, s.args[0])
		return resetTarget{to: admin.Restore(offsets), namesPartitions: true, undo: file}, err
	}
	target, err := parseResetTarget(flag, value, time.Now())
	if err != nil {
		return resetTarget{}, usageErrorf("--%s %q: %w", flag, value, err)
	}
	return target, nil
}
