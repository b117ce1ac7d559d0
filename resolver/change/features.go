package change

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

// FeatureChange is the level of one feature. Level 0 is off.
type FeatureChange struct {
	Entry
	Feature  string
	Old, New int16
}

// Summary implements [Change].
func (c *FeatureChange) Summary() Summary {
	return Summary{What: "feature " + c.Feature, Old: c.levelText(c.Old), New: c.levelText(c.New)}
}

func (c *FeatureChange) levelText(level int16) string {
	return cmp.Or(admin.ReleaseName(c.Feature, level), strconv.Itoa(int(level)))
}

// Downgrade says whether a feature's level may be lowered.
type Downgrade int8

// The kinds of downgrade.
const (
	NoDowngrade     Downgrade = iota
	SafeDowngrade             // only where no metadata is lost
	UnsafeDowngrade           // even if metadata is lost
)

// ErrDowngrade refuses a lower level under [NoDowngrade].
var ErrDowngrade = resolver.Invalidf("a downgrade")

// Features plans to set feature levels. Nothing is written unless all of it can be.
func Features(
	ctx context.Context, client *admin.Client, levels map[string]int16, downgrade Downgrade,
) (*Plan[*FeatureChange], error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	now, err := readFeatureLevels(ctx, client)
	if err != nil {
		return nil, err
	}
	var changes []*FeatureChange
	for _, name := range slices.Sorted(maps.Keys(levels)) {
		old, exists := now[name]
		item := resolver.NamedItem(resolver.KindFeature, name)
		c := &FeatureChange{Entry: planned(item), Feature: name, Old: old, New: levels[name]}
		from, to := c.levelText(c.Old), c.levelText(c.New)
		switch {
		case !exists:
			c.fail(resolver.Refusef(kerr.InvalidUpdateVersion, "the cluster has no such feature%s",
				human.DidYouMean(name, slices.Sorted(maps.Keys(now)))))
		case c.New < 0:
			c.fail(resolver.Invalidf("a level cannot be negative; 0 turns a feature off"))
		case c.New == c.Old:
			c.Status = Unchanged
		case c.New > c.Old:
			c.riskf(Irreversible, "%s → %s; Kafka may refuse to go back, and older brokers can no longer join",
				from, to)
		case downgrade == NoDowngrade:
			c.fail(fmt.Errorf("it is at %s, so %s is %w", from, to, ErrDowngrade))
		case downgrade == UnsafeDowngrade:
			c.riskf(Irreversible, "%s → %s; metadata that the lower level cannot hold is lost", from, to)
		case c.New == 0:
			c.riskf(LocksOut, "it is turned off, so clients that rely on it could be refused")
		}
		changes = append(changes, c)
	}
	return newPlan(ctx, client, featureOperation(client, downgrade), changes)
}

func readFeatureLevels(ctx context.Context, client *admin.Client) (map[string]int16, error) {
	features, err := client.DescribeFeatures(ctx)
	levels := make(map[string]int16, len(features))
	for _, f := range features {
		levels[f.Name] = f.Level
	}
	return levels, err
}

func featureOperation(client *admin.Client, downgrade Downgrade) operation[*FeatureChange] {
	update := func(ctx context.Context, changes []*FeatureChange, validateOnly bool) error {
		updates := make([]kadm.FeatureUpdate, len(changes))
		for i, c := range changes {
			updates[i] = kadm.FeatureUpdate{Feature: c.Feature, MaxVersionLevel: c.New}
			switch {
			case c.New > c.Old:
				updates[i].UpgradeType = admin.FeatureUpgrade
			case downgrade == UnsafeDowngrade:
				updates[i].UpgradeType = admin.FeatureUnsafeDowngrade
			default:
				updates[i].UpgradeType = admin.FeatureSafeDowngrade
			}
		}
		_, err := client.UpdateFeatures(ctx, validateOnly, updates...)
		return err
	}
	return operation[*FeatureChange]{
		allOrNothing: true,
		noUndo:       "only the controller can tell whether a feature may go back to its old level",
		validate:     func(ctx context.Context, changes []*FeatureChange) error { return update(ctx, changes, true) },
		write:        func(ctx context.Context, changes []*FeatureChange) error { return update(ctx, changes, false) },
		lookAgain: func(ctx context.Context, changes []*FeatureChange) error {
			now, err := readFeatureLevels(ctx, client)
			if err != nil {
				return err
			}
			for _, c := range changes {
				if level := now[c.Feature]; level != c.Old {
					c.stalef("it is now at %s", c.levelText(level))
				}
			}
			return nil
		},
	}
}
