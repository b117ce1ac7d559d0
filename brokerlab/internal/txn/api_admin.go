package txn

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
)

func (s *Service) describeTransactions(r *api.Request, req *kmsg.DescribeTransactionsRequest) {
	states := make([]kmsg.DescribeTransactionsResponseTransactionState, len(req.TransactionalIDs))
	answered := api.NewCountdown(func() { r.Reply(&kmsg.DescribeTransactionsResponse{TransactionStates: states}) })
	defer answered.Finish()
	for i, id := range req.TransactionalIDs {
		answered.Add()
		answer := func(t *transaction, err error) {
			states[i] = s.describe(r, id, t, err)
			answered.Finish()
		}
		switch {
		case !s.mayTransaction(r, kmsg.ACLOperationDescribe, id):
			answer(nil, kerr.TransactionalIDAuthorizationFailed)
		case id == "":
			answer(nil, kerr.InvalidRequest)
		default:
			coordinator.ScheduleReadOperation(s.Runtime, s.partitionOf(id),
				func(sh *Shard, view coordinator.View) (*transaction, error) {
					if t, ok := sh.ids.Get(view, id); ok {
						return t, nil
					}
					return nil, kerr.TransactionalIDNotFound
				}).Then(answer)
		}
	}
}

// describe leaves out the topics that the client may not see.
func (s *Service) describe(
	r *api.Request, id string, t *transaction, err error,
) kmsg.DescribeTransactionsResponseTransactionState {
	d := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: codeFor(r, id, err)}
	if err != nil {
		return d
	}
	d.State, d.TimeoutMillis, d.StartTimestamp = t.State.String(), t.TimeoutMillis, t.StartTimestamp
	d.ProducerID, d.ProducerEpoch = t.ProducerID, t.ProducerEpoch
	for _, topic := range t.Topics {
		if s.mayTopic(r, kmsg.ACLOperationDescribe, topic.Topic) {
			d.Topics = append(d.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{
				Topic: topic.Topic, Partitions: topic.Partitions,
			})
		}
	}
	return d
}

func (s *Service) listTransactions(r *api.Request, req *kmsg.ListTransactionsRequest) {
	resp := new(kmsg.ListTransactionsResponse)
	for _, name := range req.StateFilters {
		if !slices.Contains(kmsg.TransactionStateStrings(), name) {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, name)
		}
	}
	expr := "(?s).*"
	if p := req.TransactionalIDPattern; p != nil && *p != "" {
		expr = *p
	}
	pattern, err := regexp.Compile(expr)
	if err != nil {
		r.Reply(&kmsg.ListTransactionsResponse{ErrorCode: kerr.InvalidRegularExpression.Code})
		return
	}
	pattern.Longest()
	coordinator.ScheduleReadAllOperation(s.Runtime, (*Shard).list).Then(func(records []Record, err error) {
		resp.ErrorCode = coordinator.ErrorCode(err)
		now := time.Now().UnixMilli()
		for _, record := range records {
			id, t := record.id, record.value
			switch {
			case len(req.StateFilters) > 0 && !slices.Contains(req.StateFilters, t.State.String()):
			case len(req.ProducerIDFilters) > 0 && !slices.Contains(req.ProducerIDFilters, t.ProducerID):
			case req.DurationFilterMillis >= 0 && now-t.StartTimestamp <= req.DurationFilterMillis:
			case pattern.FindString(id) != id:
			case s.mayTransaction(r, kmsg.ACLOperationDescribe, id):
				resp.TransactionStates = append(resp.TransactionStates, kmsg.ListTransactionsResponseTransactionState{
					TransactionalID: id, ProducerID: t.ProducerID, TransactionState: t.State.String(),
				})
			}
		}
		r.Reply(resp)
	})
}

// OpenIDs returns the ids of the active shards that have an unfinished transaction, sorted.
func (s *Service) OpenIDs() (ids []string) {
	list := func(sh *Shard, view coordinator.View) ([]Record, error) { return sh.list(view), nil }
	for _, shard := range s.Runtime.Stats().Shards {
		// A shard that is loading or gone fails the read, and so adds nothing.
		records, _ := coordinator.ScheduleReadOperation(s.Runtime, shard.Partition, list).Wait(context.Background())
		for _, r := range records {
			if r.value.State == kmsg.TransactionStateOngoing || prepared(r.value) {
				ids = append(ids, r.id)
			}
		}
	}
	slices.Sort(ids)
	return ids
}
