package resolver

import (
	"context"
	"sync"
)

// tasks are the goroutines that outlive the call that began them.
type tasks struct {
	ctx    context.Context // ends with the resolver
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	waiting bool
	running sync.WaitGroup
}

func newTasks() *tasks {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &tasks{ctx: ctx, cancel: cancel}
}

func (t *tasks) start(fn func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waiting {
		go fn() // The resolver is closed, so it ends at once.
		return
	}
	t.running.Go(fn)
}

func (t *tasks) stop() { t.cancel(ErrClosed) }

func (t *tasks) wait() {
	t.mu.Lock()
	t.waiting = true
	t.mu.Unlock()
	t.running.Wait()
}
