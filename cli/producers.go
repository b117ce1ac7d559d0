package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/admin"
)

func brokerIDFlag(usage string) cli.Flag {
	return &cli.Int64Flag{Name: "broker", Aliases: []string{"broker-id"}, Usage: usage}
}

func describeProducersCommand() *command {
	return &command{
		name: "describe-producers", category: categoryTransactions, operands: "[TOPIC…]",
		summary:  "Show the idempotent and transactional producers of partitions",
		details:  "TXN-START is the first offset of the producer's open transaction.",
		examples: []string{"kroute describe-producers orders:0"},
		flags:    selectionFlags(brokerIDFlag("ask the replicas on this `BROKER`, not the leaders")),
		run:      runDescribeProducers,
	}
}

type producerState struct {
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

func producerStateOf(p *kadm.DescribedProducer) producerState {
	return producerState{
		p.Topic, p.Partition, p.Leader, p.ProducerID, p.ProducerEpoch,
		known(p.CoordinatorEpoch), known(p.LastSequence), known(p.LastTimestamp), known(p.CurrentTxnStartOffset),
	}
}

func producerHeaders(last string) []string {
	return []string{"TOPIC", "PARTITION", "PRODUCER-ID", "EPOCH", "COORDINATOR-EPOCH", "LAST-WRITE", "TXN-START", last}
}

func (p producerState) row(last cell) []cell {
	return []cell{
		text(p.Topic), number(p.Partition), number(p.ProducerID), number(p.ProducerEpoch),
		optional(p.CoordinatorEpoch), instant(p.LastTimestamp), optional(p.StartOffset), last,
	}
}

// A producerScope is the partitions that a command about producers covers.
type producerScope struct {
	set    kadm.TopicsSet
	broker int32 // -1 unless --broker was given
	err    error // about partitions that could not be looked up
}

// producerScope keeps, given --broker, the partitions with a replica there.
func (s *session) producerScope(ctx context.Context) (producerScope, error) {
	set, setErr := s.selection()
	broker, err := s.rangedFlag("broker", 0, math.MaxInt32)
	if err = cmp.Or(setErr, err); err != nil {
		return producerScope{}, err
	}
	partitions, err := s.selectedPartitions(ctx, set)
	held := slices.DeleteFunc(slices.Clone(partitions), func(p kadm.PartitionDetail) bool {
		return broker >= 0 && !slices.Contains(p.Replicas, int32(broker)) && !set.Lookup(p.Topic, p.Partition)
	})
	if len(held) == 0 && len(partitions) > 0 {
		return producerScope{}, refusalf(kerr.ReplicaNotAvailable, "broker %d holds no replica of those partitions", broker)
	}
	return producerScope{setOfPartitions(held), int32(broker), err}, nil
}

func runDescribeProducers(ctx context.Context, s *session) error {
	scope, err := s.producerScope(ctx)
	var described kadm.DescribedProducersTopics
	switch {
	case err != nil:
		return err
	case len(scope.set) == 0:
	case scope.broker >= 0:
		described, err = s.admin.DescribeBrokerProducers(ctx, scope.broker, scope.set)
	default:
		described, err = s.admin.DescribeProducers(ctx, scope.set)
	}
	r := tableReport(mapEach(described.SortedProducers(), producerStateOf), producerHeaders("LAST-SEQUENCE"), func(p producerState) []cell {
		return p.row(optional(p.LastSequence))
	})
	described.EachPartition(func(p kadm.DescribedProducersPartition) { r.answered += countTrue(p.Err == nil) })
	return s.print(r, errors.Join(scope.err, err))
}

func findHangingCommand() *command {
	return &command{
		name: "find-hanging-transactions", category: categoryTransactions, operands: "[TOPIC…]",
		summary: "Find open transactions that no coordinator will ever end",
		details: "It compares each leader's open transactions with the coordinators' view. A hanging transaction stops read_committed consumers " +
			"and compaction at its first offset. One whose coordinator cannot be heard is reported as an error, never as hanging.",
		examples: []string{"kroute find-hanging-transactions", "kroute find-hanging-transactions orders --max-transaction-timeout 5m"},
		flags: selectionFlags(
			brokerIDFlag("only partitions with a replica on this `BROKER`"),
			&cli.StringFlag{Name: "max-transaction-timeout", Value: "15m", Usage: "ignore transactions written to within this `DURATION`; a bare number is minutes"},
		),
		run: runFindHanging,
	}
}

type checkedTransaction struct {
	producerState
	ID *string `json:"transactional_id"`

	Status itemStatus `json:"status,omitempty"`
}

func checkedTransactionOf(t *admin.CheckedTransaction) checkedTransaction {
	checked := checkedTransaction{producerState: producerStateOf(&t.DescribedProducer)}
	if t.TxnID != "" {
		checked.ID = &t.TxnID
	}
	return checked
}

func runFindHanging(ctx context.Context, s *session) error {
	minAge, err := s.durationOrCount("max-transaction-timeout", "m")
	if err != nil {
		return err
	}
	scope, err := s.producerScope(ctx)
	if err != nil {
		return err
	}
	var hanging []admin.CheckedTransaction
	if len(scope.set) > 0 {
		hanging, err = s.admin.FindHangingTransactions(ctx, scope.set, minAge)
	}
	results, checked := mapEach(hanging, checkedTransactionOf), 0
	failed := failedItems(err)
	scope.set.Each(func(topic string, partition int32) { checked += countTrue(failed.of(topic, partition) == nil) })
	r := newReport(results, func(p *page) {
		p.table(producerHeaders("TRANSACTIONAL-ID")...)
		for _, t := range results {
			p.row(t.row(optionalText(t.ID))...)
		}
		for _, t := range results {
			flags := []string{"--start-offset", strconv.FormatInt(*t.StartOffset, 10)}
			p.linef(tonePlain, "To abort: %s", s.suggest("abort-transaction", flags, fmt.Sprintf("%s:%d", t.Topic, t.Partition)))
		}
		if len(results) == 0 && checked > 0 {
			p.linef(toneGood, "No hanging transaction in %s.", counted(checked, "partition"))
		}
	})
	r.answered += checked
	return s.print(r, errors.Join(scope.err, err))
}
