package metadata

// Names of features.
const (
	ELRVersion         = "eligible.leader.replicas.version"
	MetadataVersion    = "metadata.version"
	GroupVersion       = "group.version"
	TransactionVersion = "transaction.version"
)

// Feature is the range of levels at which the lab supports a feature.
type Feature struct {
	Name     string
	Min, Max int16
}

// SupportedFeatures lists the features, sorted by name. Level 25 of
// metadata.version is Kafka 4.0, and transaction.version stops below the level
// at which producers skip AddPartitionsToTxn.
func SupportedFeatures() []Feature {
	return []Feature{{ELRVersion, 0, 1}, {GroupVersion, 0, 1}, {MetadataVersion, 7, 25}, {TransactionVersion, 0, 1}}
}
