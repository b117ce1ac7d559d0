package admin_test

import (
	"cmp"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// commitInTransaction leaves a commit of group g in a partition of t1 pending, and
// returns the function that ends its transaction.
func (r *rig) commitInTransaction(id string, partition int32, offset int64) (end func()) {
	r.Helper()
	p := r.initProducer(id)
	added := ask[*kmsg.AddOffsetsToTxnResponse](r, &kmsg.AddOffsetsToTxnRequest{
		TransactionalID: id, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g",
	}, resolver.MaxVersion(3))
	committed := ask[*kmsg.TxnOffsetCommitResponse](r, &kmsg.TxnOffsetCommitRequest{
		TransactionalID: id, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g", Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic:      "t1",
			Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset}},
		}},
	}, resolver.MaxVersion(3))
	r.must(kerr.ErrorForCode(cmp.Or(added.ErrorCode, committed.Topics[0].Partitions[0].ErrorCode)))
	return func() {
		ended := ask[*kmsg.EndTxnResponse](r, &kmsg.EndTxnRequest{
			TransactionalID: id, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: true,
		}, resolver.MaxVersion(3))
		r.must(kerr.ErrorForCode(ended.ErrorCode))
	}
}

// threeCommits gives group g a commit of 1 in each of three partitions of t1.
func (r *rig) threeCommits() {
	r.Helper()
	r.topic("t1", []int32{1}, []int32{2}, []int32{3})
	r.must(errOnly(r.CommitOffsets(r.ctx, "g", kadm.Offsets{"t1": {0: {At: 1}, 1: {At: 1}, 2: {At: 1}}})))
}

func commitsIn(offsets kadm.Offsets) (commits []int64) {
	for _, o := range offsets.Sorted() {
		commits = append(commits, o.At)
	}
	return commits
}

func TestBusy_StablePartitionsAreKept(t *testing.T) {
	reads := map[string]func(r *rig) (kadm.Offsets, error){
		"DescribeGroupOffsets": func(r *rig) (kadm.Offsets, error) {
			groups, err := r.DescribeGroupOffsets(r.ctx, "g")
			return groups[0].Offsets, err
		},
		"FetchOffsets": func(r *rig) (kadm.Offsets, error) {
			fetched, err := r.With(admin.RequireStable()).FetchOffsets(r.ctx, "g")
			return fetched.Offsets(), err
		},
	}
	for name, read := range reads {
		for _, version := range []int16{7, 9} {
			t.Run(fmt.Sprint(name, " v", version), func(t *testing.T) {
				onRig(t, brokerlab.Config{MaxVersions: map[kmsg.Key]int16{kmsg.OffsetFetch: version}}, func(r *rig) {
					r.threeCommits()
					end := r.commitInTransaction("x1", 0, 5)
					var offsets kadm.Offsets
					var err error
					var reading sync.WaitGroup
					reading.Go(func() { offsets, err = read(r) })

					// The next transaction begins before this one ends, so the group is never stable as a whole.
					time.Sleep(time.Second)
					r.commitInTransaction("x2", 1, 7)
					end()
					reading.Wait()
					r.must(err)
					same(r, "commits", commitsIn(offsets), []int64{5, 1, 1})
					fetches := r.sent(kmsg.OffsetFetch)
					last := fetches[len(fetches)-1].Request.(*kmsg.OffsetFetchRequest)
					if version >= 8 {
						same(r, "partitions asked for again", last.Groups[0].Topics[0].Partitions, []int32{0})
					}
				})
			})
		}
	}
}

func TestBusy_ACommitThatStaysUnstableIsNamed(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.threeCommits()
		r.commitInTransaction("x1", 1, 5)
		groups, err := r.DescribeGroupOffsets(r.ctx, "g")
		r.failures(err, "g UNSTABLE_OFFSET_COMMIT")
		same(r, "stable commits", commitsIn(groups[0].Offsets), []int64{1, 1})
		r.failures(errOnly(r.With(admin.RequireStable()).FetchOffsets(r.ctx, "g")), "t1/1 UNSTABLE_OFFSET_COMMIT")

		fetched, err := r.FetchOffsets(r.ctx, "g")
		r.must(err)
		same(r, "finished commits", commitsIn(fetched.Offsets()), []int64{1, 1, 1})
	})
}
