package transactions

import (
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/change"
)

type abortOptions struct {
	app.Selection
	want change.Abort

	// These are -1 unless they are given.
	startOffset, producerID int64
	producerEpoch           int16
	coordinatorEpoch        int32
}

func abortCommand() *app.Command {
	o := &abortOptions{startOffset: -1, producerID: -1, producerEpoch: -1, coordinatorEpoch: -1}
	return &app.Command{
		Name: "abort-transaction", Category: app.Transactions, Operands: "[TOPIC]", Asks: true,
		Summary: "Abort a hanging transaction in one partition",
		Details: `Name the partition, and the transaction by its --start-offset or --producer-id; the epochs are read
			from the leader. A transaction that is not known to hang is refused: it could commit in its other
			partitions.`,
		Examples: []string{"kroute abort-transaction orders:3 --start-offset 5012"},
		Flags: o.Flags(
			app.Int(&o.startOffset, "start-offset", 0, math.MaxInt64, "the transaction's first `OFFSET`"),
			app.Int(&o.producerID, "producer-id", 0, math.MaxInt64, "the transaction's producer `ID`"),
			app.Int(&o.producerEpoch, "producer-epoch", 0, math.MaxInt16, "abort only if the producer's epoch is `N`"),
			app.Int(&o.coordinatorEpoch, "coordinator-epoch", -1, math.MaxInt32,
				"write the marker with this coordinator epoch, `N`"),
			app.Bool(&o.want.Force, "force",
				"abort even if a coordinator still runs the transaction, or cannot be asked"),
		),
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *abortOptions) parse(in app.Input) error {
	if err := o.Parse(in); err != nil {
		return err
	}
	topics := o.Set.Sorted()
	switch {
	case len(topics) != 1 || len(topics[0].Partitions) != 1:
		return app.Usagef("name one partition, as TOPIC:N or with --topic and --partition")
	case o.startOffset < 0 && o.producerID < 0:
		return app.Usagef("name the transaction with --start-offset or --producer-id; " +
			"find-hanging-transactions shows both")
	case in.Given("coordinator-epoch"):
		o.want.CoordinatorEpoch = &o.coordinatorEpoch
	}
	o.want.Topic = topics[0].Topic
	o.want.Partition = topics[0].Partitions[0]
	o.want.StartOffset = render.Known(o.startOffset)
	o.want.ProducerID = render.Known(o.producerID)
	o.want.ProducerEpoch = render.Known(o.producerEpoch)
	return nil
}

type abortedRow struct {
	transactionRow
	render.Outcome
}

func (o *abortOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	plan, err := change.AbortTransaction(ctx, s.Client, o.want)
	if plan == nil {
		err = app.Hint(err, kerr.InvalidTxnState, "see describe-producers")
		return nil, app.Hint(err, change.ErrNotHanging, "--force overrides this")
	}
	return &app.Write{Plan: plan, Action: "Abort this transaction", Report: func() render.Report {
		c := plan.Changes[0]
		rows := []abortedRow{{transactionRowOf(&c.Transaction), render.OutcomeOf(c, "aborted")}}
		return render.StatusReport(rows, producerHeaders("TRANSACTIONAL-ID"), abortedRow.cells)
	}}, err
}
