package routing

import (
	"math"
	"unicode/utf16"
)

// CoordinatorPartition gives the partition of a coordinator's topic that holds
// id, where the topic has count partitions and count is positive. The leader of
// that partition is the coordinator. This explains a route; FindCoordinator is
// the authority.
func CoordinatorPartition(id string, count int32) int32 {
	// Java's String.hashCode, which runs over UTF-16 units.
	var hash int32
	for _, unit := range utf16.Encode([]rune(id)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % count
}
