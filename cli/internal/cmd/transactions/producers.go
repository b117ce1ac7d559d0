package transactions

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/inspect"
)

// scopeOptions name the partitions that a command about producers covers.
type scopeOptions struct {
	app.Selection
	broker int32
}

func (o *scopeOptions) brokerFlag(usage string) cli.Flag {
	o.broker = -1
	return app.Alias("broker-id", app.Int(&o.broker, "broker", 0, math.MaxInt32, usage))
}

func (o *scopeOptions) scope() inspect.ProducerScope {
	return inspect.ProducerScope{Topics: o.Set, Broker: render.Known(o.broker)}
}

type producerRow struct {
	Topic            string `json:"topic"`
	Partition        int32  `json:"partition"`
	Broker           int32  `json:"broker"`
	ProducerID       int64  `json:"producer_id"`
	ProducerEpoch    int16  `json:"producer_epoch"`
	CoordinatorEpoch *int32 `json:"coordinator_epoch"`
	LastSequence     *int32 `json:"last_sequence"`
	LastTimestamp    *int64 `json:"last_timestamp"`
	StartOffset      *int64 `json:"transaction_start_offset"`
}

func producerRowOf(p *kadm.DescribedProducer) producerRow {
	return producerRow{
		Topic: p.Topic, Partition: p.Partition, Broker: p.Leader,
		ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, CoordinatorEpoch: render.Known(p.CoordinatorEpoch),
		LastSequence: render.Known(p.LastSequence), LastTimestamp: render.Known(p.LastTimestamp),
		StartOffset: render.Known(p.CurrentTxnStartOffset),
	}
}

func producerHeaders(last string) []string {
	return []string{"TOPIC", "PARTITION", "PRODUCER-ID", "EPOCH", "COORDINATOR-EPOCH", "LAST-WRITE", "TXN-START", last}
}

func (r producerRow) cellsWith(last render.Cell) []render.Cell {
	return []render.Cell{
		render.Text(r.Topic), render.Number(r.Partition), render.Number(r.ProducerID), render.Number(r.ProducerEpoch),
		render.Optional(r.CoordinatorEpoch), render.Instant(r.LastTimestamp), render.Optional(r.StartOffset), last,
	}
}

func describeProducersCommand() *app.Command {
	o := new(scopeOptions)
	return &app.Command{
		Name: "describe-producers", Category: app.Transactions, Operands: "[TOPIC…]",
		Summary:  "Show the idempotent and transactional producers of partitions",
		Details:  "TXN-START is the first offset of the producer's open transaction.",
		Examples: []string{"kroute describe-producers orders:0"},
		Flags: o.Flags(
			app.TopicPattern(&o.Pattern), o.brokerFlag("ask the replicas on this `BROKER`, not the leaders"),
		),
		Parse: o.Parse,
		Run:   o.describeProducers,
	}
}

func (o *scopeOptions) describeProducers(ctx context.Context, s *app.Session) error {
	if err := o.Match(ctx, s); err != nil {
		return err
	}
	described, err := inspect.Producers(ctx, s.Client, o.scope())
	rows := render.MapEach(described.SortedProducers(), producerRowOf)
	report := render.TableReport(rows, producerHeaders("LAST-SEQUENCE"), func(r producerRow) []render.Cell {
		return r.cellsWith(render.Optional(r.LastSequence))
	})
	// A partition with no producer is an answer too.
	described.EachPartition(func(p kadm.DescribedProducersPartition) { report.Answered += app.CountTrue(p.Err == nil) })
	return s.Print(report, err)
}

type findHangingOptions struct {
	scopeOptions
	minAge string
}

func findHangingCommand() *app.Command {
	o := &findHangingOptions{minAge: "15m"}
	return &app.Command{
		Name: "find-hanging-transactions", Category: app.Transactions, Operands: "[TOPIC…]",
		Summary: "Find open transactions that no coordinator will ever end",
		Details: `It compares each leader's open transactions with the coordinators' view. A hanging transaction stops
			read_committed consumers and compaction at its first offset. One whose coordinator cannot be heard, or
			whose id the user may not describe, is reported as an error, never as hanging.`,
		Examples: []string{
			"kroute find-hanging-transactions",
			"kroute find-hanging-transactions orders --max-transaction-timeout 5m",
		},
		Flags: o.Flags(
			app.TopicPattern(&o.Pattern),
			o.brokerFlag("only partitions with a replica on this `BROKER`"),
			app.String(&o.minAge, "max-transaction-timeout",
				"ignore transactions written to within this `DURATION`; a bare number is minutes"),
		),
		Parse: o.Parse,
		Run:   o.run,
	}
}

type transactionRow struct {
	producerRow
	ID *string `json:"transactional_id"`
}

func transactionRowOf(t *admin.CheckedTransaction) transactionRow {
	return transactionRow{producerRowOf(&t.DescribedProducer), render.NonEmpty(t.TxnID)}
}

func (r transactionRow) cells() []render.Cell { return r.cellsWith(render.OptionalText(r.ID)) }

func (o *findHangingOptions) run(ctx context.Context, s *app.Session) error {
	minAge, err := durationOrCount("max-transaction-timeout", o.minAge, "m")
	if err != nil {
		return err
	}
	if err := o.Match(ctx, s); err != nil {
		return err
	}
	found, err := inspect.HangingTransactions(ctx, s.Client, o.scope(), minAge)
	rows := render.MapEach(found.Hanging, transactionRowOf)
	report := render.NewReport(rows, func(p *render.Page) {
		p.Table(producerHeaders("TRANSACTIONAL-ID")...)
		for _, r := range rows {
			p.Row(r.cells()...)
		}
		for _, r := range rows {
			flags := []string{"--start-offset", strconv.FormatInt(*r.StartOffset, 10)}
			partition := fmt.Sprintf("%s:%d", r.Topic, r.Partition)
			p.Linef(render.Plain, "To abort: %s", s.Suggest("abort-transaction", flags, partition))
		}
		if len(rows) == 0 && (found.Checked > 0 || err == nil) {
			where := human.Count(found.Checked, "partition")
			if len(o.Set) == 0 {
				where += " that this user may describe"
			}
			p.Linef(render.Good, "No hanging transaction in %s.", where)
		}
	})
	report.Answered += found.Checked
	return s.Print(report, err)
}
