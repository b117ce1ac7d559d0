// Package metadata is the cluster's state as the controller commits it.
//
// An [Image] never changes once it is published, and neither does anything it
// points to. The controller derives each image from the one before and shares
// whatever it did not touch, so pointer equality tells a broker which topics
// and partitions to look at. Each broker holds an image of its own, which may
// be older than the controller's.
//
// The package also holds the rules that depend on nothing but an image: which
// value a config has, whether a value is valid, and what an ACL allows.
package metadata
