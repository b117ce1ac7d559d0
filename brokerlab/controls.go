package brokerlab

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/pause"
)

// control runs one change to the cluster at a time, and lets it settle.
func (l *Lab) control(change func() error) error {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	if l.closed {
		return ErrClosed
	}
	if err := change(); err != nil {
		return err
	}
	l.Settle()
	return nil
}

// controlNode is control for a change to one broker.
func (l *Lab) controlNode(id int32, change func(*node) error) error {
	n, err := l.node(id)
	if err != nil {
		return err
	}
	return l.control(func() error {
		err := change(n)
		if b := n.run.Load(); b != nil {
			b.updates.notify(func() {}) // whoever waits for b may now have to skip it
		}
		return err
	})
}

// AddBroker starts one more broker, with the lab's settings, and returns its id.
// As on Kafka, no replica moves to it by itself.
func (l *Lab) AddBroker() (id int32, err error) {
	err = l.control(func() error {
		nodes := l.brokerNodes()
		grown := l.cfg
		grown.Brokers = len(nodes) + 1
		if _, err := grown.checked(); err != nil {
			return err
		}
		n := newNode(l, int32(grown.Brokers))
		// The other brokers must be able to find it by the time that it registers.
		l.nodes.Store(new(append(slices.Clone(nodes), n)))
		if err := n.start(); err != nil {
			l.nodes.Store(&nodes)
			return err
		}
		id = n.id
		return nil
	})
	return id, err
}

// StopBroker shuts a broker down in good order: its partitions and its role as
// controller move first. Its logs stay. Stopping a stopped broker is no error.
func (l *Lab) StopBroker(id int32) error {
	return l.controlNode(id, func(n *node) error {
		l.shutDown(n)
		return nil
	})
}

func (l *Lab) shutDown(n *node) {
	n.cancelFence()
	l.ctl.Fence(n.id)
	l.Settle()
	n.stop()
}

// KillBroker crashes a broker. The cluster goes on naming it until
// broker.session.timeout.ms has passed. Its logs stay.
func (l *Lab) KillBroker(id int32) error {
	return l.controlNode(id, func(n *node) error {
		n.kill()
		return nil
	})
}

// StartBroker starts a stopped broker on its old address, and does nothing to
// one that runs. Its replicas catch up afterwards: see [Lab.AwaitReplication].
func (l *Lab) StartBroker(id int32) error {
	return l.controlNode(id, func(n *node) error {
		if n.run.Load() != nil {
			return nil
		}
		return n.start()
	})
}

// ReaddressBroker stops a broker if it runs, and starts it on a new port.
func (l *Lab) ReaddressBroker(id int32) error {
	return l.controlNode(id, func(n *node) error {
		listener, err := l.listen(0)
		if err != nil {
			return fmt.Errorf("finding a new port for broker %d: %w", id, err)
		}
		l.shutDown(n)
		return n.startOn(listener)
	})
}

// Advertise makes a running broker tell clients to reach it at host:port, as a
// wrong advertised.listeners does, until its next start. It listens where it did.
func (l *Lab) Advertise(id int32, address string) error {
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return fmt.Errorf("broker %d cannot advertise %q: want host:port", id, address)
	}
	return l.controlNode(id, func(n *node) error {
		if _, err := n.broker(); err != nil {
			return err
		}
		n.mu.Lock()
		n.advertised = &metadata.Broker{Host: host, Port: int32(port)}
		n.mu.Unlock()
		if !n.brakes.Hang.IsShut() {
			n.register()
		}
		return nil
	})
}

// HangBroker freezes a broker: it accepts connections, and answers, replicates
// and learns nothing. It is fenced once broker.session.timeout.ms has passed.
func (l *Lab) HangBroker(id int32) error {
	return l.controlNode(id, func(n *node) error {
		if _, err := n.broker(); err != nil {
			return err
		}
		n.brakes.Hang.Shut()
		n.fenceLater()
		return nil
	})
}

// ResumeBroker ends a hang. The broker goes on with the requests that it had.
func (l *Lab) ResumeBroker(id int32) error {
	return l.controlNode(id, func(n *node) error {
		if _, err := n.broker(); err != nil || !n.brakes.Hang.IsShut() {
			return err
		}
		n.cancelFence()
		n.register()
		n.brakes.Hang.Open()
		return nil
	})
}

// MoveLeader makes a replica that is in sync the leader of a partition.
func (l *Lab) MoveLeader(topic string, partition, to int32) error {
	return l.control(func() error { return l.ctl.MoveLeader(topic, partition, to) })
}

// MoveController gives the controller's role to a live broker, or to a dedicated controller.
func (l *Lab) MoveController(to int32) error {
	return l.control(func() error { return l.ctl.MoveController(to) })
}

