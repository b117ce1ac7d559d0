package group

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/coordtest"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

func (r *rig) txnCommit(producer, offset int64, want error) {
	r.t.Helper()
	resp := ask[*kmsg.TxnOffsetCommitResponse](r, txnCommitRequest("g", producer, "orders", 0, offset))
	r.wantCode("transactional commit", resp.Topics[0].Partitions[0].ErrorCode, want)
}

func TestCommitChecksEachPartition(t *testing.T) {
	inRig(t, func(r *rig) {
		r.commit("m", 1, "orders", 1, kerr.GroupIDNotFound)
		req := commitRequest("g", "", -1, "orders", 0, 5)
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.OffsetCommitRequestTopicPartition{Partition: 4},
			kmsg.OffsetCommitRequestTopicPartition{Partition: 1, Metadata: new("eleven long")})
		got := ask[*kmsg.OffsetCommitResponse](r, req).Topics[0].Partitions
		for i, want := range []error{nil, kerr.UnknownTopicOrPartition, kerr.OffsetMetadataTooLarge} {
			r.wantCode("commit", got[i].ErrorCode, want)
		}
		r.wantOffsets(false, "orders=5")
		r.wantGroups("g classic Empty")
	})
}

func TestTransactionalOffsets(t *testing.T) {
	inRig(t, func(r *rig) {
		r.commit("", -1, "orders", 1, nil)
		r.txnCommit(7, 2, nil)
		r.Failover(func() {})
		r.wantOffsets(false, "orders=1")
		r.wantOffsets(true, "orders!88")
		r.endTransaction(7, false)
		r.wantOffsets(true, "orders=1")

		r.txnCommit(7, 3, nil)
		r.endTransaction(8, true)
		r.wantOffsets(false, "orders=1")
		r.endTransaction(7, true)
		r.wantOffsets(true, "orders=3")

		r.txnCommit(7, 4, nil)
		r.commit("", -1, "orders", 5, nil)
		r.endTransaction(7, true)
		r.wantOffsets(true, "orders=5") // the later record wins
	})
}

func TestOffsetsThatWouldHangAreRefused(t *testing.T) {
	inRig(t, func(r *rig) {
		r.commit("", -1, "orders", 1, nil)
		r.verdict = func(done func(int16)) { done(kerr.InvalidTxnState.Code) }
		r.txnCommit(7, 2, kerr.InvalidTxnState)

		var verdict func(int16)
		r.verdict = func(done func(int16)) { verdict = done }
		call := coordtest.Send[*kmsg.TxnOffsetCommitResponse](r.t, &r.mux, txnCommitRequest("g", 7, "orders", 0, 3))
		r.endTransaction(7, true)
		verdict(0)
		r.wantCode("commit after the marker", call.Response().Topics[0].Partitions[0].ErrorCode, kerr.InvalidTxnState)
		r.wantOffsets(true, "orders=1")
	})
}

func TestDeletion(t *testing.T) {
	inRig(t, func(r *rig) {
		deleteGroup := func(want error) {
			r.t.Helper()
			r.wantCode("delete", ask[*kmsg.DeleteGroupsResponse](r,
				&kmsg.DeleteGroupsRequest{Groups: []string{"g"}}).Groups[0].ErrorCode, want)
		}
		deleteOffset := func(topic string, want error) {
			r.t.Helper()
			resp := ask[*kmsg.OffsetDeleteResponse](r,
				&kmsg.OffsetDeleteRequest{Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{
					{Topic: topic, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)},
				}})
			r.wantCode("delete offset", resp.Topics[0].Partitions[0].ErrorCode, want)
		}
		deleteGroup(kerr.GroupIDNotFound)
		a, _ := r.stablePair("", "")
		r.commit(a.id, 1, "orders", 1, nil)
		r.commit(a.id, 1, "refunds", 2, nil)
		deleteGroup(kerr.NonEmptyGroup)
		deleteOffset("orders", kerr.GroupSubscribedToTopic)
		deleteOffset("refunds", nil)
		r.wantOffsets(false, "orders=1")

		r.commit(a.id, 1, "refunds", 3, nil)
		r.TopicsDeleted(map[string][16]byte{"orders": idOf("orders")})
		synctest.Wait()
		r.wantOffsets(false, "refunds=3")

		coordtest.Elapse(session)
		r.log.FailNext(kerr.NotEnoughReplicas)
		deleteGroup(kerr.CoordinatorNotAvailable)
		r.wantOffsets(false, "refunds=3")
		deleteGroup(nil)
		r.wantGroups("")
		r.wantOffsets(false, "")
	})
}

func TestExpiry(t *testing.T) {
	t.Run("from the commit", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.commit("", -1, "orders", 1, nil)
			coordtest.Elapse(retention / 2)
			r.commit("", -1, "refunds", 2, nil)
			r.Failover(func() {})
			coordtest.Elapse(retention / 2)
			r.wantOffsets(false, "refunds=2")
			coordtest.Elapse(retention / 2)
			r.wantGroups("")
		})
	})
	t.Run("not while a member reads the topic", func(t *testing.T) {
		inRig(t, func(r *rig) {
			a, b := r.stablePair("", "")
			r.commit(a.id, 1, "orders", 1, nil)
			r.commit(a.id, 1, "refunds", 2, nil)
			for range (retention + retentionCheck) / (session - time.Second) {
				coordtest.Elapse(session - time.Second)
				a.beat(nil)
				b.beat(nil)
			}
			r.wantOffsets(false, "orders=1")
			coordtest.Elapse(retention - retentionCheck) // counted from when the group became empty
			r.wantOffsets(false, "orders=1")
			coordtest.Elapse(3 * retentionCheck)
			r.wantGroups("")
		})
	})
}

func TestOffsetsBelongToOneIncarnationOfATopic(t *testing.T) {
	inRig(t, func(r *rig) {
		oldID, newID := idOf("orders"), idOf("orders again")
		fetchByNewID := func() string {
			topics := []kmsg.OffsetFetchRequestGroupTopic{{TopicID: newID, Partitions: []int32{0}}}
			groups := []kmsg.OffsetFetchRequestGroup{{Group: "g", MemberEpoch: -1, Topics: topics}}
			resp := ask[*kmsg.OffsetFetchResponse](r, &kmsg.OffsetFetchRequest{Version: 10, Groups: groups})
			return fmt.Sprint(resp.Groups[0].Topics[0].Partitions[0].Offset)
		}
		r.commit("", -1, "orders", 5, nil)
		next := *r.image.Load()
		again := *next.Topics.ByName("orders")
		again.ID = newID
		next.Topics = next.Topics.With(map[string]*metadata.Topic{"orders": &again})
		r.image.Store(&next)
		r.Failover(func() {}) // the id must come back from the log
		r.wantText(fetchByNewID(), "-1")

		r.commit("", -1, "orders", 1, nil)
		r.TopicsDeleted(map[string][16]byte{"orders": oldID})
		synctest.Wait()
		r.wantText(fetchByNewID(), "1")
	})
}
