package controller

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// FeatureUpdate asks for a feature's finalized level. Level 0 turns it off.
type FeatureUpdate struct {
	Name      string
	Level     int16
	Downgrade bool
}

// Format sets the levels of all features in a new cluster, where any supported level will do.
func (c *Controller) Format(levels map[string]int16) (err error) {
	var updates []FeatureUpdate
	for _, name := range slices.Sorted(maps.Keys(levels)) {
		updates = append(updates, FeatureUpdate{Name: name, Level: levels[name]})
	}
	c.Commit(func(e *Edit) {
		e.next.Features = map[string]int16{}
		if err = e.UpdateFeatures(updates); err == nil {
			e.changed = true
		}
	})
	return err
}

// UpdateFeatures applies all of the updates or none.
func (e *Edit) UpdateFeatures(updates []FeatureUpdate) error {
	features := maps.Clone(e.next.Features)
	for _, u := range updates {
		if problem := featureProblem(u, features[u.Name]); problem != "" {
			return metadata.Refuse(kerr.InvalidUpdateVersion, "feature %q cannot go to level %d: %s",
				u.Name, u.Level, problem)
		}
		if features[u.Name] = u.Level; u.Level == 0 {
			delete(features, u.Name)
		}
	}
	if features[metadata.ELRVersion] > 0 && features[metadata.MetadataVersion] < metadata.MetadataForELR {
		return metadata.Refuse(kerr.InvalidUpdateVersion, "%s needs %s %d or later",
			metadata.ELRVersion, metadata.MetadataVersion, metadata.MetadataForELR)
	}
	if !maps.Equal(features, e.next.Features) {
		e.next.Features, e.next.FeaturesEpoch, e.changed = features, e.base.Offset+1, true
		if e.tracksELR() {
			e.shareMinISR()
		}
	}
	return nil
}

func featureProblem(u FeatureUpdate, current int16) string {
	supported := metadata.SupportedFeatures()
	var f metadata.Feature
	if i := slices.IndexFunc(supported, func(f metadata.Feature) bool { return f.Name == u.Name }); i >= 0 {
		f = supported[i]
	}
	switch {
	case u.Level < f.Min || u.Level > f.Max:
		return "the brokers do not support that level"
	case u.Level < current && !u.Downgrade:
		return "that is a downgrade, and the request does not allow one"
	case u.Level > current && u.Downgrade:
		return "that is an upgrade, and the request asks for a downgrade"
	case u.Name == metadata.MetadataVersion && metadataChanged(u.Level, current):
		return "a downgrade could lose metadata"
	}
	return ""
}

// metadataChanged reports whether a level of metadata.version after low, up to high, stores something new.
func metadataChanged(low, high int16) bool {
	changes := []int16{8, 11, 13, 14, 15, 17, 23, 30, 32, 33}
	return slices.ContainsFunc(changes, func(level int16) bool { return low < level && level <= high })
}
