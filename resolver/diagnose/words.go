package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kroute/kroute/resolver/human"
)

// mostEvidence bounds the lines of one kind in a finding, so that it stays readable in an outage.
const mostEvidence = 5

// firstFew cuts a list of evidence short, and says how much it left out.
func firstFew(lines []string) []string {
	if len(lines) <= mostEvidence {
		return lines
	}
	return append(slices.Clip(lines[:mostEvidence]), fmt.Sprintf("and %d more", len(lines)-mostEvidence))
}

// partitionNames spells partitions by topic, as in "audit/0, orders/1,4, 12 of payments and 3 more topics".
// Kafka's own topics come last, since an operator looks for the users' first.
func partitionNames(partitions []Partition) string {
	const mostTopics, mostPartitions = 3, 3
	byTopic := map[string][]string{}
	for _, p := range slices.SortedFunc(slices.Values(partitions), comparePartitions) {
		byTopic[p.Topic] = append(byTopic[p.Topic], strconv.Itoa(int(p.Partition)))
	}
	topics := slices.SortedFunc(maps.Keys(byTopic), func(a, b string) int {
		return cmp.Or(cmp.Compare(coordinatedBy(a), coordinatedBy(b)), cmp.Compare(a, b))
	})
	var names []string
	for _, topic := range topics[:min(len(topics), mostTopics)] {
		if numbers := byTopic[topic]; len(numbers) <= mostPartitions {
			names = append(names, topic+"/"+strings.Join(numbers, ","))
		} else {
			names = append(names, fmt.Sprintf("%d of %s", len(numbers), topic))
		}
	}
	text := strings.Join(names, ", ")
	if len(topics) > mostTopics {
		text += " and " + human.Count(len(topics)-mostTopics, "more topic")
	}
	return text
}

// partitionEvidence gives the line "label: 3 partitions (orders/0,1,2)", or none if there are no partitions.
func partitionEvidence(label string, partitions []Partition) []string {
	if len(partitions) == 0 {
		return nil
	}
	count := human.Count(len(partitions), "partition")
	return []string{fmt.Sprintf("%s: %s (%s)", label, count, partitionNames(partitions))}
}

func sentence(s string) string { return strings.ToUpper(s[:1]) + s[1:] + "." }

// brokerNames spells "broker 2" or "brokers 1, 3".
func brokerNames(ids []int32) string { return nodeNames("broker", ids) }

func nodeNames(role string, ids []int32) string {
	if len(ids) == 1 {
		return role + " " + joinIDs(ids)
	}
	return role + "s " + joinIDs(ids)
}

func joinIDs(ids []int32) string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = strconv.Itoa(int(id))
	}
	return strings.Join(words, ", ")
}
