package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/diagnose"
)

// A census gathers the facts about placement that the balance commands diagnose. It starts from
// metadata. Each further read fills fields of its own, and leaves as unknown what it could not learn.
// They run at the same time, so none may copy a whole broker or partition.
type census struct {
	*session
	diagnose.Cluster
	live   []int32
	topics []string // sorted
}

func (s *session) newCensus(ctx context.Context) (*census, error) {
	m, err := s.admin.Metadata(ctx)
	if err != nil {
		return nil, err
	}
	v := &census{session: s}
	for _, b := range m.Brokers {
		broker := diagnose.Broker{ID: b.NodeID, Groups: diagnose.Unknown}
		if b.Rack != nil {
			broker.Rack = *b.Rack
		}
		v.Brokers, v.live = append(v.Brokers, broker), append(v.live, b.NodeID)
	}
	for _, t := range m.Topics.Sorted() {
		v.topics = append(v.topics, t.Topic)
		for _, p := range t.Partitions.Sorted() {
			v.Partitions = append(v.Partitions, diagnose.Partition{
				Topic: t.Topic, Partition: p.Partition, Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR,
				Sizes: slices.Repeat([]int64{diagnose.Unknown}, len(p.Replicas)), Rate: diagnose.Unknown, MinISR: diagnose.Unknown,
			})
		}
	}
	return v, nil
}

// gather runs the reads in parallel.
func gather(ctx context.Context, reads ...func(context.Context) error) error {
	errs := make([]error, len(reads))
	var wg sync.WaitGroup
	for i, read := range reads {
		wg.Go(func() { errs[i] = read(ctx) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

func (v *census) readSizes(ctx context.Context) error {
	all, err := v.admin.DescribeLogDirs(ctx, nil, v.live...)
	for i := range v.Partitions {
		p := &v.Partitions[i]
		for slot, id := range p.Replicas {
			for _, dir := range all[id] {
				if log, ok := dir.Topics[p.Topic][p.Partition]; ok && !log.IsFuture {
					p.Sizes[slot] = log.Size
				}
			}
		}
	}
	return errors.Join(err, v.hiddenTopics(all))
}

// hiddenTopics fails if a broker stores a topic that the metadata left out, as it silently does with
// those that the user may not describe. A drain or a stop would otherwise overlook them.
func (v *census) hiddenTopics(all kadm.DescribedAllLogDirs) error {
	hidden := map[string]bool{}
	all.Each(func(dir kadm.DescribedLogDir) {
		for topic := range dir.Topics {
			if _, listed := slices.BinarySearch(v.topics, topic); !listed {
				hidden[topic] = true
			}
		}
	})
	if len(hidden) == 0 {
		return nil
	}
	return fmt.Errorf("left out: %s that the brokers store and the metadata does not list; this user may lack Describe on them, "+
		"or they were just created or deleted", counted(len(hidden), "topic"))
}

// readRates estimates each partition's traffic from two readings of its end offset.
func (v *census) readRates(ctx context.Context) error {
	interval := v.flags.Duration("sample")
	if interval == 0 || len(v.topics) == 0 {
		return nil
	}
	// A broker that does not answer must leave time for the second reading.
	start := time.Now()
	firstCtx, cancel := context.WithTimeout(ctx, max(interval, v.timeout/2))
	defer cancel()
	first, firstErr := v.admin.ListEndOffsets(firstCtx, v.topics...)
	select {
	case <-time.After(time.Until(start.Add(interval))):
	case <-ctx.Done():
	}
	elapsed := time.Since(start)
	second, err := v.admin.ListEndOffsets(ctx, v.topics...)
	for i := range v.Partitions {
		p := &v.Partitions[i]
		from, sawFirst := first.Lookup(p.Topic, p.Partition)
		to, sawSecond := second.Lookup(p.Topic, p.Partition)
		if sawFirst && sawSecond && from.Err == nil && to.Err == nil && to.Offset >= from.Offset {
			p.Rate = float64(to.Offset-from.Offset) / elapsed.Seconds()
		}
	}
	if err != nil {
		return err
	}
	return firstErr
}

// checkSample rejects a time between two readings that leaves none for the readings themselves.
func (s *session) checkSample() error {
	if d := s.flags.Duration("sample"); d < 0 || d > s.timeout/2 {
		return usageErrorf("--sample must be from 0 to half of --timeout (%v)", s.timeout)
	}
	return nil
}

// countGroups leaves every count unknown if the listing is not whole.
func (v *census) countGroups(ctx context.Context) error {
	groups, err := v.admin.ListGroups(ctx)
	if err != nil {
		return err
	}
	counts := map[int32]int{}
	for _, g := range groups {
		counts[g.Coordinator]++
	}
	for i := range v.Brokers {
		v.Brokers[i].Groups = counts[v.Brokers[i].ID]
	}
	return nil
}

func (v *census) readMinISR(ctx context.Context) error {
	if len(v.topics) == 0 {
		return nil
	}
	minimums, err := v.admin.MinISR(ctx, v.topics...)
	for i := range v.Partitions {
		if n, ok := minimums[v.Partitions[i].Topic]; ok {
			v.Partitions[i].MinISR = n
		}
	}
	return err
}
