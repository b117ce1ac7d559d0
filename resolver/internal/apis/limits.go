package apis

import "github.com/twmb/franz-go/pkg/kmsg"

const (
	// maxRecords is a little under the 10,000 records that a KRaft controller writes
	// for one request, as it may add a few that cannot be foreseen.
	maxRecords = 9_900
	// assumedPartitions stands for the broker's num.partitions, which a client does not know.
	assumedPartitions = 100

	// maxCommitBytes is a little under the default size of a batch in the offsets
	// topic. A request's commits must fit in one.
	maxCommitBytes = 1_000_000
	// commitOverhead is more than what a commit's record takes beside its strings.
	commitOverhead = 80
)

// Batches divides items among requests that each stay under the controller's
// limit. It returns nil if one request will do.
func (s *Spec) Batches(picked []int) [][]int {
	if s.records == nil {
		return nil
	}
	return batches(picked, s.records, maxRecords)
}

// batches fills one batch after another. An entry over the limit is alone in its
// batch, for Kafka to judge.
func batches(picked []int, weigh func(int) int, limit int) [][]int {
	var all [][]int
	start, load := 0, 0
	for at, i := range picked {
		weight := weigh(i)
		if load+weight > limit && at > start {
			all = append(all, picked[start:at:at])
			start, load = at, 0
		}
		load += weight
	}
	if start == 0 {
		return nil
	}
	return append(all, picked[start:])
}

func one(int) int { return 1 }

// cutAt sets the Pieces of a request that is one item. entries is how it would
// divide, and weigh says how much of the limit each entry takes.
func (s *Spec) cutAt(limit int, entries Shape, weigh func(entry int) int) *Spec {
	for _, batch := range batches(Indexes(len(entries.Items)), weigh, limit) {
		s.Pieces = append(s.Pieces, entries.Build(batch))
	}
	s.Merge = entries.Merge
	return s
}

// unnamed is the entries of a list that has no names to route or sift by.
func unnamed[Q kmsg.Request, R kmsg.Response, A, B any](req Q, asked func(Q) *[]A, answered func(R) *[]B) Shape {
	return flat(req, asked, func(*A) Item { return Item{} }, answered, nil)
}

// commitBytes weighs the commits of a group, whose metadata are in the same order.
// It also serves deletions, which have no metadata.
func commitBytes(group string, commits []Item, metadata []*string) func(int) int {
	return func(i int) int {
		size := commitOverhead + len(group) + len(commits[i].Name)
		if i < len(metadata) && metadata[i] != nil {
			size += len(*metadata[i])
		}
		return size
	}
}
