package cli

import (
	"context"
	"encoding/csv"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/admin"
)

func exportOffsetsCommand() *command {
	return &command{
		name: "export-offsets", category: categoryGroups, operands: "GROUP…",
		summary: "Write groups' offsets as the CSV that reset-offsets and Apache's tool read",
		details: "The rows are topic,partition,offset for one group and group,topic,partition,offset for several, with no header. " +
			"JSON also holds each commit's metadata and leader epoch.",
		examples: []string{"kroute export-offsets billing", "kroute export-offsets billing audit -o json"},
		run:      exportOffsets,
	}
}

type exportedOffset struct {
	Group       string `json:"group"`
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	Offset      int64  `json:"offset"`
	LeaderEpoch *int32 `json:"leader_epoch"`
	Metadata    string `json:"metadata"`
}

func exportOffsets(ctx context.Context, s *session) error {
	groups, err := s.admin.DescribeGroupOffsets(ctx, s.args...)
	asCSV, several := s.format == formatTable, len(groups) > 1
	var offsets []exportedOffset
	answered := 0
	for _, g := range groups {
		if g.Err != nil {
			continue
		}
		// Apache's format has no way to mark a name as text, and a changed name
		// would be another group's.
		if asCSV && several && (escape(g.Group) != g.Group || strings.IndexAny(strings.TrimSpace(g.Group), "=+-@") == 0) {
			err = errors.Join(err, groupProblem(&g.DescribedGroup, errors.New("a terminal or spreadsheet could act on this name; export the group alone, or use -o json")))
			continue
		}
		answered++
		for _, o := range g.Offsets.Sorted() {
			offsets = append(offsets, exportedOffset{g.Group, o.Topic, o.Partition, o.At, known(o.LeaderEpoch), o.Metadata})
		}
	}
	r := tableReport(offsets, []string{"GROUP", "TOPIC", "PARTITION", "OFFSET"}, func(o exportedOffset) []cell {
		return []cell{text(o.Group), text(o.Topic), number(o.Partition), number(o.Offset)}
	})
	if asCSV {
		r.view = func(p *page) {
			p.err = csv.NewWriter(p.out).WriteAll(mapEach(offsets, func(o *exportedOffset) []string {
				fields := []string{o.Group, escape(o.Topic), strconv.Itoa(int(o.Partition)), strconv.FormatInt(o.Offset, 10)}
				if several {
					return fields
				}
				return fields[1:]
			}))
		}
	}
	r.answered = answered
	return s.print(r, err)
}

func deleteOffsetsCommand() *command {
	return &command{
		name: "delete-offsets", category: categoryGroups, operands: "GROUP", effect: destroys,
		summary: "Delete a group's offsets in topics that it no longer reads",
		details: "The group may have members, as long as none subscribes to those topics. " +
			"A share group must have none, and loses whole topics. The old offsets are saved first, as by reset-offsets.",
		examples: []string{"kroute delete-offsets billing --topic refunds --dry-run", "kroute delete-offsets billing --topic orders:4,5"},
		flags:    []cli.Flag{topicScopeFlag()},
		run:      deleteOffsets,
	}
}

func deleteOffsets(ctx context.Context, s *session) error {
	scope, err := s.topicScope()
	if err != nil {
		return err
	}
	if len(scope) == 0 {
		return usageErrorf("say which offsets to delete, with --topic")
	}
	plan, err := s.admin.PlanReset(ctx, admin.Reset{Group: s.args[0], Topics: scope, To: admin.ToNone()})
	return s.changeOffsets(plan, err, time.Time{}, "Delete")
}
