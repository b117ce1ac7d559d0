package admin

import (
	"context"
	"math"
	"time"

	"github.com/kroute/kroute/resolver/internal/steps"
)

const (
	firstPause   = 5 * time.Millisecond
	longestPause = 250 * time.Millisecond
)

// attempts paces a poll. It yields at once, and again after growing pauses until
// ctx ends.
func attempts(ctx context.Context) func(yield func() bool) {
	return func(yield func() bool) {
		for pause := firstPause; yield(); pause = min(2*pause, longestPause) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	}
}

// brokerTimeout is how many milliseconds a broker may work on a request. It
// leaves time to read the state back when the broker gives up.
func brokerTimeout(ctx context.Context) int32 {
	return int32(min(max(steps.Time(ctx, 0.75).Milliseconds(), 1), math.MaxInt32))
}
