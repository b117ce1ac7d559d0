package coordtest

import (
	"testing/synctest"
	"time"
)

// A Runtime is a coordinator.Runtime with shards of any kind.
type Runtime interface {
	Load(partition, epoch int32)
	Unload(partition, epoch int32)
}

// A Leadership plays the controller for partition 0 of a runtime. Each change
// takes two leader epochs, and waits until the synctest bubble is idle.
type Leadership struct {
	runtime Runtime
	epoch   int32
}

// Lead loads partition 0 at leader epoch 2.
func Lead(runtime Runtime) *Leadership {
	l := &Leadership{runtime: runtime}
	l.Reelect()
	return l
}

// Failover discards the shard, calls between, and loads a new shard.
func (l *Leadership) Failover(between func()) {
	l.runtime.Unload(0, l.epoch+1)
	synctest.Wait()
	between()
	l.Reelect()
}

// Reelect gives the partition back to a broker that may not have heard that it
// had lost it.
func (l *Leadership) Reelect() {
	l.epoch += 2
	l.runtime.Load(0, l.epoch)
	synctest.Wait()
}

// Elapse lets d pass, and waits for all that is due by then.
func Elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
