package admin_test

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
)

// wantOffsets returns a check of one topic's offsets, by partition.
func (l *groupLab) wantOffsets(topic string, want ...int64) func(kadm.ListedOffsets, error) {
	return func(listed kadm.ListedOffsets, err error) {
		l.t.Helper()
		var got []int64
		for _, p := range slices.Sorted(maps.Keys(listed[topic])) {
			got = append(got, listed[topic][p].Offset)
		}
		if err != nil || len(listed) != 1 || !slices.Equal(got, want) {
			l.t.Errorf("got %v, %v; want %v", listed, err, want)
		}
	}
}

func TestEachKindOfListedOffset(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		ctx := t.Context()
		l.topic("t", 3, 10, 20, 0)
		l.truncate("t", 1, 4)
		time.Sleep(time.Second)
		later := time.Now().UnixMilli()
		l.transact("x", "t", 1)
		l.ResetJournal()

		l.wantOffsets("t", 0, 4, 0)(l.client.ListStartOffsets(ctx, "t"))
		l.wantOffsets("t", 11, 20, 0)(l.client.ListEndOffsets(ctx))
		l.wantOffsets("t", 10, 20, 0)(l.client.ListCommittedOffsets(ctx, "t", "t"))
		l.wantOffsets("t", 10, 20, 0)(l.client.ListOffsetsAfterMilli(ctx, later, "t"))
		if newest, err := l.client.ListMaxTimestampOffsets(ctx, "t"); err != nil || newest["t"][0].Offset != 10 ||
			newest["t"][2].Offset != -1 {
			t.Errorf("got %v, %v", newest, err)
		}
		if wrong := l.Misroutes(); len(wrong) > 0 {
			t.Errorf("misroutes: %+v", wrong)
		}
	})
}

func TestWarmClientSeesWhatOthersDidToATopic(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		ctx, others := t.Context(), kadm.NewClient(l.others)
		wantPartitions := func(n int) {
			t.Helper()
			l.Settle()
			l.wantOffsets("t1", make([]int64, n)...)(l.client.ListEndOffsets(ctx, "t1"))
		}
		remove := func() {
			_, err := others.DeleteTopic(ctx, "t1")
			l.must(err)
			l.Settle()
		}
		l.must(l.CreateTopic("t1", 12, 1, nil))
		wantPartitions(12)
		_, err := others.UpdatePartitions(ctx, 24, "t1")
		l.must(err)
		wantPartitions(24)
		remove()
		l.must(l.CreateTopic("t1", 2, 1, nil))
		wantPartitions(2)
		remove()

		listed, err := l.client.ListEndOffsets(ctx, "t1")
		if _, created := l.Topic("t1"); created || len(listed["t1"]) != 1 ||
			!errors.Is(listed["t1"][-1].Err, kerr.UnknownTopicOrPartition) || err == nil {
			t.Errorf("got %v, %v; created: %v", listed, err, created)
		}
	})
}

func TestEndOffsetsFollowAStoppedLeader(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t1", 3, 1, 2, 3)
		l.wantOffsets("t1", 1, 2, 3)(l.client.ListEndOffsets(t.Context(), "t1"))
		l.must(l.StopBroker(2))
		l.wantOffsets("t1", 1, 2, 3)(l.client.ListEndOffsets(t.Context(), "t1"))
	})
}

func TestOffsetWritesHaveAResultForEachPartition(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		ctx, g := t.Context(), l.groupOn(2, "g")
		l.topic("t", 3, 5, 5)
		at := func(offsets ...int64) (os kadm.Offsets) {
			for p, offset := range offsets {
				os.AddOffset("t", int32(p), offset, -1)
			}
			return os
		}
		if _, err := l.client.CommitOffsets(ctx, g, at(1, -1)); err == nil {
			t.Error("-1 was committed")
		}
		_, commitErr := l.client.CommitOffsets(ctx, g, nil)
		_, deleteErr := l.client.DeleteOffsets(ctx, g, kadm.TopicsSet{"t": nil})
		l.must(commitErr, deleteErr)
		l.wantNoWrites()

		committed, err := l.client.CommitOffsets(ctx, g, at(1, 2, 3))
		l.wantFailures(err, "t/2@2 UNKNOWN_TOPIC_OR_PARTITION")
		if committed["t"][1].Err != nil || committed["t"][2].Err == nil {
			t.Errorf("got %v", committed)
		}
		_, err = l.client.DeleteOffsets(ctx, g, kadm.TopicsSet{"t": {0: {}}})
		left, fetchErr := l.client.FetchOffsets(ctx, g)
		l.must(err, fetchErr)
		if len(left["t"]) != 1 || left["t"][1].At != 2 {
			t.Errorf("what is left is %v", left)
		}

		// A request that fails as a whole fails each partition.
		l.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Drop: true})
		_, err = l.client.CommitOffsets(l.within(time.Second), g, at(1, 2))
		l.wantFailures(err, "t/0@2 OUTCOME_UNKNOWN", "t/1@2 OUTCOME_UNKNOWN")
	})
}

func TestAnOffsetByTimeSkipsNoRecordThatMatches(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 10)
		time.Sleep(time.Second)
		l.Inject(brokerlab.Fault{
			Keys: []kmsg.Key{kmsg.ListOffsets}, Count: 1, Delay: time.Second / 2, AfterApply: true,
		})
		time.AfterFunc(time.Second/4, func() { l.produce(l.others, "t", 5) })
		l.wantOffsets("t", 10)(l.client.ListOffsetsAfterMilli(t.Context(), time.Now().UnixMilli(), "t"))
	})
}
