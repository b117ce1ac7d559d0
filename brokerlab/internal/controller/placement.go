package controller

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// place assigns replicas to count new partitions. Leaders go round the live
// brokers. Followers come from the racks that the partition has least of, and
// shift with each round so that a lost leader's load spreads. As on KRaft, a
// fenced broker is used only when the live ones are too few.
//
// Unlike Kafka's placement, this one is not random, so that tests repeat.
func (e *Edit) place(count, replicationFactor int) ([][]int32, error) {
	usable := slices.DeleteFunc(slices.Clone(e.next.Brokers), func(b metadata.Broker) bool { return b.Cordoned })
	live := acrossRacks(slices.DeleteFunc(slices.Clone(usable), func(b metadata.Broker) bool { return b.Fenced }))
	if len(live) == 0 || replicationFactor > len(usable) {
		return nil, metadata.Refuse(kerr.InvalidReplicationFactor,
			"a replication factor of %d cannot be reached with %d uncordoned brokers, %d of them alive",
			replicationFactor, len(usable), len(live))
	}
	assignment := make([][]int32, count)
	for i := range assignment {
		replicas := pick(live, e.placed+i, min(replicationFactor, len(live)))
		for _, b := range usable {
			if b.Fenced && len(replicas) < replicationFactor {
				replicas = append(replicas, b.ID)
			}
		}
		assignment[i] = replicas
	}
	e.placed += count
	return assignment, nil
}

// pick returns the replicas of the nth partition placed on brokers.
func pick(brokers []metadata.Broker, nth, count int) []int32 {
	leader, round := nth%len(brokers), nth/len(brokers)
	others := slices.Concat(brokers[leader+1:], brokers[:leader])
	if len(others) > 0 {
		shift := round % len(others)
		others = slices.Concat(others[shift:], others[:shift])
	}
	replicas := append(make([]int32, 0, count), brokers[leader].ID)
	inRack := map[string]int{brokers[leader].Rack: 1}
	for len(replicas) < count {
		best := 0
		for i, b := range others {
			if inRack[b.Rack] < inRack[others[best].Rack] {
				best = i
			}
		}
		replicas = append(replicas, others[best].ID)
		inRack[others[best].Rack]++
		others = slices.Delete(others, best, best+1)
	}
	return replicas
}

// acrossRacks orders brokers so that neighbours are in different racks where possible.
func acrossRacks(brokers []metadata.Broker) []metadata.Broker {
	byRack := map[string][]metadata.Broker{}
	for _, b := range brokers {
		byRack[b.Rack] = append(byRack[b.Rack], b)
	}
	racks := slices.Sorted(maps.Keys(byRack))
	ordered := make([]metadata.Broker, 0, len(brokers))
	for depth := 0; len(ordered) < len(brokers); depth++ {
		for _, rack := range racks {
			if depth < len(byRack[rack]) {
				ordered = append(ordered, byRack[rack][depth])
			}
		}
	}
	return ordered
}

// checkReplicas refuses an empty list, and a broker that is repeated, unknown or cordoned.
func (e *Edit) checkReplicas(replicas []int32) error {
	if len(replicas) == 0 {
		return metadata.Refuse(kerr.InvalidReplicaAssignment, "the list of replicas is empty")
	}
	for i, id := range replicas {
		b, ok := e.next.Broker(id)
		if !ok {
			return metadata.Refuse(kerr.InvalidReplicaAssignment, "broker %d is not registered", id)
		}
		if b.Cordoned {
			return metadata.Refuse(kerr.InvalidReplicaAssignment, "all log directories of broker %d are cordoned", id)
		}
		if slices.Contains(replicas[:i], id) {
			return metadata.Refuse(kerr.InvalidReplicaAssignment, "broker %d is listed twice", id)
		}
	}
	return nil
}

// newPartitions starts a partition for each list of replicas, all of which must
// have the same length. The live replicas are its ISR.
func (e *Edit) newPartitions(assignment [][]int32, replicationFactor int) ([]*metadata.Partition, error) {
	partitions := make([]*metadata.Partition, len(assignment))
	for i, replicas := range assignment {
		if err := e.checkReplicas(replicas); err != nil {
			return nil, err
		}
		if len(replicas) != replicationFactor {
			return nil, metadata.Refuse(kerr.InvalidReplicaAssignment,
				"the replicas %v are not %d, as those of the other partitions are", replicas, replicationFactor)
		}
		isr := slices.DeleteFunc(slices.Clone(replicas), func(id int32) bool { return !e.next.Alive(id) })
		if len(isr) == 0 {
			return nil, metadata.Refuse(kerr.InvalidReplicaAssignment, "all of the replicas %v are fenced", replicas)
		}
		partitions[i] = &metadata.Partition{Leader: isr[0], Replicas: slices.Clone(replicas), ISR: isr}
	}
	return partitions, nil
}
