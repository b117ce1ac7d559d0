package main

import (
	"context"
	"fmt"
	"time"
)

// networkDelay is the round-trip time that the rows "at 20 ms" add.
const networkDelay = 20 * time.Millisecond

func (b *bench) lag(ctx context.Context, s *server) error {
	if err := s.grow(ctx, usualGroups); err != nil {
		return err
	}
	want := s.wantLag(s.groups)
	if err := b.lagNearby(ctx, s, want); err != nil {
		return err
	}

	for _, rtt := range []time.Duration{0, networkDelay} {
		if err := b.lagAgainstSarama(ctx, s, want, rtt); err != nil {
			return err
		}
	}

	p, err := newPair(s.seeds, networkDelay)
	if err != nil {
		return err
	}
	defer p.close()
	scores, err := race(ctx, 4*time.Second, want, p.lag()...)
	if err != nil {
		return err
	}
	b.faster(lagTable, "Warm, at 20 ms", s.name, scores[0], scores[1], 2.5)
	if scores, err = race(ctx, 4*time.Second, want, p.cold(p.lag())...); err != nil {
		return err
	}
	b.faster(lagTable, "Cold, at 20 ms", s.name, scores[0], scores[1], 2)
	return nil
}

// lagNearby races kadm and Java with no added delay.
func (b *bench) lagNearby(ctx context.Context, s *server, want digest) error {
	p, err := newPair(s.seeds, 0)
	if err != nil {
		return err
	}
	defer p.close()
	java, stop, err := b.javaLag(ctx, s.seeds)
	if err != nil {
		return err
	}
	defer stop()

	scores, err := race(ctx, 8*time.Second, want, append(p.lag(), java)...)
	if err != nil {
		return err
	}
	b.faster(lagTable, "Warm", s.name, scores[0], scores[1], s.bound(2.5, 4))
	b.faster(lagTable, "Warm", s.name, scores[0], scores[2], 0)
	b.leaner(lagTable, "Warm, bytes allocated", s.name, scores[0], scores[1], 4)
	return nil
}

// lagAgainstSarama races the fastest peer. It sends each coordinator one OffsetFetch, and
// so also stands for what the plain way costs the brokers.
func (b *bench) lagAgainstSarama(ctx context.Context, s *server, want digest, rtt time.Duration) error {
	p, err := newPair(s.seeds, rtt)
	if err != nil {
		return err
	}
	defer p.close()
	sarama, err := newSarama(s.seeds, p.dial)
	if err != nil {
		return err
	}
	defer sarama.Close()
	ours, theirs := p.lag()[0], saramaLag(sarama)
	bound := s.bound(0, 2)
	if rtt == 0 {
		bound = s.bound(0, 1.6)
		if _, err := s.cpuTime(); err == nil && s.kafka != nil {
			ours.serverCPU, theirs.serverCPU = s.cpuTime, s.cpuTime
		}
	}
	scores, err := race(ctx, time.Duration(s.bound(3, 12))*time.Second, want, ours, theirs)
	if err != nil {
		return err
	}
	b.faster(lagTable, "Warm"+atDelay(rtt), s.name, scores[0], scores[1], bound)
	if ours.serverCPU != nil {
		share := float64(scores[0].cpu) / float64(scores[1].cpu)
		b.add(row{
			lagTable, "Warm, the brokers' CPU time", s.name, duration(scores[0].cpu), theirs.name,
			duration(scores[1].cpu), times(share), atMost(share, 0.85, "×"),
		})
	}
	return nil
}

// bound chooses the figure for this kind of server.
func (s *server) bound(onLab, onKafka float64) float64 {
	if s.kafka == nil {
		return onLab
	}
	return onKafka
}

func (b *bench) lagWithMembers(ctx context.Context, s *server) error {
	if err := s.grow(ctx, usualGroups); err != nil {
		return err
	}
	if err := s.addMembers(ctx); err != nil {
		return fmt.Errorf("adding members: %w", err)
	}
	for _, rtt := range []time.Duration{0, networkDelay} {
		p, err := newPair(s.seeds, rtt)
		if err != nil {
			return err
		}
		scores, err := race(ctx, 2*time.Second, s.wantLag(s.groups), p.lag()...)
		p.close()
		if err != nil {
			return err
		}
		b.faster(lagTable, "Warm, a tenth with members"+atDelay(rtt), s.name, scores[0], scores[1], 0)
	}
	return nil
}

func atDelay(rtt time.Duration) string {
	if rtt == 0 {
		return ""
	}
	return fmt.Sprintf(", at %d ms", rtt.Milliseconds())
}

// scale compares kroute with itself, on two labs that differ tenfold in one size.
func (b *bench) scale(ctx context.Context) error {
	if !b.wants("scale") {
		return nil
	}
	for _, c := range []struct {
		work         string
		small, large dataset
	}{
		{"Lag of 100,000 groups", dataset{500, 12, usualGroups}, dataset{500, 12, 10 * usualGroups}},
		{"Lag over 100,000 partitions", dataset{1000, 10, 500}, dataset{10_000, 10, 5000}},
	} {
		scores, err := raceSizes(ctx, c.small, c.large)
		if err != nil {
			return fmt.Errorf("scale: %w", err)
		}
		small, large := scores[0], scores[1]
		slower, larger := float64(large.elapsed)/float64(small.elapsed), float64(large.memory)/float64(small.memory)
		b.add(row{
			scaleTable, c.work, "lab", duration(large.elapsed), "a tenth of it",
			duration(small.elapsed), times(slower), atMost(slower, 12, "×"),
		})
		b.add(row{
			scaleTable, c.work + ", bytes allocated", "lab", megabytes(large.memory),
			"a tenth of it", megabytes(small.memory), times(larger), atMost(larger, 12, "×"),
		})
	}
	return nil
}

func raceSizes(ctx context.Context, sizes ...dataset) ([]score, error) {
	var entrants []entrant
	for _, size := range sizes {
		s, err := startChild(ctx, "lab", dataset{topics: size.topics, partitions: size.partitions},
			"offsets.topic.replication.factor=1", noLinger)
		if err != nil {
			return nil, err
		}
		defer s.close()
		if err := s.grow(ctx, size.groups); err != nil {
			return nil, err
		}
		p, err := newPair(s.seeds, 0)
		if err != nil {
			return nil, err
		}
		defer p.close()
		e := p.lag()[0]
		e.want = s.wantLag(s.groups)
		entrants = append(entrants, e)
	}
	return race(ctx, 6*time.Second, digest{}, entrants...)
}
