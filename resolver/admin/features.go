package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// Feature is a cluster-wide feature flag, such as metadata.version.
type Feature struct {
	Name string
	// Level is the level in force. 0 means off.
	Level int16
	// Min and Max are the levels that the answering broker supports.
	Min, Max int16
}

// Values of [kadm.FeatureUpdate.UpgradeType].
const (
	FeatureUpgrade         int8 = 1
	FeatureSafeDowngrade   int8 = 2
	FeatureUnsafeDowngrade int8 = 3
)

// DescribeFeatures returns the cluster's features, sorted by name.
func (c *Client) DescribeFeatures(ctx context.Context) ([]Feature, error) {
	resp, err := c.apiVersions(ctx)
	return featuresOf(resp), err
}

func featuresOf(resp *kmsg.ApiVersionsResponse) []Feature {
	byName := make(map[string]Feature)
	for _, f := range resp.SupportedFeatures {
		byName[f.Name] = Feature{Name: f.Name, Min: f.MinVersion, Max: f.MaxVersion}
	}
	for _, f := range resp.FinalizedFeatures {
		supported := byName[f.Name]
		byName[f.Name] = Feature{Name: f.Name, Level: f.MaxVersionLevel, Min: supported.Min, Max: supported.Max}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Feature) int { return cmp.Compare(a.Name, b.Name) })
}

// levelOf returns the level of a feature, which is 0 if it is not among features.
func levelOf(features []Feature, name string) int16 {
	i := slices.IndexFunc(features, func(f Feature) bool { return f.Name == name })
	if i < 0 {
		return 0
	}
	return features[i].Level
}

// UpdateFeatures sets feature levels and waits until the brokers show them.
// An UpgradeType of 0 is [FeatureUpgrade]. From Kafka 4.0 one refused update
// fails them all.
func (c *Client) UpdateFeatures(
	ctx context.Context, validateOnly bool, updates ...kadm.FeatureUpdate,
) (kadm.UpdatedFeatures, error) {
	results := kadm.UpdatedFeatures{}
	if len(updates) == 0 {
		return results, nil
	}
	if validateOnly {
		c = c.With(ValidateOnly())
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := kmsg.NewPtrUpdateFeaturesRequest()
	req.TimeoutMillis = brokerTimeout(ctx)
	levels := make(map[string]int16)
	for _, u := range updates {
		if u.MaxVersionLevel < 0 { // On ZooKeeper that would remove the feature.
			return nil, resolver.Invalidf("nothing was sent: the level of %s is negative; 0 turns it off", u.Feature)
		}
		levels[u.Feature] = u.MaxVersionLevel
		req.FeatureUpdates = append(req.FeatureUpdates, kmsg.UpdateFeaturesRequestFeatureUpdate{
			Feature: u.Feature, MaxVersionLevel: u.MaxVersionLevel,
			UpgradeType: cmp.Or(u.UpgradeType, FeatureUpgrade), AllowDowngrade: u.UpgradeType > FeatureUpgrade,
		})
	}
	items := keyItems(resolver.KindFeature, levels)
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.UpdateFeaturesResponse) {
		if !out.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, r := range resp.Results {
			out.record(resolver.NamedItem(resolver.KindFeature, r.Feature), r.ErrorCode, r.ErrorMessage)
		}
		if len(resp.Results) == 0 { // Version 2 has the overall code alone.
			out.fill(outcome{broker: out.part.Broker})
		}
	})
	c.confirm(ctx, out, c.featureReadBack(levels))
	for _, item := range items {
		results[item.Name] = kadm.FeatureUpdateResult{Feature: item.Name, Err: out.errOf(item)}
	}
	return results, out.err()
}

func (c *Client) featureReadBack(levels map[string]int16) readBack {
	return readBack{atBroker: func(ctx context.Context, broker int32, items []resolver.Item) (visibilities, error) {
		resp, err := c.apiVersions(ctx, resolver.ToBroker(broker))
		if err != nil {
			return nil, err
		}
		now := featuresOf(resp)
		seen := make(visibilities, len(items))
		for _, item := range items {
			seen[item] = writtenIf(levelOf(now, item.Name) == levels[item.Name])
		}
		return seen, nil
	}}
}
