package cluster

import (
	"context"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

type featureRow struct {
	Feature string  `json:"feature"`
	Level   int16   `json:"level"`
	Min     int16   `json:"min"`
	Max     int16   `json:"max"`
	Release *string `json:"release"`
}

func describeFeatures(ctx context.Context, s *app.Session) error {
	features, err := s.Client.DescribeFeatures(ctx)
	rows := render.MapEach(features, func(f *admin.Feature) featureRow {
		return featureRow{f.Name, f.Level, f.Min, f.Max, render.NonEmpty(admin.ReleaseName(f.Name, f.Level))}
	})
	headers := []string{"FEATURE", "LEVEL", "MIN", "MAX"}
	return s.Print(render.TableReport(rows, headers, func(r featureRow) []render.Cell {
		return []render.Cell{
			render.Text(r.Feature), levelCell(r.Feature, r.Level),
			levelCell(r.Feature, r.Min), levelCell(r.Feature, r.Max),
		}
	}), err)
}

// levelCell shows "4.4-IV2 (33)" in a table, and the bare number in TSV.
func levelCell(feature string, level int16) render.Cell {
	if release := admin.ReleaseName(feature, level); release != "" {
		return render.Number(level).Shown(fmt.Sprintf("%s (%d)", release, level))
	}
	return render.Number(level)
}

type updateFeaturesOptions struct {
	typed             map[string]string
	downgrade, unsafe bool

	levels map[string]int16
}

func updateFeaturesCommand() *app.Command {
	o := new(updateFeaturesOptions)
	return &app.Command{
		Name: "update-features", Category: app.Cluster, Asks: true,
		Summary: "Change feature levels, such as metadata.version",
		Details: `Levels are the numbers that describe-cluster --features shows, and 0 turns a feature off.
			metadata.version also takes a release, such as 4.4-IV2, or 4.4 for its last level. Most of its upgrades
			cannot be undone.`,
		Examples: []string{
			"kroute update-features --feature metadata.version=4.4-IV2 --dry-run",
			"kroute update-features --feature group.version=1",
		},
		Flags: []cli.Flag{
			app.KeyValues(&o.typed, "feature", "a feature and its new level, as `NAME=LEVEL`"),
			app.Bool(&o.downgrade, "downgrade", "allow lower levels, where no metadata is lost"),
			app.Bool(&o.unsafe, "unsafe", "with --downgrade, allow metadata to be lost"),
		},
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *updateFeaturesOptions) parse(app.Input) error {
	switch {
	case len(o.typed) == 0:
		return app.Usagef("missing --feature NAME=LEVEL")
	case o.unsafe && !o.downgrade:
		return app.Usagef("--unsafe needs --downgrade")
	}
	o.levels = map[string]int16{}
	for name, value := range o.typed {
		level, isRelease := admin.ReleaseLevel(name, value)
		if !isRelease {
			number, err := strconv.ParseUint(value, 10, 15)
			if err != nil {
				return app.Usagef("the level of %s must be as describe-cluster --features shows it, not %q",
					name, value)
			}
			level = int16(number)
		}
		o.levels[name] = level
	}
	return nil
}

type featureChangeRow struct {
	Feature string `json:"feature"`
	Old     int16  `json:"old"`
	New     int16  `json:"new"`
	render.Outcome
}

func (o *updateFeaturesOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	downgrade := change.NoDowngrade
	if o.unsafe {
		downgrade = change.UnsafeDowngrade
	} else if o.downgrade {
		downgrade = change.SafeDowngrade
	}
	plan, err := change.Features(ctx, s.Client, o.levels, downgrade)
	if plan == nil {
		return nil, app.Hint(err, change.ErrDowngrade, "that needs --downgrade")
	}
	return &app.Write{
		Plan: plan, Ask: true, Action: "Change " + human.Count(plan.Count(change.Planned), "feature"),
		Report: func() render.Report { return featureChangesReport(plan.Changes) },
	}, err
}

func featureChangesReport(changes []*change.FeatureChange) render.Report {
	var rows []featureChangeRow
	for _, c := range changes {
		rows = append(rows, featureChangeRow{c.Feature, c.Old, c.New, render.OutcomeOf(c, "updated")})
	}
	return render.StatusReport(rows, []string{"FEATURE", "OLD", "NEW"}, func(r featureChangeRow) []render.Cell {
		return []render.Cell{render.Text(r.Feature), levelCell(r.Feature, r.Old), levelCell(r.Feature, r.New)}
	})
}
