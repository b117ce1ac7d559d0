package inspect

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/human"
)

// A clusterReader gathers facts about brokers and partitions, starting from one reply to Metadata.
// Each read method stores its result in a field of its own, so they may run side by side. Whatever
// was not read, or could not be, is unknown in [clusterReader.cluster].
type clusterReader struct {
	client   *admin.Client
	metadata kadm.Metadata
	live     []int32
	topics   []string // sorted

	logDirs  kadm.DescribedAllLogDirs
	minISR   map[string]int
	eligible map[string]map[int32]admin.EligibleLeaders
	moves    kadm.ListPartitionReassignmentsResponses
	rates    map[resolver.Item]float64
	groups   kadm.ListedGroups // nil unless the listing was whole
}

func newClusterReader(ctx context.Context, client *admin.Client) (*clusterReader, error) {
	metadata, err := fresh(client).Metadata(ctx)
	if err != nil {
		return nil, err
	}
	return &clusterReader{
		client:   client,
		metadata: metadata,
		live:     metadata.Brokers.NodeIDs(),
		topics:   metadata.Topics.Names(),
	}, nil
}

// fresh returns a client whose listings always ask, as a verdict must rest on what is there now.
func fresh(client *admin.Client) *admin.Client { return client.With(admin.MetadataMaxAge(0)) }

// cluster puts together all that has been read.
func (r *clusterReader) cluster() diagnose.Cluster {
	var c diagnose.Cluster
	coordinated := map[int32]int{}
	for _, g := range r.groups {
		coordinated[g.Coordinator]++
	}
	for _, b := range r.metadata.Brokers {
		broker := diagnose.Broker{ID: b.NodeID, Groups: diagnose.Unknown}
		if b.Rack != nil {
			broker.Rack = *b.Rack
		}
		if r.groups != nil {
			broker.Groups = coordinated[b.NodeID]
		}
		broker.Cordoned, broker.Free = openSpace(r.logDirs[b.NodeID])
		c.Brokers = append(c.Brokers, broker)
	}
	for _, topic := range r.topics {
		for _, p := range r.metadata.Topics[topic].Partitions.Sorted() {
			c.Partitions = append(c.Partitions, r.partition(p))
		}
	}
	return c
}

func (r *clusterReader) partition(detail kadm.PartitionDetail) diagnose.Partition {
	eligible := r.eligible[detail.Topic][detail.Partition]
	move, moving := r.moves[detail.Topic][detail.Partition]
	p := diagnose.Partition{
		Topic:        detail.Topic,
		Partition:    detail.Partition,
		Leader:       detail.Leader,
		Replicas:     detail.Replicas,
		ISR:          detail.ISR,
		ELR:          eligible.Replicas,
		LastKnownELR: eligible.LastKnown,
		Sizes:        make([]int64, len(detail.Replicas)),
		Rate:         diagnose.Unknown,
		MinISR:       diagnose.Unknown,
		Reassigning:  moving,
		Adding:       move.AddingReplicas,
	}
	for slot, id := range detail.Replicas {
		p.Sizes[slot] = replicaSize(r.logDirs[id], p.Topic, p.Partition)
		// Kafka also calls a replica offline if its broker is down.
		if slices.Contains(detail.OfflineReplicas, id) && slices.Contains(r.live, id) {
			p.OnFailedDisk = append(p.OnFailedDisk, id)
		}
	}
	if rate, ok := r.rates[resolver.PartitionItem(p.Topic, p.Partition)]; ok {
		p.Rate = rate
	}
	if minimum, ok := r.minISR[p.Topic]; ok {
		p.MinISR = minimum
	}
	return p
}

// replicaSize finds a replica among the directories of one broker, or gives [diagnose.Unknown].
func replicaSize(dirs kadm.DescribedLogDirs, topic string, partition int32) int64 {
	for _, dir := range dirs {
		if log, ok := dir.Topics[topic][partition]; ok && !log.IsFuture {
			return log.Size
		}
	}
	return diagnose.Unknown
}

// topicsWhere lists the topics that have a partition which matches.
func (r *clusterReader) topicsWhere(match func(kadm.PartitionDetail) bool) []string {
	var topics []string
	for _, topic := range r.topics {
		for _, p := range r.metadata.Topics[topic].Partitions {
			if match(p) {
				topics = append(topics, topic)
				break
			}
		}
	}
	return topics
}

func (r *clusterReader) readLogDirs(ctx context.Context) (err error) {
	r.logDirs, err = r.client.DescribeLogDirs(ctx, nil, r.live...)
	return err
}

func (r *clusterReader) readMinISR(ctx context.Context, topics []string) (err error) {
	if len(topics) > 0 {
		r.minISR, err = r.client.MinISR(ctx, topics...)
	}
	return err
}

func (r *clusterReader) readMoves(ctx context.Context) (err error) {
	r.moves, err = r.client.ListPartitionReassignments(ctx, nil)
	return err
}

func (r *clusterReader) readGroups(ctx context.Context) error {
	groups, err := r.client.ListGroups(ctx)
	if err != nil {
		return err
	}
	r.groups = kadm.ListedGroups{}
	maps.Copy(r.groups, groups)
	return nil
}

// findHiddenTopics fails if one of the brokers stores a topic that the user may not describe. Metadata
// leaves those out without a word, so a verdict would overlook them. It comes after readLogDirs.
func (r *clusterReader) findHiddenTopics(ctx context.Context, brokers []int32) error {
	stored := map[string]bool{}
	for _, broker := range brokers {
		for _, dir := range r.logDirs[broker] {
			for topic := range dir.Topics {
				if !r.metadata.Topics.Has(topic) {
					stored[topic] = true
				}
			}
		}
	}
	// A topic that was just created or deleted is unlisted too, and asking by name tells the two apart.
	// Each denial is a line in the broker's audit log, so one name goes first.
	unlisted := slices.Sorted(maps.Keys(stored))
	first := min(1, len(unlisted))
	for _, names := range [][]string{unlisted[:first], unlisted[first:]} {
		if len(names) == 0 {
			continue
		}
		_, err := fresh(r.client).Metadata(ctx, names...)
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			return lacks(resolver.WholeRequest(), kerr.TopicAuthorizationFailed,
				"Describe on "+human.Count(len(unlisted), "topic")+" that the brokers store")
		}
		if err := resolver.Ignore(err, kerr.UnknownTopicOrPartition, kerr.LeaderNotAvailable); err != nil {
			return err
		}
	}
	return nil
}
