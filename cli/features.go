package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

type featureLevel struct {
	Feature string `json:"feature"`
	Level   int16  `json:"level"`
	Min     int16  `json:"min"`
	Max     int16  `json:"max"`
}

func runDescribeFeatures(ctx context.Context, s *session) error {
	features, err := s.admin.DescribeFeatures(ctx)
	var levels []featureLevel
	for _, f := range features {
		levels = append(levels, featureLevel{f.Name, f.Level, f.Min, f.Max})
	}
	return s.print(tableReport(levels, []string{"FEATURE", "LEVEL", "MIN", "MAX"}, func(f featureLevel) []cell {
		return []cell{text(f.Feature), number(f.Level), number(f.Min), number(f.Max)}
	}), err)
}

func updateFeaturesCommand() *command {
	return &command{
		name: "update-features", category: categoryCluster, effect: destroys,
		summary: "Change feature levels, such as metadata.version",
		details: "Levels are the numbers that describe-cluster --features shows, and 0 turns a feature off. " +
			"Most upgrades of metadata.version cannot be undone.",
		examples: []string{"kroute update-features --feature group.version=1 --dry-run"},
		flags: []cli.Flag{
			listFlag("feature", "a feature and its new level, as `NAME=LEVEL`"),
			boolFlag("downgrade", "allow lower levels, where no metadata is lost"),
			boolFlag("unsafe", "with --downgrade, allow metadata to be lost"),
		},
		run: runUpdateFeatures,
	}
}

type featureChange struct {
	Feature string     `json:"feature"`
	Old     int16      `json:"old"`
	New     int16      `json:"new"`
	Status  itemStatus `json:"status"`
}

func runUpdateFeatures(ctx context.Context, s *session) error {
	changes, updates, err := s.planFeatures(ctx)
	if err != nil {
		return err
	}
	show := func(results kadm.UpdatedFeatures, done itemStatus) report {
		for i, c := range changes {
			if r, sent := results[c.Feature]; sent {
				changes[i].Status = statusAfter(r.Err, done)
			}
		}
		return statusReport(changes, []string{"FEATURE", "OLD", "NEW"}, func(c featureChange) (itemStatus, []cell) {
			return c.Status, []cell{text(c.Feature), number(c.Old), number(c.New)}
		})
	}
	var validated kadm.UpdatedFeatures
	if s.validates() {
		validated, err = s.admin.UpdateFeatures(ctx, true, updates...)
	}
	return s.apply(show(validated, itemPlanned), err, questionAbout(len(updates), "Change %s for the whole cluster?", "feature"), func(ctx context.Context) error {
		updated, err := s.admin.UpdateFeatures(ctx, false, updates...)
		return s.print(show(updated, "updated"), err)
	})
}

func (s *session) wantedFeatures() (map[string]int16, error) {
	pairs, err := s.keyValues("feature")
	switch {
	case err != nil:
		return nil, err
	case len(pairs) == 0:
		return nil, usageErrorf("missing --feature NAME=LEVEL")
	case s.flags.Bool("unsafe") && !s.flags.Bool("downgrade"):
		return nil, usageErrorf("--unsafe needs --downgrade")
	}
	levels := make(map[string]int16)
	for name, value := range pairs {
		level, err := strconv.ParseUint(value, 10, 15)
		if err != nil {
			return nil, usageErrorf("the level of %s must be a number, as describe-cluster --features shows, not %q", name, value)
		}
		levels[name] = int16(level)
	}
	return levels, nil
}

func (s *session) planFeatures(ctx context.Context) (changes []featureChange, updates []kadm.FeatureUpdate, err error) {
	levels, err := s.wantedFeatures()
	if err != nil {
		return nil, nil, err
	}
	features, err := s.admin.DescribeFeatures(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(levels)) {
		at := slices.IndexFunc(features, func(f admin.Feature) bool { return f.Name == name })
		if at < 0 {
			err = errors.Join(err, partitionError(name, resolver.NoPartition, refusalf(kerr.InvalidUpdateVersion, "the cluster has no such feature; see describe-cluster --features")))
			continue
		}
		change := featureChange{Feature: name, Old: features[at].Level, New: levels[name], Status: itemUnchanged}
		update := kadm.FeatureUpdate{Feature: name, MaxVersionLevel: change.New, UpgradeType: admin.FeatureUpgrade}
		switch lower := change.New < change.Old; {
		case lower && !s.flags.Bool("downgrade"):
			return nil, nil, usageErrorf("%s is at level %d, so %d needs --downgrade", name, change.Old, change.New)
		case lower && s.flags.Bool("unsafe"):
			update.UpgradeType = admin.FeatureUnsafeDowngrade
		case lower:
			update.UpgradeType = admin.FeatureSafeDowngrade
		}
		if change.New != change.Old {
			change.Status, updates = itemPlanned, append(updates, update)
		}
		changes = append(changes, change)
	}
	if err != nil {
		return nil, nil, s.nothingChanged(err)
	}
	return changes, updates, nil
}
