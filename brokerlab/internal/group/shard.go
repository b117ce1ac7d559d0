package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

const latest = coordinator.Latest

type (
	view  = coordinator.View
	write = coordinator.Write[Record]
)

// A Shard holds the groups of one partition.
type Shard struct {
	cfg    Config
	host   coordinator.Host[Record]
	groups *coordinator.Map[string, *group]
	// transactions lists the groups in which each producer has pending offsets.
	transactions *coordinator.Map[transactionKey, struct{}]
	guards       map[*guard]struct{}
	// awaited holds the classic members of consumer groups that owe a JoinGroup or a SyncGroup.
	awaited map[memberKey]bool
	// idle says that the shard is loaded and has no expiry check scheduled.
	idle bool
}

// A group is all that is known under one id. One [kind] owns it at a time.
type group struct {
	id       string
	offsets  *coordinator.Map[topicPartition, offset]
	pending  *coordinator.Map[pendingKey, offset] // in open transactions
	stored   *coordinator.Value[*kmsg.GroupMetadataValue]
	consumer *consumerGroup // made on first use
	share    *shareGroup    // likewise
	classic  *classicGroup  // made on first use, from stored
}

type pendingKey struct {
	producer int64
	topicPartition
}

type transactionKey struct {
	producer int64
	group    string
}

// NewShard returns a shard with no groups.
func NewShard(cfg Config, host coordinator.Host[Record]) *Shard {
	return &Shard{
		cfg: cfg, host: host, guards: map[*guard]struct{}{}, awaited: map[memberKey]bool{},
		groups:       coordinator.NewMap[string, *group](host.Timeline()),
		transactions: coordinator.NewMap[transactionKey, struct{}](host.Timeline()),
	}
}

// Replay implements [coordinator.Shard].
func (s *Shard) Replay(at coordinator.Origin, record Record) error {
	record.replay(s, at)
	return nil
}

// ReplayMarker applies or drops a producer's pending offsets. A pending offset
// loses to one that was written after it.
func (s *Shard) ReplayMarker(marker coordinator.Marker) error {
	for g := range s.guards {
		g.ended = g.ended || g.producer == marker.Producer.ID && marker.Producer.Epoch >= g.endEpoch
	}
	for txn := range s.transactions.All(latest) {
		if txn.producer != marker.Producer.ID {
			continue
		}
		s.transactions.Delete(txn)
		g := s.group(latest, txn.group)
		if g == nil {
			continue
		}
		for key, value := range g.pending.All(latest) {
			if key.producer != txn.producer {
				continue
			}
			g.pending.Delete(key)
			current, ok := g.offsets.Get(latest, key.topicPartition)
			if marker.Commit && (!ok || current.logOffset < value.logOffset) {
				g.offsets.Set(key.topicPartition, value)
			}
		}
	}
	return nil
}

// OnLoaded gives every member a whole session, so that groups outlive a move.
func (s *Shard) OnLoaded() {
	s.idle = true
	for _, g := range s.groups.All(latest) {
		s.scheduleExpiry()
		s.kindOf(latest, g).resume()
	}
}

// OnUnloaded sends the parked members to look for the new coordinator.
func (s *Shard) OnUnloaded() {
	for _, g := range s.groups.All(latest) {
		if g.classic != nil {
			g.classic.dissolve(kerr.NotCoordinator)
		}
	}
}

func (s *Shard) now() int64 { return s.host.Now().UnixMilli() }

// group returns nil if there is none.
func (s *Shard) group(v view, id string) *group {
	g, _ := s.groups.Get(v, id)
	return g
}

func (s *Shard) ensure(id string) *group {
	g := s.group(latest, id)
	if g == nil {
		t := s.host.Timeline()
		g = &group{
			id:      id,
			offsets: coordinator.NewMap[topicPartition, offset](t),
			pending: coordinator.NewMap[pendingKey, offset](t),
			stored:  coordinator.NewValue[*kmsg.GroupMetadataValue](t),
		}
		s.groups.Set(id, g)
		s.scheduleExpiry()
	}
	return g
}

func (s *Shard) ensureConsumer(id string) *consumerGroup {
	g := s.ensure(id)
	if g.consumer == nil {
		g.consumer = newConsumerGroup(s, id, s.host.Timeline())
	}
	return g.consumer
}

// dropIfBare forgets a group after its tombstone, unless something still uses the id.
func (s *Shard) dropIfBare(g *group) {
	if g.offsets.Len(latest)+g.pending.Len(latest) == 0 &&
		g.stored.Get(latest) == nil && (g.consumer == nil || g.consumer.bare()) && g.share.bare() {
		s.groups.Delete(g.id)
	}
}

// A guard notices a transaction that ends while its coordinator is being asked about it.
type guard struct {
	producer int64
	endEpoch int16 // a marker below it belongs to an earlier transaction
	ended    bool
}

func (s *Shard) guardFor(producer coordinator.Producer, version2 bool) *guard {
	g := &guard{producer: producer.ID}
	if version2 {
		g.endEpoch = producer.Epoch + 1
	}
	s.guards[g] = struct{}{}
	return g
}

// release drops a guard. It fails if the verdict may be out of date.
func (s *Shard) release(g *guard) error {
	_, ours := s.guards[g]
	delete(s.guards, g)
	switch {
	case !ours: // the shard has been reloaded since
		return kerr.CoordinatorLoadInProgress
	case g.ended:
		return kerr.InvalidTxnState
	}
	return nil
}
