package txn

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/coordtest"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// endV2 returns the producer of the next transaction.
func (r *rig) endV2(p coordinator.Producer, commit bool, want error) coordinator.Producer {
	r.t.Helper()
	req := endRequest("t", p, commit)
	req.Version = api.EndTxnV2
	resp := coordtest.Send[*kmsg.EndTxnResponse](r.t, &r.mux, req).Response()
	coordtest.WantCode(r.t, "end", resp.ErrorCode, want)
	return coordinator.Producer{ID: resp.ProducerID, Epoch: resp.ProducerEpoch}
}

func (r *rig) wantProducer(got coordinator.Producer, id int64, epoch int16) {
	r.t.Helper()
	if got.ID != id || got.Epoch != epoch {
		r.t.Fatalf("got %+v, want producer %d at epoch %d", got, id, epoch)
	}
}

func TestEachEndRaisesTheEpoch(t *testing.T) {
	inRig(t, func(r *rig) {
		first := r.begin()
		r.setUnreachable(true)
		second := r.endV2(first, true, nil)
		r.wantProducer(second, first.ID, 1)
		r.endV2(first, true, kerr.ConcurrentTransactions)
		r.endV2(second, false, kerr.ConcurrentTransactions)
		r.Failover(func() { r.setUnreachable(false) })
		time.Sleep(time.Minute)
		r.want("CompleteCommit", "commit=true epoch=1 coordinator=4 [0]")

		r.wantProducer(r.endV2(first, true, nil), first.ID, 1)
		r.endV2(first, false, kerr.InvalidTxnState)
		r.endV2(second, true, kerr.InvalidTxnState)
		r.add(first, kerr.ProducerFenced, 0)
		r.wantProducer(r.endV2(second, false, nil), first.ID, 2)
		r.want("CompleteAbort")
		r.endV2(first, false, kerr.ProducerFenced)
	})
}

func TestTheLastEpochEndsWithANewProducerID(t *testing.T) {
	inRig(t, func(r *rig) {
		worn := newTransaction()
		worn.ProducerID, worn.ProducerEpoch, worn.TimeoutMillis = 7, lastEpoch, int32(timeout.Milliseconds())
		scheduleWrite(r.Service, "test", 0, func(s *Shard) (write, int, error) {
			return s.step(Record{"t", &worn}), 0, nil
		})
		synctest.Wait()
		r.add(producerOf(&worn), nil, 0)
		r.setUnreachable(true)
		next := r.endV2(producerOf(&worn), true, nil)
		r.wantProducer(next, 0, 0)
		r.add(next, kerr.ConcurrentTransactions, 0)
		r.endV2(next, false, kerr.ConcurrentTransactions)
		r.init(next, kerr.ConcurrentTransactions)
		r.Failover(func() { r.setUnreachable(false) })
		time.Sleep(time.Minute)
		r.want("CompleteCommit", "commit=true epoch=32767 coordinator=4 [0]")
		r.wantProducer(r.endV2(producerOf(&worn), true, nil), 0, 0)
		r.add(next, nil, 0)
	})
}

func TestAProducerThatTimedOutCanAbortAndGoOn(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Image().Features = map[string]int16{metadata.TransactionVersion: version2}
		p := r.begin()
		time.Sleep(timeout + 2*sweepEvery)
		r.want("CompleteAbort", "commit=false epoch=1 coordinator=2 [0]")
		r.endV2(p, true, kerr.InvalidTxnState)
		r.wantProducer(r.endV2(p, false, nil), p.ID, 1)
		r.wantProducer(r.init(p, nil), p.ID, 1)
	})
}
