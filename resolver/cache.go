package resolver

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/resolver/internal/transport"
	"github.com/kroute/kroute/routing"
)

const (
	// creationGrace is how long a broker may take to hear of a topic that this
	// client created, before "unknown topic" is believed.
	creationGrace = 5 * time.Second
	// routeLifetime is how long routes are kept. A client that lives among
	// short-lived topics and groups is never told that they are gone.
	routeLifetime = 10 * time.Minute
)

// cache holds the routes. Each is a guess, evicted when it proves wrong.
type cache struct {
	snapshot atomic.Pointer[Snapshot]

	mu           sync.RWMutex // guards the rest, and orders changes of snapshot
	coordinators [routing.Transaction + 1]map[string]Broker
	created      map[string]time.Time
	// sweptAt is when old routes were last dropped.
	sweptAt time.Time
}

func newCache(clusterID string) *cache {
	c := &cache{created: map[string]time.Time{}, sweptAt: time.Now()}
	c.snapshot.Store(&Snapshot{clusterID: clusterID})
	c.reset()
	return c
}

// reset forgets everything but which cluster this is.
func (c *cache) reset() {
	c.change(func(s *Snapshot) {
		*s = Snapshot{clusterID: s.clusterID, controller: NoBroker, forwarder: NoBroker}
		s.setTopics(nil)
		c.forgetCoordinators()
	})
}

// change publishes an edited copy of the snapshot. edit must replace the slices
// and maps that it changes.
func (c *cache) change(edit func(*Snapshot)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := *c.snapshot.Load()
	edit(&next)
	c.snapshot.Store(&next)
}

// sweep drops, once in a routeLifetime, the topics that no reply has named since
// the last time, and all coordinators. One look-up brings back those in use.
func (c *cache) sweep() {
	c.mu.RLock()
	last := c.sweptAt
	c.mu.RUnlock()
	if time.Since(last) < routeLifetime {
		return
	}
	c.change(func(s *Snapshot) {
		if c.sweptAt.After(last) {
			return // Another call has just done it.
		}
		c.sweptAt = time.Now()
		s.dropTopics(func(_ string, t *topicRoutes) bool { return !t.named.Swap(false) })
		c.forgetCoordinators()
	})
}

func (c *cache) forgetCoordinators() {
	for kind := range c.coordinators {
		c.coordinators[kind] = map[string]Broker{}
	}
}

// learnMetadata takes in a reply, and returns the addresses that fell out of use.
// allTopics is set if the request asked for every topic.
func (c *cache) learnMetadata(resp *kmsg.MetadataResponse, allTopics bool) (retired []string, err error) {
	brokers := make([]Broker, len(resp.Brokers))
	for i, b := range resp.Brokers {
		brokers[i] = brokerAt(b.NodeID, b.Host, b.Port)
	}
	slices.SortFunc(brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })

	c.change(func(s *Snapshot) {
		err = transport.CheckCluster(s.clusterID, resp.ClusterID, len(brokers))
		if err != nil || len(brokers) == 0 {
			return
		}
		if resp.ClusterID != nil {
			s.clusterID = *resp.ClusterID
		}
		for _, old := range s.brokers {
			if !slices.Contains(brokers, old) {
				retired = append(retired, old.Addr)
				c.dropCoordinator(old)
			}
		}
		s.brokers, s.controller, s.suspects = brokers, resp.ControllerID, nil
		s.setTopics(withTopics(s.topics, resp.Topics))
		if allTopics {
			s.keepOnly(resp.Topics)
		}
	})
	return retired, err
}

// withTopics applies a reply's topics to known, which it copies only if
// something changed.
func withTopics(known map[string]*topicRoutes, topics []kmsg.MetadataResponseTopic) map[string]*topicRoutes {
	copied := false
	for i := range topics {
		t := &topics[i]
		if t.Topic == nil {
			continue
		}
		if routes := known[*t.Topic]; routes.matches(t) {
			routes.markNamed()
			continue
		}
		if !copied {
			next := make(map[string]*topicRoutes, max(len(known), len(topics)))
			maps.Copy(next, known)
			known, copied = next, true
		}
		if t.ErrorCode != 0 {
			delete(known, *t.Topic)
		} else {
			known[*t.Topic] = routesOf(t)
		}
	}
	return known
}

func (r *topicRoutes) matches(t *kmsg.MetadataResponseTopic) bool {
	if r == nil || t.ErrorCode != 0 {
		return r == nil && t.ErrorCode != 0
	}
	for i := range t.Partitions {
		if r.leader(t.Partitions[i].Partition) != t.Partitions[i].Leader {
			return false
		}
	}
	return r.id == t.TopicID && len(r.leaders) == len(t.Partitions)
}

