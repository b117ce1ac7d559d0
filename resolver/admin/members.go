package admin

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// consumerProtocol is the protocol type of groups whose member payloads have
// the consumer's layout. Kafka Connect and others use layouts of their own.
const consumerProtocol = "consumer"

// subscribedTopics reads a classic consumer's subscription. Every version of
// the payload begins with the topics, so nothing after them is read: clients
// differ in what they put there.
func subscribedTopics(payload []byte) []string {
	b := kbin.Reader{Src: payload}
	b.Int16() // This skips the version.
	var topics []string
	for n := b.ArrayLen(); n > 0 && b.Ok(); n-- {
		topics = append(topics, b.String())
	}
	if !b.Ok() {
		return nil
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// assignedPartitions reads a classic consumer's assignment, in the same way.
func assignedPartitions(payload []byte) []TopicPartitions {
	b := kbin.Reader{Src: payload}
	b.Int16() // This skips the version.
	var assigned []TopicPartitions
	for n := b.ArrayLen(); n > 0 && b.Ok(); n-- {
		t := TopicPartitions{Topic: b.String()}
		for n := b.ArrayLen(); n > 0 && b.Ok(); n-- {
			t.Partitions = append(t.Partitions, b.Int32())
		}
		assigned = append(assigned, t)
	}
	if !b.Ok() {
		return nil
	}
	return tidyAssignment(assigned)
}

// tidyAssignment sorts an assignment in place and drops what is repeated,
// empty or impossible. A classic group's leader may write anything there.
func tidyAssignment(assigned []TopicPartitions) []TopicPartitions {
	slices.SortFunc(assigned, func(a, b TopicPartitions) int { return cmp.Compare(a.Topic, b.Topic) })
	var merged []TopicPartitions
	for _, t := range assigned {
		partitions := slices.DeleteFunc(t.Partitions, func(p int32) bool { return p < 0 })
		if t.Topic == "" || len(partitions) == 0 {
			continue
		}
		if last := len(merged) - 1; last >= 0 && merged[last].Topic == t.Topic {
			merged[last].Partitions = append(merged[last].Partitions, partitions...)
		} else {
			merged = append(merged, TopicPartitions{t.Topic, slices.Clip(partitions)})
		}
	}
	for i := range merged {
		slices.Sort(merged[i].Partitions)
		merged[i].Partitions = slices.Compact(merged[i].Partitions)
	}
	return merged
}
