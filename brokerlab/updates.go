package brokerlab

import (
	"sync"
	"time"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/pause"
)

// updates carries the controller's images to one broker, which applies them on
// its own goroutine and so can lag.
type updates struct {
	broker      *broker
	unsubscribe func()
	bell        pause.Bell
	done        chan struct{}
	running     sync.WaitGroup

	mu       sync.Mutex
	progress sync.Cond
	queue    []update
	applied  int64
	closed   bool
}

type update struct {
	image     *metadata.Image
	committed time.Time
}

func newUpdates(b *broker) *updates {
	u := &updates{broker: b, unsubscribe: func() {}, bell: pause.NewBell(), done: make(chan struct{})}
	u.progress.L = &u.mu
	return u
}

// start applies the newest image at once, and later ones as they come.
func (u *updates) start() {
	u.unsubscribe = u.broker.lab.ctl.Subscribe(func(image *metadata.Image) {
		u.mu.Lock()
		u.queue = append(u.queue, update{image, time.Now()})
		u.mu.Unlock()
		u.bell.Ring()
	})
	u.applyDue(0)
	u.running.Go(u.run)
}

func (u *updates) run() {
	n := u.broker.node
	for {
		u.mu.Lock()
		queue := u.queue
		u.mu.Unlock()
		if len(queue) == 0 {
			select {
			case <-u.bell:
				continue
			case <-u.done:
				return
			}
		}
		if !n.metadataDelay.PassSince(queue[0].committed, u.done) || !n.brakes.Hang.Pass(u.done) {
			return
		}
		u.applyDue(n.metadataDelay.Get())
	}
}

// applyDue applies the newest image that is at least delay old, skipping those before it.
func (u *updates) applyDue(delay time.Duration) {
	var image *metadata.Image
	u.mu.Lock()
	for len(u.queue) > 0 && time.Since(u.queue[0].committed) >= delay {
		image, u.queue[0].image, u.queue = u.queue[0].image, nil, u.queue[1:]
	}
	u.mu.Unlock()
	if image == nil {
		return
	}
	b := u.broker
	before := b.current.Swap(image)
	b.node.followCordon(image)
	b.replicas.Apply(b.replicaDelta(before, image))
	for _, hook := range b.imageHooks {
		hook(before, image)
	}
	u.notify(func() { u.applied = image.Offset })
}

// notify runs change under the lock, and makes await look again.
func (u *updates) notify(change func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change()
	u.progress.Broadcast()
}

// await returns once the image at offset is applied, or the broker is not
// going to apply it promptly.
func (u *updates) await(offset int64) {
	n := u.broker.node
	u.mu.Lock()
	defer u.mu.Unlock()
	for u.applied < offset && !u.closed && !n.brakes.Hang.IsShut() && n.metadataDelay.Get() == 0 {
		u.progress.Wait()
	}
}

func (u *updates) close() {
	u.unsubscribe()
	close(u.done)
	u.running.Wait()
	u.notify(func() { u.closed = true })
}
