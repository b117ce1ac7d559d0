package controller

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// Register records a broker's address and unfences it. It takes over the
// offline partitions that it can lead, and the controller's role if that is free.
func (c *Controller) Register(b metadata.Broker) {
	c.Commit(func(e *Edit) {
		known, _ := e.next.Broker(b.ID)
		e.setBroker(metadata.Broker{ID: b.ID, Host: b.Host, Port: b.Port, Rack: b.Rack, Cordoned: known.Cordoned})
		if e.next.Controller == metadata.NoBroker {
			e.setController(b.ID)
		}
		e.eachPartition(e.retryElection)
	})
}

// Silence records that a broker has hung or died, and so no longer fetches the
// metadata log. With elect, the others choose a new controller in its place.
func (c *Controller) Silence(id int32, elect bool) {
	c.Commit(func(e *Edit) { e.silence(id, elect) })
}

func (e *Edit) silence(id int32, elect bool) {
	if b, ok := e.next.Broker(id); ok && b.SilentSince.IsZero() {
		b.SilentSince, b.SilentOffset = time.Now(), e.base.Offset
		e.setBroker(b)
	}
	if elect && e.next.Controller == id {
		e.setController(e.successor(id))
	}
}

// Fence takes a broker out of service. It leaves every ISR, and its partitions
// and its role as controller pass on.
func (c *Controller) Fence(id int32) { c.Commit(func(e *Edit) { e.fence(id) }) }

func (e *Edit) fence(id int32) {
	b, ok := e.next.Broker(id)
	if !ok || b.Fenced {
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

// MoveController gives the controller's role to a live broker.
func (c *Controller) MoveController(to int32) (err error) {
	c.Commit(func(e *Edit) {
		switch {
		case !e.next.Alive(to):
			err = fmt.Errorf("broker %d cannot become the controller: it is not a live broker", to)
		case e.next.Controller != to:
			e.setController(to)
		}
	})
	return err
}

func (e *Edit) setBroker(b metadata.Broker) {
	brokers := slices.DeleteFunc(slices.Clone(e.next.Brokers), func(other metadata.Broker) bool {
		return other.ID == b.ID
	})
	brokers = append(brokers, b)
	slices.SortFunc(brokers, func(a, b metadata.Broker) int { return cmp.Compare(a.ID, b.ID) })
	e.next.Brokers, e.changed = brokers, true
}

func (e *Edit) setController(id int32) {
	e.next.Controller, e.changed = id, true
	e.next.ControllerEpoch++
}

// successor returns the next live broker after id, going round, and passes over
// those that are silent unless all are.
func (e *Edit) successor(id int32) int32 {
	live := e.next.Live()
	silent := func(b metadata.Broker) bool { return !b.SilentSince.IsZero() }
	if working := slices.DeleteFunc(slices.Clone(live), silent); len(working) > 0 {
		live = working
	}
	if len(live) == 0 {
		return metadata.NoBroker
	}
	return live[max(0, slices.IndexFunc(live, func(b metadata.Broker) bool { return b.ID > id }))].ID
}
