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
		e.setBroker(metadata.Broker{ID: b.ID, Host: b.Host, Port: b.Port, Rack: b.Rack})
		if e.next.Controller == metadata.NoBroker {
			e.setController(b.ID)
		}
		e.eachPartition(e.retryElection)
	})
}

// Fence takes a broker out of service. It leaves every ISR of which it is not
// the last member, and its partitions and its role as controller pass on.
func (c *Controller) Fence(id int32) {
	c.Commit(func(e *Edit) {
		b, ok := e.next.Broker(id)
		if !ok || b.Fenced {
			return
		}
		b.Fenced, b.FencedAt, b.FencedOffset = true, time.Now(), e.base.Offset
		e.setBroker(b)
		if e.next.Controller == id {
			e.setController(e.successor(id))
		}
		e.eachPartition(func(topic string, index int32, p *metadata.Partition) {
			if !slices.Contains(p.ISR, id) {
				return
			}
			next := *p
			if len(p.ISR) > 1 {
				next.ISR = without(p.ISR, id)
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
	brokers := slices.DeleteFunc(slices.Clone(e.next.Brokers), func(other metadata.Broker) bool { return other.ID == b.ID })
	brokers = append(brokers, b)
	slices.SortFunc(brokers, func(a, b metadata.Broker) int { return cmp.Compare(a.ID, b.ID) })
	e.next.Brokers, e.changed = brokers, true
}

func (e *Edit) setController(id int32) {
	e.next.Controller, e.changed = id, true
	e.next.ControllerEpoch++
}

// successor returns the next live broker after id, going round.
func (e *Edit) successor(id int32) int32 {
	live := e.next.Live()
	if len(live) == 0 {
		return metadata.NoBroker
	}
	return live[max(0, slices.IndexFunc(live, func(b metadata.Broker) bool { return b.ID > id }))].ID
}
