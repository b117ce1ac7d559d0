package group

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/coordtest"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

const (
	initialDelay     = 3 * time.Second
	session          = 10 * time.Second
	rebalanceTimeout = 30 * time.Second
	retention        = time.Hour
	retentionCheck   = 10 * time.Minute
)

// A rig is a service with one shard, on a log that the test controls. Topics
// orders and refunds have four partitions each.
type rig struct {
	*Service
	*coordtest.Leadership
	t       *testing.T
	log     *coordtest.Log
	mux     api.Mux
	image   atomic.Pointer[metadata.Image]
	verdict func(done func(int16))
}

func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t, coordtest.NewLog())) })
}

func newRig(t *testing.T, log *coordtest.Log) *rig {
	r := &rig{t: t, log: log, verdict: func(done func(int16)) { done(0) }}
	r.image.Store(&metadata.Image{Features: metadata.FeaturesAt(metadata.NewestMetadata)})
	r.setTopic("orders", 4)
	r.setTopic("refunds", 4)
	cfg := Config{
		InitialRebalanceDelay: initialDelay, MinSessionTimeout: time.Second,
		MaxSessionTimeout: time.Hour, MaxClassicMembers: 3,
		ConsumerTimes: func(string) (_, _ time.Duration) { return time.Second, session },
		Assignors:     []string{uniformAssignor, rangeAssignor}, MaxConsumerMembers: 3,
		Upgrades: true, Downgrades: true, Image: r.image.Load,
		MaxMetadataBytes: 10, Retention: retention, RetentionCheckInterval: retentionCheck,
	}
	loader := coordinator.NewLoader(coordinator.LoaderConfig[Record]{
		Reader: log, Codec: Codec{}, BufferBytes: 300, CommitInterval: 5,
	})
	t.Cleanup(loader.Close)
	r.Service = &Service{
		Config: cfg, Authorize: coordtest.AllowAll, Image: r.image.Load, Partitions: func() int32 { return 1 },
		CheckClaim: func(_ *api.Request, _ api.Claim, done func([]int16)) {
			r.verdict(func(code int16) { done([]int16{code}) })
		},
		Runtime: coordinator.New(coordinator.Config[*Shard, Record]{
			NewShard: func(_ int32, host coordinator.Host[Record]) *Shard { return NewShard(cfg, host) },
			Codec:    Codec{}, Writer: log, Loader: loader,
		}),
	}
	t.Cleanup(r.Runtime.Close)
	r.Register(&r.mux)
	r.Leadership = coordtest.Lead(r.Runtime)
	return r
}

func idOf(topic string) (id metadata.TopicID) {
	copy(id[:], topic)
	return id
}

func (r *rig) setTopic(name string, partitions int) {
	next := *r.image.Load()
	next.Offset++
	next.Topics = next.Topics.With(map[string]*metadata.Topic{name: {
		Name: name, ID: idOf(name), Partitions: slices.Repeat([]*metadata.Partition{{}}, partitions),
	}})
	r.image.Store(&next)
}

func ask[R kmsg.Response](r *rig, req kmsg.Request) R {
	r.t.Helper()
	return coordtest.Send[R](r.t, &r.mux, req).Response()
}

func (r *rig) wantCode(what string, code int16, want error) {
	r.t.Helper()
	coordtest.WantCode(r.t, what, code, want)
}

func (r *rig) wantText(got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Fatalf("got  %s\nwant %s", got, want)
	}
}

// wantGroups checks the listing, as "id type state" joined by commas.
func (r *rig) wantGroups(want string) {
	r.t.Helper()
	var groups []string
	for _, g := range ask[*kmsg.ListGroupsResponse](r, &kmsg.ListGroupsRequest{Version: 5}).Groups {
		groups = append(groups, fmt.Sprint(g.Group, " ", g.GroupType, " ", g.GroupState))
	}
	slices.Sort(groups)
	r.wantText(strings.Join(groups, ", "), want)
}

func commitRequest(
	group, member string, generation int32, topic string, partition int32, offset int64,
) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: 9, Group: group, MemberID: member, Generation: generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset}},
		}},
	}
}

// commit sets group g's offset for partition 0 of a topic.
func (r *rig) commit(member string, generation int32, topic string, offset int64, want error) {
	r.t.Helper()
	resp := ask[*kmsg.OffsetCommitResponse](r, commitRequest("g", member, generation, topic, 0, offset))
	r.wantCode("commit", resp.Topics[0].Partitions[0].ErrorCode, want)
}

func txnCommitRequest(
	group string, producer int64, topic string, partition int32, offset int64,
) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		Version: 4, TransactionalID: "t", Group: group, ProducerID: producer, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic:      topic,
			Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset}},
		}},
	}
}

func (r *rig) endTransaction(producer int64, commit bool) {
	r.Runtime.ScheduleMarker(0, coordinator.Marker{Producer: coordinator.Producer{ID: producer}, Commit: commit})
	synctest.Wait()
}

// wantOffsets checks all of group g's offsets, as "topic=offset" or "topic!code".
func (r *rig) wantOffsets(stable bool, want string) {
	r.t.Helper()
	resp := ask[*kmsg.OffsetFetchResponse](r, &kmsg.OffsetFetchRequest{
		Version: 9, RequireStable: stable, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", MemberEpoch: -1}},
	}).Groups[0]
	r.wantCode("fetch", resp.ErrorCode, nil)
	var got []string
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode != 0 {
				got = append(got, fmt.Sprintf("%s!%d", t.Topic, p.ErrorCode))
			} else {
				got = append(got, fmt.Sprintf("%s=%d", t.Topic, p.Offset))
			}
		}
	}
	r.wantText(strings.Join(got, " "), want)
}
