package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/formats"
)

func electLeadersCommand() *command {
	return &command{
		name: "elect-leaders", category: categoryCluster, operands: "[TOPIC…]", effect: destroys,
		summary: "Move leadership to the preferred replicas, or force a leader for offline partitions",
		details: "Name topics, a file of kafka-leader-election, or --all-topic-partitions. A partition that needs no election is unchanged, " +
			"which is no error. Only an unclean election asks first: it may choose a replica that lacks acknowledged records, which are then lost.",
		examples: []string{"kroute elect-leaders --all-topic-partitions", "kroute elect-leaders orders:3 --election-type unclean"},
		flags: selectionFlags(
			&cli.StringFlag{Name: "election-type", Value: "preferred", Usage: "the `TYPE`: preferred or unclean"},
			boolFlag("all-topic-partitions", "every partition that needs an election"),
			stringFlag("path-to-json-file", `a `+"`FILE`"+` such as {"partitions":[{"topic":"t","partition":0}]}`),
		),
		run: runElectLeaders,
	}
}

type election struct {
	Topic     string     `json:"topic"`
	Partition int32      `json:"partition"`
	Old       *int32     `json:"old_leader"`
	New       *int32     `json:"leader"`
	Status    itemStatus `json:"status"`
}

func electionReport(elections []election) report {
	return statusReport(elections, []string{"TOPIC", "PARTITION", "OLD", "NEW"}, func(e election) (itemStatus, []cell) {
		return e.Status, []cell{text(e.Topic), number(e.Partition), optional(e.Old), optional(e.New)}
	})
}

func runElectLeaders(_ context.Context, s *session) error {
	how, found := map[string]kadm.ElectLeadersHow{"preferred": kadm.ElectPreferredReplica, "unclean": kadm.ElectLiveReplica}[strings.ToLower(s.flags.String("election-type"))]
	if !found {
		return usageErrorf("--election-type is preferred or unclean, not %q", s.flags.String("election-type"))
	}
	set, err := s.electionScope()
	if err != nil {
		return err
	}
	partitions, err := s.selectedPartitions(s.work(), set)
	if err != nil {
		return s.nothingChanged(err)
	}
	var elections []election
	var needed kadm.TopicsSet
	var question string
	count := 0
	for _, p := range partitions {
		e := election{Topic: p.Topic, Partition: p.Partition, Old: known(p.Leader), New: known(p.Leader), Status: itemUnchanged}
		if how == kadm.ElectLiveReplica && p.Leader < 0 {
			count++
			e.Status, question = itemPlanned, questionAbout(count, "Elect unclean leaders for %s, and lose the records that they lack?", "partition")
		} else if how == kadm.ElectPreferredReplica && len(p.Replicas) > 0 && p.Leader != p.Replicas[0] {
			e.Status, e.New = itemPlanned, &p.Replicas[0]
		}
		if e.Status == itemPlanned {
			needed.Add(p.Topic, p.Partition)
		}
		if e.Status == itemPlanned || len(set) > 0 {
			elections = append(elections, e)
		}
	}
	if len(needed) == 0 {
		s.notef("No partition needs an election.")
	}
	return s.apply(electionReport(elections), nil, question, func(ctx context.Context) error {
		err := s.elect(ctx, how, needed, elections)
		return s.print(electionReport(elections), err)
	})
}

// elect holds the elections and enters the leaders that came of them.
func (s *session) elect(ctx context.Context, how kadm.ElectLeadersHow, needed kadm.TopicsSet, elections []election) error {
	if len(needed) == 0 {
		return nil
	}
	results, err := s.admin.ElectLeaders(ctx, how, needed)
	now, _ := s.admin.ListTopics(ctx, needed.Topics()...) // Without it the new leaders are not known.
	for i, e := range elections {
		r, sent := results[e.Topic][e.Partition]
		if !sent {
			continue
		}
		if e.Status, e.New = statusAfter(r.Err, "elected"), nil; errors.Is(r.Err, kerr.ElectionNotNeeded) {
			e.Status = itemUnchanged
		}
		if p, found := now[e.Topic].Partitions[e.Partition]; found {
			e.New = known(p.Leader)
		}
		elections[i] = e
	}
	return err
}

// electionScope is empty only for --all-topic-partitions.
func (s *session) electionScope() (kadm.TopicsSet, error) {
	set, err := s.selection()
	if err != nil {
		return nil, err
	}
	path := s.flags.String("path-to-json-file")
	if countTrue(len(set) > 0, path != "", s.flags.Bool("all-topic-partitions")) != 1 {
		return nil, usageErrorf("name the partitions in one way: topics, --path-to-json-file or --all-topic-partitions")
	}
	if path == "" {
		return set, nil
	}
	partitions, err := readPlanFile(s, path, formats.ParseElections)
	for _, p := range partitions {
		set.Add(p.Topic, p.Partition)
	}
	return set, err
}
