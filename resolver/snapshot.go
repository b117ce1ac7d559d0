package resolver

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Broker is a broker at an address.
type Broker struct {
	// ID is NoBroker for a seed that the cluster knows by another address.
	ID   int32
	Addr string
}

func brokerAt(id int32, host string, port int32) Broker {
	return Broker{ID: id, Addr: net.JoinHostPort(host, strconv.Itoa(int(port)))}
}

func (b Broker) String() string {
	if b.ID == NoBroker {
		return cmp.Or(b.Addr, "no broker")
	}
	return fmt.Sprintf("broker %d (%s)", b.ID, b.Addr)
}

// Snapshot is the resolver's picture of the cluster at one moment. It never
// changes. It is learned from every Metadata reply, the caller's too.
type Snapshot struct {
	clusterID string
	// controller is the one that the last Metadata reply named, and forwarder the broker
	// that last answered a request for it, unless that has failed since.
	controller, forwarder int32
	brokers               []Broker // by id
	// suspects are brokers that failed since the last Metadata reply.
	suspects []int32
	topics   map[string]*topicRoutes
	// names finds topics by id. It is built on first use, as most clients use names.
	names func() map[[16]byte]string
}

type topicRoutes struct {
	id      [16]byte
	leaders []int32 // by partition; NoBroker where there is none
	// awaited names, for each partition with no leader, the replica that should lead.
	awaited map[int32]int32
	// named is set if a reply has named the topic since the cache was last swept.
	named atomic.Bool
}

func (t *topicRoutes) markNamed() {
	if t != nil {
		t.named.Store(true)
	}
}

// ClusterID is the cluster's id, or "" if it is not known.
func (s *Snapshot) ClusterID() string { return s.clusterID }

// Brokers lists the live brokers by id.
func (s *Snapshot) Brokers() []Broker { return slices.Clone(s.brokers) }

// Broker finds a live broker.
func (s *Snapshot) Broker(id int32) (Broker, bool) {
	i, ok := slices.BinarySearchFunc(s.brokers, id, func(b Broker, id int32) int { return cmp.Compare(b.ID, id) })
	if !ok {
		return Broker{ID: id}, false
	}
	return s.brokers[i], true
}

// Partitions is the number of partitions that a topic had when last seen, or 0
// if it is not cached.
func (s *Snapshot) Partitions(topic string) int32 {
	if t := s.topics[topic]; t != nil {
		return int32(len(t.leaders))
	}
	return 0
}

// Leader finds the cached leader of a partition.
func (s *Snapshot) Leader(topic string, partition int32) (Broker, bool) {
	return s.Broker(s.topics[topic].leader(partition))
}

func (t *topicRoutes) leader(partition int32) int32 {
	if t == nil || partition < 0 || int(partition) >= len(t.leaders) {
		return NoBroker
	}
	return t.leaders[partition]
}

// awaitedLeader is the broker to blame for a partition that has no live leader.
func (t *topicRoutes) awaitedLeader(partition int32) int32 {
	if id, ok := t.awaited[partition]; ok {
		return id
	}
	return t.leader(partition)
}

// trusted is Broker, less the brokers whose address needs a fresh look.
func (s *Snapshot) trusted(id int32) (Broker, bool) {
	b, ok := s.Broker(id)
	return b, ok && !slices.Contains(s.suspects, id)
}

// topic finds the topic that an item names.
func (s *Snapshot) topic(item Item) (name string, t *topicRoutes) {
	if !item.ByID {
		return item.Name, s.topics[item.Name]
	}
	name = s.names()[item.topicID()]
	return name, s.topics[name]
}

// setTopics replaces the topics of a snapshot that is not published yet.
func (s *Snapshot) setTopics(topics map[string]*topicRoutes) {
	s.topics = topics
	s.names = sync.OnceValue(func() map[[16]byte]string {
		names := make(map[[16]byte]string, len(topics))
		for name, t := range topics {
			names[t.id] = name
		}
		return names
	})
}

// dropTopics is setTopics with the topics that are not gone.
func (s *Snapshot) dropTopics(gone func(name string, t *topicRoutes) bool) {
	kept := maps.Clone(s.topics)
	maps.DeleteFunc(kept, gone)
	s.setTopics(kept)
}

// keepOnly drops the topics that a list of all topics lacks. The snapshot has
// every topic that the list shows with no error.
func (s *Snapshot) keepOnly(all []kmsg.MetadataResponseTopic) {
	exists := func(t *kmsg.MetadataResponseTopic) bool { return t.Topic != nil && t.ErrorCode == 0 }
	count := 0
	for i := range all {
		if exists(&all[i]) {
			count++
		}
	}
	if count == len(s.topics) {
		return
	}
	kept := make(map[string]*topicRoutes, count)
	for i := range all {
		if t := &all[i]; exists(t) && s.topics[*t.Topic] != nil {
			kept[*t.Topic] = s.topics[*t.Topic]
		}
	}
	s.setTopics(kept)
}

// at names the broker at an address.
func (s *Snapshot) at(addr string) Broker {
	if i := slices.IndexFunc(s.brokers, func(b Broker) bool { return b.Addr == addr }); i >= 0 {
		return s.brokers[i]
	}
	return Broker{ID: NoBroker, Addr: addr}
}
