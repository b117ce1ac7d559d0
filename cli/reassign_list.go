package cli

import (
	"context"
	"errors"
)

func listReassignmentsCommand() *command {
	return &command{
		name: "list-reassignments", category: categoryCluster, operands: "[TOPIC…]",
		summary:  "List the reassignments in progress",
		examples: []string{"kroute list-reassignments"},
		flags:    selectionFlags(),
		run:      runListReassignments,
	}
}

type listedReassignment struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Replicas  []int32 `json:"replicas"`
	Adding    []int32 `json:"adding_replicas"`
	Removing  []int32 `json:"removing_replicas"`
}

func runListReassignments(ctx context.Context, s *session) error {
	set, err := s.selection()
	if err != nil {
		return err
	}
	var missing error // A mistyped topic must not look like one that has finished.
	if len(set) > 0 {
		_, missing = s.selectedPartitions(ctx, set)
	}
	moving, err := s.admin.ListPartitionReassignments(ctx, set)
	var results []listedReassignment
	for _, r := range moving.Sorted() {
		results = append(results, listedReassignment{r.Topic, r.Partition, r.Replicas, orEmpty(r.AddingReplicas), orEmpty(r.RemovingReplicas)})
	}
	if len(results) == 0 && err == nil && missing == nil && s.format == formatTable {
		s.notef("No reassignment is in progress.")
	}
	return s.print(tableReport(results, []string{"TOPIC", "PARTITION", "REPLICAS", "ADDING", "REMOVING"}, func(r listedReassignment) []cell {
		return []cell{text(r.Topic), number(r.Partition), numbers(r.Replicas), numbers(r.Adding), numbers(r.Removing)}
	}), errors.Join(missing, err))
}
