package diagnose

import (
	"cmp"
	"fmt"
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

// partitionEvidence gives the line "label: audit/0, orders/1" for a few partitions, "label: 300 partitions
// of orders, payments" for many, and none if there are none.
func partitionEvidence(label string, partitions []Partition) []string {
	const mostNames = 3
	if len(partitions) == 0 {
		return nil
	}
	// Kafka's own topics come last, since an operator looks for the users' first.
	sorted := slices.SortedFunc(slices.Values(partitions), func(a, b Partition) int {
		return cmp.Or(cmp.Compare(coordinatedBy(a.Topic), coordinatedBy(b.Topic)), comparePartitions(a, b))
	})
	var names []string
	if len(sorted) <= mostNames {
		for _, p := range sorted {
			names = append(names, p.name())
		}
		return []string{label + ": " + strings.Join(names, ", ")}
	}
	for _, p := range sorted {
		names = append(names, p.Topic)
	}
	topics := slices.Compact(names)
	line := fmt.Sprintf("%s: %s of %s", label, human.Count(len(sorted), "partition"),
		strings.Join(topics[:min(len(topics), mostNames)], ", "))
	if len(topics) > mostNames {
		line += " and " + human.Count(len(topics)-mostNames, "more topic")
	}
	return []string{line}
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
