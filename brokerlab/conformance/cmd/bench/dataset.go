package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// usualGroups is the size at which the headline rows are measured.
const usualGroups = 10_000

// A dataset is a function of its sizes, so the right answer is known without
// asking any client. Each group has committed in every partition of two topics.
type dataset struct {
	topics, partitions int
	groups             int // Those committed so far.
}

func topicName(t int) string { return fmt.Sprintf("topic-%05d", t) }
func groupName(g int) string { return fmt.Sprintf("group-%06d", g) }

func (d dataset) topicsOf(g int) []int { return []int{2 * g % d.topics, (2*g + 1) % d.topics} }
func endOffset(t, p int) int64         { return int64(3 + (t+p)%4) }
func commitOffset(g, t, p int) int64   { return int64(g+p) % (endOffset(t, p) + 1) }

func (d dataset) topicNames() []string {
	names := make([]string, d.topics)
	for t := range names {
		names[t] = topicName(t)
	}
	return names
}

// addLag is the line that every client's lag is reduced to. Lag.java has it too.
func (d *digest) addLag(group, topic string, partition int32, committed, end, lag int64) {
	d.addf("%s %s %d %d %d %d", group, topic, partition, committed, end, lag)
}

// wantLag returns the right lag of the first n groups.
func (d dataset) wantLag(n int) (want digest) {
	for g := range n {
		for _, t := range d.topicsOf(g) {
			for p := range d.partitions {
				at, end := commitOffset(g, t, p), endOffset(t, p)
				want.addLag(groupName(g), topicName(t), int32(p), at, end, end-at)
			}
		}
	}
	return want
}

// wantTotals returns the right total lag of each group.
func (d dataset) wantTotals() (want digest) {
	for g := range d.groups {
		var total int64
		for _, t := range d.topicsOf(g) {
			for p := range d.partitions {
				total += endOffset(t, p) - commitOffset(g, t, p)
			}
		}
		want.addf("%s %d", groupName(g), total)
	}
	return want
}

// loader returns a client for setting up, which is never measured.
func (s *server) loader() (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(s.seeds...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(100 * time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.DisableIdempotentWrite(),
		kgo.MaxBufferedRecords(1 << 20), kgo.RequestTimeoutOverhead(time.Minute), kgo.DisableClientMetrics(),
	}, s.login...)...)
}

// grow fills the server until it has the topics and n groups.
func (s *server) grow(ctx context.Context, n int) error {
	if s.groups >= n {
		return nil
	}
	cl, err := s.loader()
	if err != nil {
		return err
	}
	defer cl.Close()
	if s.groups == 0 {
		if err := s.fillTopics(ctx, cl); err != nil {
			return fmt.Errorf("filling topics: %w", err)
		}
	}
	// A broker serves one connection's requests one after another, hence several clients.
	const clients = 32
	commits, ctx := errgroup.WithContext(ctx)
	for client := range clients {
		var share []int
		for g := s.groups + client; g < n; g += clients {
			share = append(share, g)
		}
		commits.Go(func() error { return s.commit(ctx, share) })
	}
	err = commits.Wait()
	s.groups = n
	return err
}

func (s *server) commit(ctx context.Context, groups []int) error {
	cl, err := s.loader()
	if err != nil {
		return err
	}
	defer cl.Close()
	names := make([]string, len(groups))
	for i, g := range groups {
		names[i] = groupName(g)
	}
	kadm.NewClient(cl).FindGroupCoordinators(ctx, names...) // One look-up fills the client's cache.
	for i, g := range groups {
		req := &kmsg.OffsetCommitRequest{Group: names[i], Generation: -1}
		for _, t := range s.topicsOf(g) {
			topic := kmsg.OffsetCommitRequestTopic{
				Topic: topicName(t), Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, s.partitions),
			}
			for p := range topic.Partitions {
				topic.Partitions[p] = kmsg.OffsetCommitRequestTopicPartition{
					Partition: int32(p), Offset: commitOffset(g, t, p), LeaderEpoch: -1,
				}
			}
			req.Topics = append(req.Topics, topic)
		}
		err := until(ctx, func() error {
			resp, err := req.RequestWith(ctx, cl)
			if err != nil {
				return err
			}
			return kerr.ErrorForCode(errorCode(resp))
		})
		if err != nil {
			return fmt.Errorf("committing for %s: %w", names[i], err)
		}
	}
	return nil
}

func (s *server) fillTopics(ctx context.Context, cl *kgo.Client) error {
	// Kafka refuses more than 10,000 metadata records in one request.
	for names := range slices.Chunk(s.topicNames(), 500) {
		if err := s.createTopics(ctx, cl, s.partitions, max(s.replicas, 1), names...); err != nil {
			return err
		}
	}
	var records []*kgo.Record
	for t, name := range s.topicNames() {
		for p := range s.partitions {
			for range endOffset(t, p) {
				records = append(records, &kgo.Record{Topic: name, Partition: int32(p)})
			}
		}
	}
	return cl.ProduceSync(ctx, records...).FirstErr()
}

// createTopics returns once the topics' leaders serve them.
func (s *server) createTopics(
	ctx context.Context, cl *kgo.Client, partitions int, replicas int16, names ...string,
) error {
	adm := kadm.NewClient(cl)
	adm.SetTimeoutMillis(120_000)
	created, err := adm.CreateTopics(ctx, int32(partitions), replicas, nil, names...)
	if err = cmp.Or(err, created.Error()); err != nil {
		return err
	}
	if s.kafka != nil {
		if err := s.kafka.Settle(ctx, names...); err != nil {
			return err
		}
	}
	return until(ctx, func() error {
		ends, err := adm.ListEndOffsets(ctx, names...)
		return cmp.Or(err, ends.Error())
	})
}

// addMembers gives every tenth group one member, assigned all that the group
// has committed. Its session outlasts the run, so it needs no heartbeats.
func (s *server) addMembers(ctx context.Context) error {
	cl, err := s.loader()
	if err != nil {
		return err
	}
	defer cl.Close()
	joins, ctx := errgroup.WithContext(ctx)
	joins.SetLimit(16)
	for g := 0; g < s.groups; g += 10 {
		joins.Go(func() error { return s.join(ctx, cl, g) })
	}
	return joins.Wait()
}

func (s *server) join(ctx context.Context, cl *kgo.Client, g int) error {
	var subscription kmsg.ConsumerMemberMetadata
	var assignment kmsg.ConsumerMemberAssignment
	for _, t := range s.topicsOf(g) {
		assigned := kmsg.ConsumerMemberAssignmentTopic{Topic: topicName(t)}
		for p := range s.partitions {
			assigned.Partitions = append(assigned.Partitions, int32(p))
		}
		subscription.Topics = append(subscription.Topics, assigned.Topic)
		assignment.Topics = append(assignment.Topics, assigned)
	}
	join := &kmsg.JoinGroupRequest{Group: groupName(g), InstanceID: new("member"), ProtocolType: "consumer",
		SessionTimeoutMillis: 30 * 60_000, RebalanceTimeoutMillis: 60_000,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}}}
	joined, err := join.RequestWith(ctx, cl)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(joined.ErrorCode); err != nil {
		return err
	}
	sync := &kmsg.SyncGroupRequest{Group: join.Group, Generation: joined.Generation, MemberID: joined.MemberID,
		InstanceID: join.InstanceID, ProtocolType: joined.ProtocolType, Protocol: joined.Protocol,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{
			MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil),
		}}}
	synced, err := sync.RequestWith(ctx, cl)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(synced.ErrorCode)
}

// until polls for up to a minute for check to pass.
func until(ctx context.Context, check func() error) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := check(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}
