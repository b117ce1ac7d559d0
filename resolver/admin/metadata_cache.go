package admin

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
)

// A metadataCache holds the metadata that clients with [MetadataMaxAge] have read.
type metadataCache struct {
	mu sync.Mutex
	// cluster is the last reply without its topics.
	cluster kadm.Metadata
	topics  map[string]cachedTopic
	// clusterAt is when cluster was asked for, allAt when every topic was, and
	// clearedAt when the cache was last emptied.
	clusterAt, allAt, clearedAt time.Time
}

type cachedTopic struct {
	detail kadm.TopicDetail
	at     time.Time
}

// fresh returns a client whose listings always ask. Calls that build on a listing use
// it, since an old one would make their answer short, or their write wrong.
func (c *Client) fresh() *Client { return c.With(MetadataMaxAge(0)) }

// recentMetadata is metadata, from the cache if the client's options allow it.
func (c *Client) recentMetadata(ctx context.Context, topics []resolver.Item) (kadm.Metadata, error) {
	if c.opts.metadataMaxAge <= 0 || c.opts.authorizedOperations {
		return c.metadata(ctx, topics)
	}
	cache := &c.shared.metadata
	now := time.Now()
	if m, found := cache.get(topics, now.Add(-c.opts.metadataMaxAge)); found {
		return m, nil
	}
	m, err := c.metadata(ctx, topics)
	if err == nil {
		cache.put(m, topics == nil, now)
	}
	return m, err
}

// get returns the topics, or all for nil, if each was read no earlier than oldest.
func (c *metadataCache) get(topics []resolver.Item, oldest time.Time) (kadm.Metadata, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clusterAt.Before(oldest) || topics == nil && c.allAt.Before(oldest) {
		return kadm.Metadata{}, false
	}
	if topics == nil {
		topics = keyItems(resolver.KindTopic, c.topics)
	}
	m := c.cluster
	m.Brokers = slices.Clone(m.Brokers)
	m.Topics = make(kadm.TopicDetails, len(topics))
	for _, item := range topics {
		cached := c.topics[item.Name]
		if cached.at.Before(oldest) {
			return kadm.Metadata{}, false
		}
		m.Topics[item.Name] = cloneTopic(cached.detail)
	}
	return m, true
}

// put keeps a reply that was asked for at a time. all says that it has every topic.
func (c *metadataCache) put(m kadm.Metadata, all bool, at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at.Before(c.clearedAt) {
		return // It may be from before a write.
	}
	if all || c.topics == nil {
		c.topics = make(map[string]cachedTopic, len(m.Topics))
	}
	if all {
		c.allAt = at
	}
	for name, detail := range m.Topics {
		c.topics[name] = cachedTopic{cloneTopic(detail), at}
	}
	c.cluster = kadm.Metadata{Cluster: m.Cluster, Controller: m.Controller, Brokers: slices.Clone(m.Brokers)}
	c.clusterAt = at
}

func (c *metadataCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.topics = nil
	c.clusterAt = time.Time{}
	c.allAt = time.Time{}
	c.clearedAt = time.Now()
}

// cloneTopic copies a topic, because callers may change what they are given.
func cloneTopic(topic kadm.TopicDetail) kadm.TopicDetail {
	topic.Partitions = maps.Clone(topic.Partitions)
	for number, p := range topic.Partitions {
		p.Replicas = slices.Clone(p.Replicas)
		p.ISR = slices.Clone(p.ISR)
		p.OfflineReplicas = slices.Clone(p.OfflineReplicas)
		topic.Partitions[number] = p
	}
	return topic
}
