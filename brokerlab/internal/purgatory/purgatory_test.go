package purgatory

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestEventsAndTheTimerCompleteOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Purgatory[int]
		var ready atomic.Bool
		var completed atomic.Int32
		for range 100 {
			p.Park([]int{0, 1, 1}, time.Second, ready.Load, func() { completed.Add(1) })
		}
		if operations, watches := p.Size(); operations != 100 || watches != 300 {
			t.Fatalf("%d operations with %d watches, want 100 with 300", operations, watches)
		}
		var checkers sync.WaitGroup
		for key := range 2 {
			checkers.Go(func() {
				time.Sleep(time.Second)
				ready.Store(true)
				p.Check(key)
			})
		}
		checkers.Wait()
		synctest.Wait()
		if operations, watches := p.Size(); completed.Load() != 100 || operations != 0 || watches != 0 {
			t.Fatalf("%d completions, and %d operations with %d watches left", completed.Load(), operations, watches)
		}
	})
}

func TestEventJustBeforeTheWatchIsNotMissed(t *testing.T) {
	var p Purgatory[int]
	tries, completed := 0, false
	p.Park([]int{0}, time.Hour, func() bool { tries++; return tries > 1 }, func() { completed = true })
	if !completed {
		t.Fatal("the operation is still parked")
	}
}