func routesOf(t *kmsg.MetadataResponseTopic) *topicRoutes {
	r := &topicRoutes{id: t.TopicID, leaders: slices.Repeat([]int32{NoBroker}, len(t.Partitions))}
	r.markNamed()
	for i := range t.Partitions {
		p := &t.Partitions[i]
		if p.Partition < 0 || int(p.Partition) >= len(r.leaders) {
			continue
		}
		r.leaders[p.Partition] = p.Leader
		if p.Leader == NoBroker {
			if r.awaited == nil {
				r.awaited = map[int32]int32{}
			}
			r.awaited[p.Partition] = apis.AwaitedLeader(p)
		}
	}
	return r
}

// learn takes in what a finished reply says about routes.
func (c *cache) learn(lesson apis.Lesson, from Broker) {
	c.learnCoordinated(routing.Group, lesson.Groups, from)
	c.learnCoordinated(routing.Transaction, lesson.Transactions, from)
	if len(lesson.Created) > 0 {
		c.noteCreated(lesson.Created)
	}
	if len(lesson.Deleted) > 0 {
		c.forgetTopics(lesson.Deleted)
	}
}

func (c *cache) learnCoordinated(kind routing.CoordinatorKind, ids []string, by Broker) {
	if len(ids) > 0 {
		c.learnCoordinators(kind, len(ids), func(i int) (string, Broker) { return ids[i], by })
	}
}

func (c *cache) learnCoordinators(kind routing.CoordinatorKind, n int, route func(int) (string, Broker)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.coordinators[kind]) == 0 {
		c.coordinators[kind] = make(map[string]Broker, n)
	}
	for i := range n {
		if id, broker := route(i); broker.ID != NoBroker {
			c.coordinators[kind][id] = broker
		}
	}
}

func (c *cache) noteCreated(topics []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.created, func(_ string, at time.Time) bool { return time.Since(at) > creationGrace })
	for _, topic := range topics {
		c.created[topic] = time.Now()
	}
}

// justCreated reports whether brokers may still be unaware of a topic that this
// client created.
func (c *cache) justCreated(topic string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	at, ok := c.created[topic]
	return ok && time.Since(at) < creationGrace
}

func (c *cache) forgetTopics(names []string) {
	c.change(func(s *Snapshot) {
		gone := make(map[string]bool, len(names))
		for _, name := range names {
			gone[name] = true
			delete(c.created, name)
		}
		s.dropTopics(func(name string, _ *topicRoutes) bool { return gone[name] })
	})
}

// evictLeaders forgets the topics of the partitions that are still routed to from.
func (c *cache) evictLeaders(from Broker, partitions []Item) {
	c.change(func(s *Snapshot) {
		stale := map[string]bool{}
		for _, item := range partitions {
			if name, t := s.topic(item); t.leader(item.Partition) == from.ID {
				stale[name] = true
			}
		}
		s.dropTopics(func(name string, _ *topicRoutes) bool { return stale[name] })
	})
}

// evictCoordinators forgets the ids that are still routed to from.
func (c *cache) evictCoordinators(kind routing.CoordinatorKind, from Broker, ids []Item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		if c.coordinators[kind][id.Name] == from {
			delete(c.coordinators[kind], id.Name)
		}
	}
}

// noteForwarder records whether a broker has answered a request for the controller.
func (c *cache) noteForwarder(b Broker, answered bool) {
	c.change(func(s *Snapshot) {
		if answered {
			s.forwarder = b.ID
		} else if s.forwarder == b.ID {
			s.forwarder = NoBroker
		}
	})
}

func (c *cache) evictController(from Broker) {
	c.noteForwarder(from, false)
	c.change(func(s *Snapshot) {
		if s.controller == from.ID {
			s.controller = NoBroker
		}
	})
}

// evictBroker forgets every route to a broker that could not be talked to.
func (c *cache) evictBroker(b Broker) {
	c.change(func(s *Snapshot) {
		c.dropCoordinator(b)
		if current, ok := s.trusted(b.ID); !ok || current != b {
			return
		}
		s.suspects = append(slices.Clip(s.suspects), b.ID)
		s.dropTopics(func(_ string, t *topicRoutes) bool { return slices.Contains(t.leaders, b.ID) })
	})
}

func (c *cache) dropCoordinator(b Broker) {
	for _, routes := range c.coordinators {
		maps.DeleteFunc(routes, func(_ string, to Broker) bool { return to == b })
	}
}
