package cluster

import (
	"context"
	"fmt"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

type listReassignmentsOptions struct{ app.Selection }

func listReassignmentsCommand() *app.Command {
	o := new(listReassignmentsOptions)
	return &app.Command{
		Name: "list-reassignments", Category: app.Cluster, Operands: "[TOPIC…]",
		Summary:  "List the reassignments in progress",
		Details:  "COPIED compares the new replicas' bytes with the leader's. TSV leaves it out.",
		Examples: []string{"kroute list-reassignments"},
		Flags:    o.Flags(app.TopicPattern(&o.Pattern)),
		Parse:    o.Parse,
		Run:      o.run,
	}
}

type listedMoveRow struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Replicas  []int32 `json:"replicas"`
	Adding    []int32 `json:"adding_replicas"`
	Removing  []int32 `json:"removing_replicas"`
	Copied    *int64  `json:"copied_bytes"`
	Total     *int64  `json:"total_bytes"`
}

func (o *listReassignmentsOptions) run(ctx context.Context, s *app.Session) error {
	if err := o.Match(ctx, s); err != nil {
		return err
	}
	moves, err := s.Client.ListMoves(ctx, o.Set)
	if len(moves) == 0 && err == nil && s.Format == render.Table {
		s.Notef("No reassignment is in progress.")
	}
	rows := render.MapEach(moves, func(m *admin.ListedMove) listedMoveRow {
		return listedMoveRow{
			Topic: m.Topic, Partition: m.Partition, Replicas: m.Replicas,
			Adding: render.OrEmpty(m.AddingReplicas), Removing: render.OrEmpty(m.RemovingReplicas),
			Copied: render.Known(m.Copied), Total: render.Known(m.Total),
		}
	})
	headers := []string{"TOPIC", "PARTITION", "REPLICAS", "ADDING", "REMOVING", "COPIED"}
	return s.Print(render.TableReport(rows, headers, listedMoveRow.cells), err)
}

func (r listedMoveRow) cells() []render.Cell {
	copied := "-"
	if r.Total != nil && *r.Total > 0 {
		copied = fmt.Sprintf("%3d%% of %s", 100**r.Copied / *r.Total, human.Size(*r.Total))
	}
	return []render.Cell{
		render.Text(r.Topic), render.Number(r.Partition), render.Numbers(r.Replicas),
		render.Numbers(r.Adding), render.Numbers(r.Removing), render.Drawing(copied),
	}
}
