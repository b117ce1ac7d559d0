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
	// since holds, for each level from 1, the metadata.version from which a new cluster starts at it.
	since []int16
}

// SupportedFeatures lists the features, sorted by name.
func SupportedFeatures() []Feature {
	return []Feature{
		{ELRVersion, 0, 1, []int16{26}},
		{GroupVersion, 0, 1, []int16{22}},
		{MetadataVersion, OldestMetadata, NewestMetadata, nil},
		{ShareVersion, 0, 2, []int16{28, 31}},
		{TransactionVersion, 0, 2, []int16{24, 24}},
	}
}

// FeaturesAt returns the features that are on in a cluster that was formatted at a metadata.version.
func FeaturesAt(metadataVersion int16) map[string]int16 {
	levels := map[string]int16{}
	for _, f := range SupportedFeatures() {
		for _, since := range f.since {
			if metadataVersion >= since {
				levels[f.Name]++
			}
		}
	}
	levels[MetadataVersion] = metadataVersion
	return levels
}
