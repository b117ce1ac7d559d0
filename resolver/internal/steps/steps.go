// Package steps runs the steps of one call under the call's one deadline.
package steps

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/kroute/kroute/resolver"
)

// Share gives one step a share, such as 0.5, of the time that ctx has left, so
// that a sick broker cannot starve the steps after it. A call first gets its
// deadline from [resolver.Resolver.WithDeadline].
func Share(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); !ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, Time(ctx, share))
}

// Time is [Share] as a duration. It has no practical end if ctx has no deadline.
func Time(ctx context.Context, share float64) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok {
		return math.MaxInt64
	}
	return time.Duration(share * float64(time.Until(deadline)))
}

// Parallel runs the steps side by side, and returns all their failures as one list.
func Parallel(ctx context.Context, steps ...func(context.Context) error) error {
	errs := make([]error, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		running.Go(func() { errs[i] = step(ctx) })
	}
	running.Wait()
	return resolver.Join(errs...)
}

// Start runs a step beside the caller. Any number of goroutines may call wait for its failure.
func Start(ctx context.Context, step func(context.Context) error) (wait func() error) {
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = step(ctx)
	}()
	return func() error {
		<-done
		return err
	}
}
