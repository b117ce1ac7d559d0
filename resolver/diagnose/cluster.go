package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kroute/kroute/resolver"
)

// Unknown stands for a size, a rate or a count that could not be read.
const Unknown = -1

// Cluster holds the facts about placement: which brokers there are, and which partitions they hold.
type Cluster struct {
	// Brokers lists the live brokers. One that holds replicas and is not listed is down.
	Brokers    []Broker
	Partitions []Partition
}

// Broker is a live broker.
type Broker struct {
	ID     int32
	Rack   string // empty without broker.rack
	Groups int    // how many groups it coordinates, or Unknown
	// Cordoned says that none of its log directories takes new replicas.
	Cordoned bool
	// Free is the usable bytes in the directories that do, or nil if that is not known.
	Free *int64
}

// Partition is where one partition lives, and what it weighs.
type Partition struct {
	Topic     string
	Partition int32
	Leader    int32   // -1 if it is offline
	Replicas  []int32 // the first is the preferred leader
	ISR       []int32
	// OnFailedDisk lists the replicas on live brokers whose log directory has failed.
	OnFailedDisk []int32
	// ELR lists the replicas that have left the ISR and still have every committed record.
	ELR []int32
	// LastKnownELR lists those that were in the ELR until they crashed.
	LastKnownELR []int32
	// Sizes holds the bytes of each replica, in the order of Replicas, or Unknown for one that did not
	// answer. Nil means that no size is known.
	Sizes       []int64
	Rate        float64 // records appended each second, or Unknown
	MinISR      int     // min.insync.replicas; below 1 if it is not known
	Reassigning bool
	// Adding lists those of Replicas that a reassignment is still filling.
	Adding []int32
}

func (p Partition) name() string { return fmt.Sprintf("%s/%d", p.Topic, p.Partition) }

func (p Partition) offline() bool { return p.Leader < 0 }

func comparePartitions(a, b Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// size is what a new replica would have to copy: the largest known replica, or Unknown.
func (p Partition) size() int64 {
	if len(p.Sizes) == 0 {
		return Unknown
	}
	return slices.Max(p.Sizes)
}

// downBrokers lists, in order, the brokers that hold replicas and are not live.
func (c Cluster) downBrokers() []int32 {
	seen := c.liveBrokers()
	var down []int32
	for _, p := range c.Partitions {
		for _, id := range p.Replicas {
			if !seen[id] {
				seen[id] = true
				down = append(down, id)
			}
		}
	}
	slices.Sort(down)
	return down
}

func (c Cluster) liveBrokers() map[int32]bool {
	live := make(map[int32]bool, len(c.Brokers))
	for _, b := range c.Brokers {
		live[b.ID] = true
	}
	return live
}

// ErrNoSuchBroker marks an id that the facts do not know.
var ErrNoSuchBroker = errors.New("no such broker")

// checkBrokers rejects ids that the cluster has never heard of, so that a typing mistake is not
// reported as a broker that is empty or safe to stop.
// others are the ids of nodes that hold no replicas.
func (c Cluster) checkBrokers(ids []int32, others ...int32) error {
	known := append(c.downBrokers(), others...)
	for _, b := range c.Brokers {
		known = append(known, b.ID)
	}
	slices.Sort(known)
	known = slices.Compact(known)
	for _, id := range ids {
		if !slices.Contains(known, id) {
			return resolver.Refusef(ErrNoSuchBroker, "there is no broker %d: the cluster has %s", id,
				brokerNames(known))
		}
	}
	return nil
}
