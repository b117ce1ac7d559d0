package resolver

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
)

var (
	errNoLeader = reworded{kerr.LeaderNotAvailable, "the partition has no leader"}
	// errNotYetKnown is a broker's ignorance of a topic that this client just created.
	errNotYetKnown = reworded{kerr.UnknownTopicOrPartition, "created, but the brokers do not show it yet"}
)

// leaderLocator finds the leaders of partitions.
type leaderLocator struct{ r *Resolver }

func (leaderLocator) cached(s *Snapshot, item Item) (target, bool) {
	_, topic := s.topic(item)
	b, ok := s.trusted(topic.leader(item.Partition))
	return target{b, partitionLeader}, ok
}

func (l leaderLocator) lookUp(ctx context.Context, items []Item) (placer, error) {
	var topics []Item
	for _, item := range items {
		if topic := item.in(NoPartition); len(topics) == 0 || topics[len(topics)-1] != topic {
			topics = append(topics, topic)
		}
	}
	found, err := l.r.metadata.get(ctx, topics)
	return func(item Item) (target, error) { return l.place(item, found[item.in(NoPartition)]) }, err
}

func (l leaderLocator) place(item Item, found foundTopic) (target, error) {
	switch {
	case errors.Is(found.err, kerr.UnknownTopicOrPartition) && l.r.cache.justCreated(item.Name):
		return nowhere(), errNotYetKnown
	case found.err != nil:
		return nowhere(), found.err
	case item.Partition < 0 || int(item.Partition) >= len(found.routes.leaders):
		return nowhere(), kerr.UnknownTopicOrPartition
	}
	b, live := found.cluster.Broker(found.routes.leader(item.Partition))
	if !live {
		return target{Broker: Broker{ID: found.routes.awaitedLeader(item.Partition)}}, errNoLeader
	}
	return target{b, partitionLeader}, nil
}

func (l leaderLocator) evict(from Broker, items []Item) { l.r.cache.evictLeaders(from, items) }
