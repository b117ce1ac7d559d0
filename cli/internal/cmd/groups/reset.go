package groups

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/formats"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

type resetOptions struct {
	reset  admin.Reset
	topics []string

	// Exactly one of these is given.
	earliest, latest, current         bool
	offset, shift, datetime, duration string
	file, group, undoFile             string

	instant time.Time // of a reset by time
	undo    *change.Undo
}

func topicsFlag(topics *[]string) cli.Flag {
	return app.List(topics, "topic", "a topic, or some of its partitions, as `TOPIC[:0,1,2]`")
}

func resetOffsetsCommand() *app.Command {
	o := new(resetOptions)
	return &app.Command{
		Name: "reset-offsets", Category: app.Groups, Operands: "GROUP", Asks: true,
		Summary: "Move the offsets of a group that has no members",
		Details: `Give one target, and the partitions with --topic or --all-topics; a file or another group brings its
			own. Nothing is written unless every partition is resolved. An offset outside the log is clamped to it,
			and a commit that moves loses its metadata.`,
		Examples: []string{
			"kroute reset-offsets billing --all-topics --to-earliest --dry-run",
			"kroute reset-offsets billing --topic orders:0,1 --shift-by -100",
			"kroute reset-offsets billing --topic orders --to-datetime 2026-03-01T09:00:00",
			"kroute reset-offsets billing-v2 --from-group billing --create",
		},
		Flags: slices.Concat([]cli.Flag{
			topicsFlag(&o.topics),
			app.Bool(&o.reset.AllTopics, "all-topics", "every partition in which the group has an offset"),
		}, o.targetFlags(), []cli.Flag{
			app.Bool(&o.reset.Create, "create", "create the group if it does not exist"),
		}),
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *resetOptions) targetFlags() []cli.Flag {
	return []cli.Flag{
		app.Bool(&o.earliest, "to-earliest", "to the start of the log"),
		app.Bool(&o.latest, "to-latest", "to the end of the log"),
		app.Bool(&o.current, "to-current",
			"to the present offset, brought into the log's range; to the end where there is none"),
		app.String(&o.offset, "to-offset", "to this `OFFSET`"),
		app.String(&o.shift, "shift-by", "forward by `N` offsets, or back if negative"),
		app.String(&o.datetime, "to-datetime",
			"to the first record at or after this `TIME`, such as 2026-03-01T09:00:00; UTC unless it has a zone"),
		app.String(&o.duration, "by-duration", "to the first record of the last `DURATION`, such as PT1H, 90m or 2d"),
		app.String(&o.file, "from-file",
			"to the offsets in a CSV `FILE` from export-offsets or Apache's tool; - is stdin"),
		app.String(&o.group, "from-group", "to the offsets of another `GROUP`"),
		app.String(&o.undoFile, "undo",
			"back to exactly what an earlier command saved in this `FILE`, whatever was committed since"),
	}
}

func (o *resetOptions) parse(in app.Input) (err error) {
	o.reset.Group = in.Operands[0]
	if o.reset.Topics, err = app.ParseTopics(o.topics); err != nil {
		return err
	}
	namingPartitions := app.CountTrue(o.file != "", o.group != "", o.undoFile != "")
	others := app.CountTrue(o.earliest, o.latest, o.current, o.offset != "", o.shift != "", o.datetime != "",
		o.duration != "")
	switch {
	case namingPartitions+others != 1:
		var names []string
		for _, flag := range o.targetFlags() {
			names = append(names, "--"+flag.Names()[0])
		}
		return app.Usagef("give exactly one of %s", strings.Join(names, ", "))
	case o.reset.AllTopics && len(o.topics) > 0:
		return app.Usagef("choose one of --topic and --all-topics")
	case !o.reset.AllTopics && len(o.topics) == 0 && namingPartitions == 0:
		return app.Usagef("say which partitions to reset, with --topic or --all-topics")
	case o.file != "":
		return o.readOffsets(in)
	case o.undoFile != "":
		o.undo, err = in.ReadUndo(o.undoFile)
	default:
		o.reset.To, err = o.target(time.Now())
	}
	return err
}

func (o *resetOptions) readOffsets(in app.Input) error {
	file, err := app.ParseFile(in, o.file, func(data []byte) (formats.OffsetsFile, error) {
		return formats.ParseOffsets(data, o.reset.Group)
	})
	if file.Skipped > 0 {
		in.Notef("Skipped %s of other groups, such as %q on line %d.",
			human.Count(file.Skipped, "row"), file.FirstSkippedGroup, file.FirstSkippedLine)
	}
	o.reset.To = admin.ToOffsets(file.Offsets)
	return err
}

// target reads a flag that names no file. Numbers are always decimal, so that an
// offset with a leading zero does not turn octal.
func (o *resetOptions) target(now time.Time) (none admin.ResetTarget, err error) {
	switch {
	case o.earliest:
		return admin.ToEarliest(), nil
	case o.latest:
		return admin.ToLatest(), nil
	case o.current:
		return admin.ToCurrent(), nil
	case o.group != "":
		return admin.ToGroup(o.group), nil
	case o.offset != "":
		offset, err := strconv.ParseInt(o.offset, 10, 64)
		if err != nil || offset < 0 {
			return none, app.Usagef("--to-offset %q: an offset is a whole number from 0; "+
				"see also --to-earliest, --to-latest and --shift-by", o.offset)
		}
		return admin.ToOffset(offset), nil
	case o.shift != "":
		shift, err := strconv.ParseInt(o.shift, 10, 64)
		if err != nil {
			return none, app.Usagef("--shift-by %q: not a whole number", o.shift)
		}
		return admin.ShiftBy(shift), nil
	case o.duration != "":
		back, err := app.ParseLookBack(o.duration)
		return o.timeTarget(now.Add(-back), "--by-duration", o.duration, err)
	}
	instant, err := app.ParseTime(o.datetime)
	return o.timeTarget(instant, "--to-datetime", o.datetime, err)
}

func (o *resetOptions) timeTarget(instant time.Time, flag, value string, err error) (admin.ResetTarget, error) {
	if err == nil && instant.UnixMilli() < 0 {
		err = errors.New("that is before 1970; use --to-earliest")
	}
	if err != nil {
		return admin.ResetTarget{}, app.Usagef("%s %q: %w", flag, value, err)
	}
	o.instant = instant.UTC().Truncate(time.Millisecond)
	return admin.ToTime(o.instant), nil
}

func (o *resetOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	planOffsets := change.Offsets
	if o.undo != nil {
		planOffsets = o.undo.PlanGroup
	}
	plan, err := planOffsets(ctx, s.Client, o.reset)
	if missing, ok := errors.AsType[*resolver.ItemError](err); ok && missing.Item == resolver.GroupItem(o.reset.Group) {
		err = app.Hint(err, kerr.GroupIDNotFound, "if the name is right, add --create")
	}
	return offsetsWrite(s, plan, "Reset", o.instant), err
}

type deleteOffsetsOptions struct {
	reset  admin.Reset
	topics []string
}

func deleteOffsetsCommand() *app.Command {
	o := new(deleteOffsetsOptions)
	return &app.Command{
		Name: "delete-offsets", Category: app.Groups, Operands: "GROUP", Asks: true,
		Summary: "Delete a group's offsets in topics that it no longer reads",
		Details: `The group may have members, as long as none subscribes to those topics. A share group must have
			none, and loses whole topics.`,
		Examples: []string{
			"kroute delete-offsets billing --topic refunds --dry-run",
			"kroute delete-offsets billing --topic orders:4,5",
		},
		Flags: []cli.Flag{topicsFlag(&o.topics)},
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *deleteOffsetsOptions) parse(in app.Input) (err error) {
	if len(o.topics) == 0 {
		return app.Usagef("say which offsets to delete, with --topic")
	}
	o.reset = admin.Reset{Group: in.Operands[0], To: admin.ToNone()}
	o.reset.Topics, err = app.ParseTopics(o.topics)
	return err
}

func (o *deleteOffsetsOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	plan, err := change.Offsets(ctx, s.Client, o.reset)
	return offsetsWrite(s, plan, "Delete", time.Time{}), err
}
