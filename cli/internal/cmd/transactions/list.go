package transactions

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

type listOptions struct{ filter admin.TransactionFilter }

func listCommand() *app.Command {
	o := new(listOptions)
	return &app.Command{
		Name: "list-transactions", Category: app.Transactions,
		Summary: "List transactional ids, from every coordinator",
		Details: `If a partition of __transaction_state has no coordinator, its ids cannot be listed, and the result
			is partial.`,
		Examples: []string{"kroute list-transactions --state Ongoing --duration-filter 5m"},
		Flags: []cli.Flag{
			app.Choices(&o.filter.States, "state", "only this `STATE`, such as Ongoing or CompleteAbort", "Empty",
				"Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort", "PrepareEpochFence",
				"Dead"),
			app.Each("producer-id", "only this producer `ID`", o.addProducer),
			app.Parsed("duration-filter",
				"only transactions that began more than a `DURATION` ago; a bare number is milliseconds",
				o.setDuration),
			app.String(&o.filter.Pattern, "transactional-id-pattern",
				"only ids that match a `REGEXP`; needs Kafka 4.1"),
		},
		Run: o.run,
	}
}

func (o *listOptions) addProducer(value string) error {
	id, err := strconv.ParseUint(value, 10, 63)
	if err != nil {
		return app.Usagef("--producer-id needs a number from 0 up, not %q", value)
	}
	o.filter.ProducerIDs = append(o.filter.ProducerIDs, int64(id))
	return nil
}

func (o *listOptions) setDuration(value string) (err error) {
	o.filter.RunningFor, err = durationOrCount("duration-filter", value, "ms")
	return err
}

type listedRow struct {
	ID          string `json:"transactional_id"`
	Coordinator int32  `json:"coordinator"`
	ProducerID  int64  `json:"producer_id"`
	State       string `json:"state"`
}

func (o *listOptions) run(ctx context.Context, s *app.Session) error {
	listed, err := s.Client.ListTransactionsMatching(ctx, o.filter)
	rows := render.MapEach(listed.Sorted(), func(t *kadm.ListedTransaction) listedRow {
		return listedRow{t.TxnID, t.Coordinator, t.ProducerID, t.State}
	})
	headers := []string{"TRANSACTIONAL-ID", "COORDINATOR", "PRODUCER-ID", "STATE"}
	return s.Print(render.TableReport(rows, headers, func(r listedRow) []render.Cell {
		return []render.Cell{
			render.Text(r.ID), render.Number(r.Coordinator), render.Number(r.ProducerID), render.Text(r.State),
		}
	}), err)
}

type describeOptions struct{ ids []string }

func describeCommand() *app.Command {
	o := new(describeOptions)
	return &app.Command{
		Name: "describe-transactions", Category: app.Transactions, Operands: "[TRANSACTIONAL-ID…]",
		Summary:  "Show the coordinator's view of transactions",
		Examples: []string{"kroute describe-transactions payments-1"},
		Flags:    []cli.Flag{app.List(&o.ids, "transactional-id", "an `ID`; the same as an operand")},
		Run:      o.run,
	}
}

type describedRow struct {
	listedRow
	ProducerEpoch int16          `json:"producer_epoch"`
	TimeoutMillis int32          `json:"timeout_ms"`
	Started       *int64         `json:"start_timestamp"`
	Partitions    []partitionRow `json:"partitions"`
}

type partitionRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (o *describeOptions) run(ctx context.Context, s *app.Session) error {
	described, err := s.Client.DescribeTransactions(ctx, slices.Concat(s.Operands, o.ids)...)
	var rows []describedRow
	for _, t := range described.Sorted() {
		if t.Err != nil {
			continue
		}
		row := describedRow{
			listedRow:     listedRow{t.TxnID, t.Coordinator, t.ProducerID, t.State},
			ProducerEpoch: t.ProducerEpoch, TimeoutMillis: t.TimeoutMillis,
			Started: render.Known(t.StartTimestamp), Partitions: []partitionRow{},
		}
		t.Topics.Sorted().Each(func(topic string, partition int32) {
			row.Partitions = append(row.Partitions, partitionRow{topic, partition})
		})
		rows = append(rows, row)
	}
	headers := strings.Fields("TRANSACTIONAL-ID COORDINATOR PRODUCER-ID EPOCH STATE TIMEOUT STARTED PARTITIONS")
	return s.Print(render.TableReport(rows, headers, describedRow.cells), err)
}

func (r describedRow) cells() []render.Cell {
	partitions := render.MapEach(r.Partitions, func(p *partitionRow) string {
		return resolver.PartitionItem(p.Topic, p.Partition).String()
	})
	timeout := time.Duration(r.TimeoutMillis) * time.Millisecond
	return []render.Cell{
		render.Text(r.ID), render.Number(r.Coordinator), render.Number(r.ProducerID), render.Number(r.ProducerEpoch),
		render.Text(r.State), render.Number(r.TimeoutMillis).Shown(timeout.String()), render.Instant(r.Started),
		render.Text(strings.Join(partitions, ",")),
	}
}
