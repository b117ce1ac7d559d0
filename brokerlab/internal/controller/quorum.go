package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// RegisterVoter records that a dedicated controller runs, and where.
func (c *Controller) RegisterVoter(v metadata.Broker) {
	c.Commit(func(e *Edit) { e.setVoter(metadata.Broker{ID: v.ID, Host: v.Host, Port: v.Port}) })
}

// Silence records that a node has hung or died, and so no longer fetches the
// metadata log. With elect, the others choose a new controller in its place.
func (c *Controller) Silence(id int32, elect bool) {
	c.Commit(func(e *Edit) { e.silence(id, elect) })
}

func (e *Edit) silence(id int32, elect bool) {
	silenced := func(node metadata.Broker) metadata.Broker {
		node.SilentSince, node.SilentOffset = time.Now(), e.base.Offset
		return node
	}
	for _, v := range e.next.Voters {
		if v.ID == id && !v.Silent() {
			e.setVoter(silenced(v))
		}
	}
	if b, ok := e.next.Broker(id); ok && !b.Silent() {
		e.setBroker(silenced(b))
	}
	if elect && e.next.Controller == id {
		e.setController(e.successor(id))
	}
}

// setVoter stores a voter, and holds an election if the quorum has lost or regained its majority or its leader.
func (e *Edit) setVoter(v metadata.Broker) {
	e.next.Voters, e.changed = withNode(e.next.Voters, v), true
	if !hasNode(e.candidates(), e.next.Controller) {
		e.setController(e.successor(e.next.Controller))
	}
}

// candidates returns the nodes that can be the controller. Dedicated voters need a
// majority. Brokers do not, and a silent one serves if there is no other.
func (e *Edit) candidates() []metadata.Broker {
	if voters := e.next.Voters; len(voters) > 0 {
		working := slices.DeleteFunc(slices.Clone(voters), metadata.Broker.Silent)
		if 2*len(working) <= len(voters) {
			return nil
		}
		return working
	}
	if working := slices.DeleteFunc(e.next.Live(), metadata.Broker.Silent); len(working) > 0 {
		return working
	}
	return e.next.Live()
}

// successor returns the next candidate after id, going round.
func (e *Edit) successor(id int32) int32 {
	candidates := e.candidates()
	if len(candidates) == 0 {
		return metadata.NoBroker
	}
	return candidates[max(0, slices.IndexFunc(candidates, func(b metadata.Broker) bool { return b.ID > id }))].ID
}

func (e *Edit) setController(id int32) {
	if e.next.Controller != id {
		e.next.Controller, e.changed = id, true
		e.next.ControllerEpoch++
	}
}

// MoveController gives the controller's role to a working voter, or without
// dedicated voters to a live broker.
func (c *Controller) MoveController(to int32) (err error) {
	c.Commit(func(e *Edit) {
		dedicated := len(e.next.Voters) > 0
		switch {
		case dedicated && !hasNode(e.candidates(), to):
			err = fmt.Errorf("node %d cannot become the controller: it is not a working voter with a majority", to)
		case !dedicated && !e.next.Alive(to):
			err = fmt.Errorf("broker %d cannot become the controller: it is not a live broker", to)
		default:
			e.setController(to)
		}
	})
	return err
}
