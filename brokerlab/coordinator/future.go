package coordinator

import (
	"context"
	"sync"
)

// A Future is the outcome of an operation that completes later. The zero value
// is ready to use.
type Future[T any] struct {
	mu        sync.Mutex
	done      bool
	value     T
	err       error
	callbacks []func(T, error)
}

// Complete sets the outcome and runs the callbacks. Only the first call counts.
func (f *Future[T]) Complete(value T, err error) {
	f.mu.Lock()
	if f.done {
		f.mu.Unlock()
		return
	}
	f.done, f.value, f.err = true, value, err
	callbacks := f.callbacks
	f.callbacks = nil
	f.mu.Unlock()
	for _, callback := range callbacks {
		callback(value, err)
	}
}

func (f *Future[T]) fail(err error) {
	var zero T
	f.Complete(zero, err)
}

// Then calls callback with the outcome, at once if it is known. Otherwise the
// callback runs on the goroutine that completes the future, and must not block.
func (f *Future[T]) Then(callback func(T, error)) {
	f.mu.Lock()
	done := f.done
	if !done {
		f.callbacks = append(f.callbacks, callback)
	}
	f.mu.Unlock()
	if done {
		callback(f.value, f.err)
	}
}

// Wait blocks for the outcome. Giving up does not cancel the operation.
func (f *Future[T]) Wait(ctx context.Context) (T, error) {
	done := make(chan struct{})
	f.Then(func(T, error) { close(done) })
	select {
	case <-done:
		return f.value, f.err
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	}
}
