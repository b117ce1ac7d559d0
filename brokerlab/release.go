package brokerlab

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// oldestRelease is the first whose clients the lab can serve, as it is for Kafka 4.
const oldestRelease = "2.1"

// atLeast compares two releases of Kafka by their first two numbers.
func atLeast(release, oldest string) bool {
	numbers := func(release string) []int {
		var major, minor int
		_, _ = fmt.Sscanf(strings.TrimPrefix(release, "v"), "%d.%d", &major, &minor) // kversion checks the form
		return []int{major, minor}
	}
	return slices.Compare(numbers(release), numbers(oldest)) >= 0
}

func checkRelease(release string) error {
	if release != "" && (kversion.FromString(release) == nil || !atLeast(release, oldestRelease)) {
		return fmt.Errorf("the lab can stand in for Kafka's releases from %s, such as 3.9, and not for %q",
			oldestRelease, release)
	}
	return nil
}

// inRelease narrows the versions of an API to those of a release, and reports whether any are left.
func inRelease(release *kversion.Versions, key kmsg.Key, v api.Versions) (api.Versions, bool) {
	if release == nil {
		return v, true
	}
	newest, ok := release.LookupMaxKeyVersion(key.Int16())
	v.Max = min(v.Max, newest)
	return v, ok && v.Min <= v.Max
}

// metadataVersionOf returns the last level of metadata.version in a release.
func metadataVersionOf(release string) int16 {
	if release == "" {
		return metadata.NewestMetadata
	}
	level := int16(metadata.OldestMetadata)
	for name, last := range map[string]int16{
		"3.4": 8, "3.5": 11, "3.6": 14, "3.7": 19, "3.8": 20, "3.9": 21,
		"4.0": 25, "4.1": 27, "4.2": 29, "4.3": 30, "4.4": metadata.NewestMetadata,
	} {
		if atLeast(release, name) {
			level = max(level, last)
		}
	}
	return level
}

// features returns the levels at which the lab's features start.
func (c Config) features() map[string]int16 {
	version, given := c.Features[metadata.MetadataVersion]
	if !given {
		version = metadataVersionOf(c.Release)
	}
	levels := metadata.FeaturesAt(version)
	if !c.KRaft {
		delete(levels, metadata.ELRVersion)
	}
	// Clients that see version 2 stop adding their partitions, whichever requests they are left with.
	for key, first := range map[kmsg.Key]int16{
		kmsg.Produce: api.ProduceV2, kmsg.TxnOffsetCommit: api.TxnOffsetCommitV2, kmsg.EndTxn: api.EndTxnV2,
	} {
		if limit, capped := c.MaxVersions[key]; capped && limit < first {
			levels[metadata.TransactionVersion] = min(levels[metadata.TransactionVersion], 1)
		}
	}
	maps.Copy(levels, c.Features)
	return levels
}
