package chaos

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
)

const (
	longestOutage = 6 * time.Second
	// longestDelay is how far the metadata of a broker that works can be behind.
	longestDelay = 1500 * time.Millisecond
)

// weather is what a storm may do.
type weather struct {
	// writes are the APIs whose replies are lost more often than others.
	writes []kmsg.Key
	// slowRestarts lets a broker come back and stay out of sync for a while.
	slowRestarts bool
}

// inStorm runs the callers side by side under a storm, and returns once the cluster is whole again.
func (w *world) inStorm(rng *rand.Rand, may weather, callers ...func()) {
	calm := make(chan struct{})
	var storm, working sync.WaitGroup
	storm.Go(func() { w.storm(rng, may, calm) })
	for _, caller := range callers {
		working.Go(caller)
	}
	working.Wait()
	close(calm)
	storm.Wait()

	time.Sleep(time.Second) // for what a hung broker still held
	w.lab.Settle()
}

// storm does one harm after another until calm is closed, and undoes each. One
// broker is out at a time, so no replicated data is lost. A move that the
// cluster refuses is no harm, which is why their errors are only traced.
func (w *world) storm(rng *rand.Rand, may weather, calm <-chan struct{}) {
	pause := func(limit time.Duration) {
		select {
		case <-time.After(time.Duration(rng.Int64N(int64(limit)))):
		case <-calm:
		}
	}
	broker := func() int32 { return 1 + rng.Int32N(brokers) }
	shuffle := func() {
		for range 1 + rng.IntN(4) {
			switch to := broker(); rng.IntN(3) {
			case 0:
				w.trace("move the controller to %d: %v", to, w.lab.MoveController(to))
			case 1:
				p := rng.Int32N(partitions)
				w.trace("move replicated/%d to %d: %v", p, to, w.lab.MoveLeader("replicated", p, to))
			default:
				p := rng.Int32N(5)
				w.trace("move __consumer_offsets/%d to %d: %v", p, to, w.lab.MoveLeader("__consumer_offsets", p, to))
			}
			pause(300 * time.Millisecond)
		}
	}
	outage := func(name string, id int32, harm, heal func(int32) error) {
		w.trace("%s broker %d", name, id)
		w.history.note(func(m *moment) { m.out = id })
		w.must(harm(id))
		pause(longestOutage)
		w.trace("bring back broker %d", id)
		slow := may.slowRestarts && rng.IntN(2) == 0
		if slow {
			w.must(w.lab.PauseReplication(id))
		}
		w.history.note(func(m *moment) { m.out = 0 })
		w.must(heal(id))
		if slow {
			pause(longestOutage)
			w.trace("let broker %d catch up", id)
			w.must(w.lab.ResumeReplication(id))
		}
		w.must(w.lab.AwaitReplication(w.Context()))
	}
	for {
		select {
		case <-calm:
			return
		default:
		}
		w.history.note(func(m *moment) { m.disturbed = true })
		switch id := broker(); rng.IntN(11) {
		case 0:
			outage("stop", id, w.lab.StopBroker, w.lab.StartBroker)
		case 1:
			outage("kill", id, w.lab.KillBroker, w.lab.StartBroker)
		case 2:
			outage("hang", id, w.lab.HangBroker, w.lab.ResumeBroker)
		case 3:
			// Broker 1 stays, so that one seed always leads somewhere.
			outage("re-address", max(id, 2), w.lab.StopBroker, w.lab.ReaddressBroker)
		case 4:
			w.trace("delay the metadata of broker %d", id)
			delay := time.Duration(1+rng.Int64N(longestDelay.Milliseconds())) * time.Millisecond
			w.must(w.lab.DelayMetadata(id, delay))
			shuffle()
			pause(time.Second)
			w.must(w.lab.DelayMetadata(id, 0), w.lab.AwaitReplication(w.Context()))
		case 5, 6:
			fault := brokerlab.Fault{ClientID: subjectID, Drop: true, AfterApply: true, Count: 1 + rng.IntN(3)}
			if rng.IntN(2) == 0 {
				fault.Keys = may.writes
			}
			w.trace("lose %d replies of %v", fault.Count, fault.Keys)
			remove := w.lab.Inject(fault)
			pause(2 * time.Second)
			remove()
		case 7:
			w.trace("the NAT forgets every connection")
			w.network.Forget()
			pause(4 * time.Second)
		case 8:
			rate := 2000 + rng.IntN(20000)
			w.trace("the link slows to %d bytes a second", rate)
			w.network.SetRate(rate)
			shuffle()
			pause(4 * time.Second)
			w.network.SetRate(0)
		case 9:
			addr, other := w.lab.Addr(id), w.lab.Addr(1+id%brokers)
			w.trace("swap the addresses of brokers %d and %d", id, 1+id%brokers)
			w.network.Swap(addr, other)
			pause(3 * time.Second)
			w.trace("swap them back")
			w.network.Swap(addr, addr)
		default:
			shuffle()
		}
		w.history.note(func(m *moment) { m.disturbed = false })
		pause(500 * time.Millisecond)
	}
}
