package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/admin"
)

func transactionCommands() []*command {
	return []*command{{
		name: "list-transactions", category: categoryTransactions,
		summary:  "List transactional ids, from every coordinator",
		details:  "If a partition of __transaction_state has no coordinator, its ids cannot be listed, and the result is partial.",
		examples: []string{"kroute list-transactions --state Ongoing --duration-filter 5m"},
		flags: []cli.Flag{
			listFlag("state", "only this `STATE`, such as Ongoing or CompleteAbort"),
			listFlag("producer-id", "only this producer `ID`"),
			stringFlag("duration-filter", "only transactions that began more than a `DURATION` ago; a bare number is milliseconds"),
			stringFlag("transactional-id-pattern", "only ids that match a `REGEXP`; needs Kafka 4.1"),
		},
		run: runListTransactions,
	}, {
		name: "describe-transactions", category: categoryTransactions, operands: "[TRANSACTIONAL-ID…]",
		summary:  "Show the coordinator's view of transactions",
		examples: []string{"kroute describe-transactions payments-1"},
		flags:    []cli.Flag{listFlag("transactional-id", "an `ID`; the same as an operand")},
		run:      runDescribeTransactions,
	}, describeProducersCommand(), findHangingCommand(), abortTransactionCommand()}
}

type listedTransaction struct {
	ID          string `json:"transactional_id"`
	Coordinator int32  `json:"coordinator"`
	ProducerID  int64  `json:"producer_id"`
	State       string `json:"state"`
}

func runListTransactions(ctx context.Context, s *session) error {
	filter, err := s.transactionFilter()
	if err != nil {
		return err
	}
	listed, err := s.admin.ListTransactionsMatching(ctx, filter)
	results := mapEach(listed.Sorted(), func(t *kadm.ListedTransaction) listedTransaction {
		return listedTransaction{t.TxnID, t.Coordinator, t.ProducerID, t.State}
	})
	return s.print(tableReport(results, []string{"TRANSACTIONAL-ID", "COORDINATOR", "PRODUCER-ID", "STATE"}, func(t listedTransaction) []cell {
		return []cell{text(t.ID), number(t.Coordinator), number(t.ProducerID), text(t.State)}
	}), err)
}

func (s *session) transactionFilter() (f admin.TransactionFilter, err error) {
	f.States, err = s.choices("state", "Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort", "PrepareEpochFence", "Dead")
	if err != nil {
		return f, err
	}
	for _, value := range s.flags.StringSlice("producer-id") {
		id, err := strconv.ParseUint(value, 10, 63)
		if err != nil {
			return f, usageErrorf("--producer-id needs a number from 0 up, not %q", value)
		}
		f.ProducerIDs = append(f.ProducerIDs, int64(id))
	}
	f.Pattern = s.flags.String("transactional-id-pattern")
	f.RunningFor, err = s.durationOrCount("duration-filter", "ms")
	return f, err
}

type describedTransaction struct {
	listedTransaction
	ProducerEpoch int16                  `json:"producer_epoch"`
	TimeoutMillis int32                  `json:"timeout_ms"`
	Started       *int64                 `json:"start_timestamp"`
	Partitions    []transactionPartition `json:"partitions"`
}

type transactionPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func runDescribeTransactions(ctx context.Context, s *session) error {
	described, err := s.admin.DescribeTransactions(ctx, slices.Concat(s.args, s.flags.StringSlice("transactional-id"))...)
	var results []describedTransaction
	for _, t := range described.Sorted() {
		if t.Err != nil {
			continue
		}
		result := describedTransaction{
			listedTransaction: listedTransaction{t.TxnID, t.Coordinator, t.ProducerID, t.State},
			ProducerEpoch:     t.ProducerEpoch, TimeoutMillis: t.TimeoutMillis, Started: known(t.StartTimestamp), Partitions: []transactionPartition{},
		}
		t.Topics.Sorted().Each(func(topic string, partition int32) {
			result.Partitions = append(result.Partitions, transactionPartition{topic, partition})
		})
		results = append(results, result)
	}
	headers := []string{"TRANSACTIONAL-ID", "COORDINATOR", "PRODUCER-ID", "EPOCH", "STATE", "TIMEOUT", "STARTED", "PARTITIONS"}
	return s.print(tableReport(results, headers, func(t describedTransaction) []cell {
		partitions := mapEach(t.Partitions, func(p *transactionPartition) string { return p.Topic + "/" + strconv.Itoa(int(p.Partition)) })
		timeout := number(t.TimeoutMillis).shown((time.Duration(t.TimeoutMillis) * time.Millisecond).String())
		return []cell{
			text(t.ID), number(t.Coordinator), number(t.ProducerID), number(t.ProducerEpoch), text(t.State),
			timeout, instant(t.Started), text(strings.Join(partitions, ",")),
		}
	}), err)
}
