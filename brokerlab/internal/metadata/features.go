package metadata

// Names of features.
const (
	ELRVersion         = "eligible.leader.replicas.version"
	MetadataVersion    = "metadata.version"
	GroupVersion       = "group.version"
	ShareVersion       = "share.version"
	TransactionVersion = "transaction.version"
)

// Levels of metadata.version, with Kafka's names for them.
const (
	OldestMetadata   = 7  // 3.3-IV3
	MetadataForELR   = 23 // 4.0-IV1
	MetadataForRange = 32 // 4.4-IV1, from which an ACL's host may be a range
	NewestMetadata   = 33 // 4.4-IV2
)

// Feature is the range of levels at which the lab supports a feature.
type Feature struct {
	Name     string
	Min, Max int16
	// since is the metadata.version from which a new cluster has the feature at its highest level.
	since int16
}

// SupportedFeatures lists the features, sorted by name.
func SupportedFeatures() []Feature {
	return []Feature{
		{ELRVersion, 0, 1, 26},
		{GroupVersion, 0, 1, 22},
		{MetadataVersion, OldestMetadata, NewestMetadata, 0},
		{ShareVersion, 0, 2, 28},
		{TransactionVersion, 0, 2, 24},
	}
}

// FeaturesAt returns the features that are on in a cluster that was formatted at a metadata.version.
func FeaturesAt(metadataVersion int16) map[string]int16 {
	levels := map[string]int16{}
	for _, f := range SupportedFeatures() {
		if metadataVersion >= f.since {
			levels[f.Name] = f.Max
		}
	}
	levels[MetadataVersion] = metadataVersion
	return levels
}
