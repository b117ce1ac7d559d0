package transactions

import (
	"context"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/change"
)

func terminateCommand() *app.Command {
	return &app.Command{
		Name: "terminate-transaction", Category: app.Transactions, Operands: "TRANSACTIONAL-ID", Asks: true,
		Summary: "Fence a producer, and abort its transaction in every partition",
		Details: `The coordinator does the aborting, so the transaction stays atomic. The producer fails on its next
			request. For a transaction that no coordinator runs, see abort-transaction.`,
		Examples: []string{"kroute terminate-transaction payments-1"},
		Plan:     planTermination,
	}
}

// A terminatedRow shows the id as it was before.
type terminatedRow struct {
	ID            string `json:"transactional_id"`
	ProducerID    int64  `json:"producer_id"`
	ProducerEpoch int16  `json:"producer_epoch"`
	State         string `json:"state"`
	Started       *int64 `json:"start_timestamp"`
	render.Outcome
}

func (r terminatedRow) cells() []render.Cell {
	return []render.Cell{
		render.Text(r.ID), render.Number(r.ProducerID), render.Number(r.ProducerEpoch),
		render.Text(r.State), render.Instant(r.Started),
	}
}

func planTermination(ctx context.Context, s *app.Session) (*app.Write, error) {
	plan, err := change.TerminateTransaction(ctx, s.Client, s.Operands[0])
	if plan == nil {
		return nil, err
	}
	return &app.Write{Plan: plan, Action: "Fence this producer", Report: func() render.Report {
		c := plan.Changes[0]
		t := c.Transaction
		rows := []terminatedRow{{
			ID: t.TxnID, ProducerID: t.ProducerID, ProducerEpoch: t.ProducerEpoch, State: t.State,
			Started: render.Known(t.StartTimestamp), Outcome: render.OutcomeOf(c, "terminated"),
		}}
		headers := []string{"TRANSACTIONAL-ID", "PRODUCER-ID", "EPOCH", "STATE", "STARTED"}
		return render.StatusReport(rows, headers, terminatedRow.cells)
	}}, err
}