// Controller returns the node that is the active controller, or -1 if there is none.
func (l *Lab) Controller() int32 { return l.ctl.Image().Controller }

// CreateTopic creates a topic without a client. A count of -1 takes the
// brokers' default, and configs may be nil.
func (l *Lab) CreateTopic(name string, partitions int32, replicationFactor int16, configs map[string]string) error {
	return l.control(func() error {
		return l.ctl.CreateTopic(controller.NewTopic{
			Name: name, Partitions: partitions, ReplicationFactor: replicationFactor, Configs: configs,
		})
	})
}

// PauseReplication stops a broker from copying what its leaders append. Writes
// with acks=all then wait until it leaves the ISR, after replica.lag.time.max.ms.
func (l *Lab) PauseReplication(id int32) error {
	return l.brake(id, func(n *node) { n.replicaBrakes.Pause.Shut() })
}

// ResumeReplication undoes [Lab.PauseReplication].
func (l *Lab) ResumeReplication(id int32) error {
	return l.brake(id, func(n *node) { n.replicaBrakes.Pause.Open() })
}

// DelayReplication makes a broker a slow follower, which takes d over each
// response from a leader. Zero ends the delay.
func (l *Lab) DelayReplication(id int32, d time.Duration) error {
	return l.brake(id, func(n *node) { n.replicaBrakes.Delay.Set(d) })
}

// DelayMetadata makes a broker learn of each change d after the controller made
// it. Zero ends the delay, and the broker catches up at once.
func (l *Lab) DelayMetadata(id int32, d time.Duration) error {
	return l.brake(id, func(n *node) { n.metadataDelay.Set(d) })
}

// Stage is a part of the request pipeline that can be slowed.
type Stage string

// The stages, with the part of TotalTimeMs that slowing each one raises.
const (
	// StageHandler holds a handler for each request: LocalTimeMs, and
	// RequestQueueTimeMs once all handlers are busy.
	StageHandler Stage = "handler"
	// StageNetwork holds a network thread for each request and response: ResponseQueueTimeMs.
	StageNetwork Stage = "network"
	// StageSend slows the writing of each response: ResponseSendTimeMs.
	StageSend Stage = "send"
)

// SlowStage adds d to every pass through one stage of a broker. Zero ends that.
func (l *Lab) SlowStage(id int32, stage Stage, d time.Duration) error {
	return l.controlNode(id, func(n *node) error {
		delay := n.stageDelays()[stage]
		if delay == nil {
			return fmt.Errorf("there is no stage %q: want %s, %s or %s", stage, StageHandler, StageNetwork, StageSend)
		}
		delay.Set(d)
		return nil
	})
}

func (n *node) stageDelays() map[Stage]*pause.Delay {
	return map[Stage]*pause.Delay{
		StageHandler: &n.brakes.Handler, StageNetwork: &n.brakes.Processor, StageSend: &n.brakes.Send,
	}
}

// brake sets something that lasts through a broker's stops and starts.
func (l *Lab) brake(id int32, set func(*node)) error {
	return l.controlNode(id, func(n *node) error {
		set(n)
		return nil
	})
}

// AwaitReplication waits until, in every partition that has a leader, all
// replicas on running brokers and working disks are in the ISR and hold the whole log.
func (l *Lab) AwaitReplication(ctx context.Context) error {
	err := await(ctx, func() error {
		if behind := l.firstBehind(); behind != "" {
			return fmt.Errorf("%s has not caught up", behind)
		}
		return nil
	})
	l.Settle()
	return err
}

// await asks until nothing is missing. When ctx ends, it says what still was.
func await(ctx context.Context, missing func() error) error {
	var last error
	for wait := time.Millisecond; ; wait = min(wait+wait/4, 100*time.Millisecond) {
		err := missing()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil { // an attempt that was cut short says less than the one before
			last = err
		}
		if !pause.Sleep(wait, ctx.Done()) {
			return fmt.Errorf("%w: %w", last, ctx.Err())
		}
	}
}

// firstBehind names a replica that AwaitReplication must wait for, or returns "".
func (l *Lab) firstBehind() string {
	for _, t := range l.ctl.Image().Topics.All() {
		for i, p := range t.Partitions {
			leader, _ := l.describeReplica(p.Leader, t.Name, int32(i))
			for _, id := range p.Replicas {
				_, err := l.broker(id)
				if err != nil || p.Leader == metadata.NoBroker || slices.Contains(p.Offline, id) {
					continue
				}
				own, ok := l.describeReplica(id, t.Name, int32(i))
				if !ok || own.End != leader.End || !slices.Contains(p.ISR, id) {
					return fmt.Sprintf("the replica of %s/%d on broker %d", t.Name, i, id)
				}
			}
		}
	}
	return ""
}
