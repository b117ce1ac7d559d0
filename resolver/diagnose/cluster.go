package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Unknown stands for a size, a rate or a count that could not be read.
const Unknown = -1

// Cluster holds the facts about placement that [DescribeBalance], [PlanBalance] and [CheckStop] need.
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
}

// Partition is where one partition lives, and what it weighs.
type Partition struct {
	Topic     string
	Partition int32
	Leader    int32   // -1 if it is offline
	Replicas  []int32 // the first is the preferred leader
	ISR       []int32
	// Sizes holds the bytes of each replica, in the order of Replicas, or Unknown for one that did not
	// answer. Nil means that no size is known.
	Sizes       []int64
	Rate        float64 // records appended each second, or Unknown
	MinISR      int     // min.insync.replicas; below 1 if it is not known
	Reassigning bool
}

func (p Partition) name() string { return fmt.Sprintf("%s/%d", p.Topic, p.Partition) }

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

// checkBrokers rejects ids that the cluster has never heard of, so that a typing mistake is not
// reported as a broker that is empty or safe to stop.
func (c Cluster) checkBrokers(ids []int32) error {
	known := c.downBrokers()
	for _, b := range c.Brokers {
		known = append(known, b.ID)
	}
	slices.Sort(known)
	for _, id := range ids {
		if !slices.Contains(known, id) {
			return fmt.Errorf("there is no broker %d: the cluster has %s", id, brokerNames(known))
		}
	}
	return nil
}

// brokerNames spells "broker 2" or "brokers 1, 3".
func brokerNames(ids []int32) string { return nodeNames("broker", ids) }

func nodeNames(role string, ids []int32) string {
	if len(ids) == 1 {
		return role + " " + joinIDs(ids)
	}
	return role + "s " + joinIDs(ids)
}

func joinIDs(ids []int32) string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = strconv.Itoa(int(id))
	}
	return strings.Join(words, ", ")
}

// plural spells "1 leader" or "3 leaders".
func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func byteSize(n float64) string {
	if n < 1024 {
		return fmt.Sprintf("%.0f B", n)
	}
	unit := 0
	for n /= 1024; n >= 1024 && unit < 4; n /= 1024 {
		unit++
	}
	return fmt.Sprintf("%.1f %ciB", n, "KMGTP"[unit])
}
