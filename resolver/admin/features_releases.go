package admin

import (
	"slices"
	"strings"
)

// MetadataVersion is the feature whose levels are named after Kafka's releases.
const MetadataVersion = "metadata.version"

// releaseNames lists the levels of metadata.version, beginning with level 1.
func releaseNames() []string {
	return strings.Fields(`
		3.0-IV1 3.1-IV0 3.2-IV0 3.3-IV0 3.3-IV1 3.3-IV2 3.3-IV3 3.4-IV0 3.5-IV0 3.5-IV1 3.5-IV2
		3.6-IV0 3.6-IV1 3.6-IV2 3.7-IV0 3.7-IV1 3.7-IV2 3.7-IV3 3.7-IV4 3.8-IV0 3.9-IV0
		4.0-IV0 4.0-IV1 4.0-IV2 4.0-IV3 4.1-IV0 4.1-IV1 4.2-IV0 4.2-IV1 4.3-IV0 4.4-IV0 4.4-IV1 4.4-IV2`)
}

// ReleaseName gives the name of a feature's level, such as "4.4-IV2". It is ""
// for any feature but [MetadataVersion], and for a level after Kafka 4.4's.
func ReleaseName(feature string, level int16) string {
	names := releaseNames()
	if feature != MetadataVersion || level < 1 || int(level) > len(names) {
		return ""
	}
	return names[level-1]
}

// ReleaseLevel is the inverse of [ReleaseName]. A bare release, such as "4.4",
// stands for its last level, as it does in Apache's tools.
func ReleaseLevel(feature, name string) (level int16, known bool) {
	if feature != MetadataVersion {
		return 0, false
	}
	for i, candidate := range slices.Backward(releaseNames()) {
		if strings.EqualFold(candidate, name) || strings.HasPrefix(candidate, name+"-") {
			return int16(i + 1), true
		}
	}
	return 0, false
}
