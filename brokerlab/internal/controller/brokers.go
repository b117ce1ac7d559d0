package controller

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// Register records a broker's address and unfences it. It takes over the
// offline partitions that it can lead, and the controller's role if that is free.
func (c *Controller) Register(b metadata.Broker) {
	c.Commit(func(e *Edit) {
		known, _ := e.next.Broker(b.ID)
		e.setBroker(metadata.Broker{ID: b.ID, Host: b.Host, Port: b.Port, Rack: b.Rack, Cordoned: known.Cordoned})
		if e.next.Controller == metadata.NoBroker {
			e.setController(e.successor(metadata.NoBroker))
		}
		e.eachPartition(e.retryElection)
	})
}

// Fence takes a broker out of service. It leaves every ISR, and its partitions
// and its role as controller pass on.
func (c *Controller) Fence(id int32) { c.Commit(func(e *Edit) { e.fence(id) }) }

func (e *Edit) fence(id int32) {
	b, ok := e.next.Broker(id)
	if !ok || b.Fenced {
		e.silence(id, true) // it may be a dedicated controller
		return
	}
	b.Fenced = true
	e.setBroker(b)
	e.silence(id, true)
	e.eachPartition(func(topic string, index int32, p *metadata.Partition) {
		if slices.Contains(p.ISR, id) {
			next := *p
			e.setISR(&next, without(p.ISR, id))
			e.update(topic, index, next)
		}
	})
}

// SetCordoned records whether all of a broker's log directories are closed to new replicas.
func (c *Controller) SetCordoned(id int32, cordoned bool) {
	c.Commit(func(e *Edit) {
		if b, ok := e.next.Broker(id); ok && b.Cordoned != cordoned {
			b.Cordoned = cordoned
			e.setBroker(b)
		}
	})
}

// SetFailedLogs records which of a broker's replicas, by topic id, are in failed
// directories. They leave their ISRs, and any others that had failed are back.
func (c *Controller) SetFailedLogs(id int32, failed map[metadata.TopicID][]int32) {
	for _, partitions := range failed {
		slices.Sort(partitions)
	}
	c.Commit(func(e *Edit) {
		e.eachPartition(func(topic string, index int32, p *metadata.Partition) {
			_, offline := slices.BinarySearch(failed[e.topic(topic).ID], index)
			if offline == slices.Contains(p.Offline, id) {
				return
			}
			next := *p
			next.Offline = without(p.Offline, id)
			if offline {
				next.Offline = append(next.Offline, id)
				e.setISR(&next, without(p.ISR, id))
			}
			e.update(topic, index, next)
		})
	})
}

// Unregister forgets a broker. Its replicas stay assigned to it, and are offline.
func (e *Edit) Unregister(id int32) error {
	if _, ok := e.next.Broker(id); !ok {
		return metadata.Refuse(kerr.BrokerIDNotRegistered, "broker %d is not registered", id)
	}
	e.fence(id)
	e.next.Brokers, e.changed = withoutNode(e.next.Brokers, id), true
	return nil
}

func (e *Edit) setBroker(b metadata.Broker) {
	e.next.Brokers, e.changed = withNode(e.next.Brokers, b), true
}

// withNode returns a new sorted list in which node replaces any other with its id.
func withNode(nodes []metadata.Broker, node metadata.Broker) []metadata.Broker {
	nodes = append(withoutNode(nodes, node.ID), node)
	slices.SortFunc(nodes, func(a, b metadata.Broker) int { return cmp.Compare(a.ID, b.ID) })
	return nodes
}

func withoutNode(nodes []metadata.Broker, id int32) []metadata.Broker {
	return slices.DeleteFunc(slices.Clone(nodes), func(b metadata.Broker) bool { return b.ID == id })
}

func hasNode(nodes []metadata.Broker, id int32) bool {
	return slices.ContainsFunc(nodes, func(b metadata.Broker) bool { return b.ID == id })
}
