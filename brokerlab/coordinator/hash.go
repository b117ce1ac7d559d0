package coordinator

import (
	"math"
	"unicode/utf16"
)

// PartitionFor returns which of count partitions holds a group or
// transactional id: the absolute value of Java's string hash, modulo count.
func PartitionFor(id string, count int32) int32 {
	var h int32
	for _, r := range id {
		if utf16.RuneLen(r) == 2 {
			high, low := utf16.EncodeRune(r)
			h, r = 31*h+high, low
		}
		h = 31*h + r
	}
	if h == math.MinInt32 {
		return 0
	}
	return max(h, -h) % count
}
