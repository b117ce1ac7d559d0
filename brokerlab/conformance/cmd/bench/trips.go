package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Round trips are counted by the clock, so that a sleep counts too: on so few
// groups, all the work of a call takes less than one round trip this long.
const (
	tripTime  = 50 * time.Millisecond
	fewGroups = 50
)

func (b *bench) addTrips(work string, s *server, scores []score, bound float64) {
	text := func(s score) string { return fmt.Sprintf("%d (%s)", s.elapsed/tripTime, duration(s.elapsed)) }
	b.add(row{tripTable, "Round trips: " + work, s.name, text(scores[0]), "kadm", text(scores[1]), "",
		atMost(float64(scores[0].elapsed/tripTime), bound, "")})
}

func (b *bench) roundTrips(ctx context.Context, s *server) error {
	if err := s.grow(ctx, fewGroups); err != nil {
		return err
	}
	// Kafka's first answers are slow enough to pass for round trips.
	nearby, err := newPair(s.seeds, 0)
	if err != nil {
		return err
	}
	defer nearby.close()
	if _, err := race(ctx, 3*time.Second, s.wantLag(fewGroups), nearby.cold(nearby.lag())...); err != nil {
		return err
	}
	p, err := newPair(s.seeds, tripTime)
	if err != nil {
		return err
	}
	defer p.close()
	for _, c := range []struct {
		work     string
		groups   int
		entrants []entrant
		bound    float64
	}{
		{"lag of one group, warm", 1, p.lag(groupName(0)), 2},
		{"lag of all groups, warm", fewGroups, p.lag(), 3},
		{"lag of one group, cold", 1, p.cold(p.lag(groupName(0))), 6},
		{"lag of all groups, cold", fewGroups, p.cold(p.lag()), 8},
	} {
		scores, err := race(ctx, 0, s.wantLag(c.groups), c.entrants...)
		if err != nil {
			return err
		}
		b.addTrips(c.work, s, scores, c.bound)
	}
	return nil
}

func (b *bench) movedOwners(ctx context.Context, s *server) error {
	const topic = "moving"
	if err := s.grow(ctx, fewGroups); err != nil {
		return err
	}
	cl, err := s.loader()
	if err != nil {
		return err
	}
	defer cl.Close()
	if err := s.createTopics(ctx, cl, 1, 3, topic); err != nil {
		return err
	}
	p, err := newPair(s.seeds, tripTime)
	if err != nil {
		return err
	}
	defer p.close()
	// Both clients get connections to every broker.
	for _, e := range p.lag() {
		if _, err := e.call(ctx); err != nil {
			return err
		}
	}

	group := groupName(0)
	var hash int32 // Java's, which picks the group's partition.
	for _, c := range group {
		hash = 31*hash + c
	}
	for _, c := range []struct {
		work      string
		topic     string
		partition int32
		entrants  []entrant
		probe     kmsg.Request
	}{
		{"commits after the coordinator moved", "__consumer_offsets", max(hash, -hash) % 50, p.commits(group),
			&kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}},
		{"end offset after the leader moved", topic, 0, p.endOffsets(topic),
			&kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: topic,
				Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: -1, CurrentLeaderEpoch: -1}}}}}},
	} {
		for i, e := range c.entrants {
			c.entrants[i].prepare = func(ctx context.Context) error {
				if _, err := e.call(ctx); err != nil { // It learns the owner that is about to go.
					return err
				}
				return moveLeader(ctx, cl, c.topic, c.partition, c.probe)
			}
		}
		scores, err := race(ctx, 0, digest{}, c.entrants...)
		if err != nil {
			return err
		}
		b.addTrips(c.work, s, scores, 3)
	}
	return nil
}

// moveLeader hands a partition to its next replica. It returns once every broker
// names the new leader, and only that one answers the probe.
func moveLeader(ctx context.Context, cl *kgo.Client, topic string, partition int32, probe kmsg.Request) error {
	describe := func(broker int32) (p kmsg.MetadataResponseTopicPartition, err error) {
		resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(ctx,
			cl.Broker(int(broker)))
		if err != nil {
			return p, err
		}
		for _, p := range resp.Topics[0].Partitions {
			if p.Partition == partition {
				return p, nil
			}
		}
		return p, kerr.UnknownTopicOrPartition
	}
	before, err := describe(1)
	if err != nil {
		return err
	}
	next := slices.Index(before.Replicas, before.Leader) + 1
	replicas := slices.Concat(before.Replicas[next:], before.Replicas[:next])
	var assignment kadm.AlterPartitionAssignmentsReq
	assignment.Assign(topic, partition, replicas)
	adm := kadm.NewClient(cl)
	if _, err := adm.AlterPartitionAssignments(ctx, assignment); err != nil {
		return err
	}
	return until(ctx, func() error {
		_, err := adm.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {partition: {}}})
		for _, broker := range replicas {
			after, describeErr := describe(broker)
			resp, probeErr := cl.Broker(int(broker)).Request(ctx, probe)
			if err = cmp.Or(err, describeErr, probeErr); err != nil {
				return err
			}
			if after.Leader != replicas[0] || served(resp) != (broker == replicas[0]) {
				return fmt.Errorf("broker %d has not seen %s/%d move to %d", broker, topic, partition, replicas[0])
			}
		}
		return nil
	})
}

func served(resp kmsg.Response) bool {
	if fetched, ok := resp.(*kmsg.OffsetFetchResponse); ok {
		return fetched.Groups[0].ErrorCode == 0
	}
	return resp.(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0].ErrorCode == 0
}

// deadSeed puts a seed that accepts connections and never answers in place of the first.
func (b *bench) deadSeed(ctx context.Context, s *server) error {
	if err := s.grow(ctx, fewGroups); err != nil {
		return err
	}
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer silent.Close()
	healthy, err := newPair(s.seeds, networkDelay)
	if err != nil {
		return err
	}
	defer healthy.close()
	sick, err := newPair(append([]string{silent.Addr().String()}, s.seeds[1:]...), networkDelay)
	if err != nil {
		return err
	}
	defer sick.close()

	entrants := sick.cold(sick.lag())
	scores, err := race(ctx, time.Second, s.wantLag(fewGroups), entrants[0], healthy.cold(healthy.lag())[0])
	if err != nil {
		return err
	}
	const work = "Cold lag with one silent seed, at 20 ms"
	slower := float64(scores[0].elapsed) / float64(scores[1].elapsed)
	b.add(row{
		tripTable, work, s.name, duration(scores[0].elapsed), "three healthy seeds",
		duration(scores[1].elapsed), times(slower), atMost(slower, 1.2, "×"),
	})

	theirs, err := slowestTry(ctx, entrants[1])
	if err != nil {
		return fmt.Errorf("kadm: %w", err)
	}
	b.add(row{
		table: tripTable, work: work, server: s.name,
		ours: duration(scores[0].elapsed), peer: "kadm, at its slowest", theirs: theirs,
	})
	return nil
}

// slowestTry is for kadm, which picks a seed at random and waits out a timeout
// if that one is silent.
func slowestTry(ctx context.Context, e entrant) (string, error) {
	var slowest time.Duration
	for range 10 {
		short, cancel := context.WithTimeout(ctx, 2*time.Second)
		cost, _, err := trial(short, e)
		cancel()
		if errors.Is(short.Err(), context.DeadlineExceeded) {
			return "over 2 s", nil
		} else if err != nil {
			return "", err
		}
		slowest = max(slowest, cost.elapsed)
	}
	return duration(slowest), nil
}
