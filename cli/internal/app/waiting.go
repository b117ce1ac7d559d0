package app

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/routing"
)

const (
	// noticeableWait is how long a broker may take before a terminal names it.
	noticeableWait = time.Second
	waitRefresh    = 250 * time.Millisecond
)

// showWaiting keeps a line on the terminal that names the brokers for which the
// command is waiting, until stop is called.
func (s *Session) showWaiting() (stop func()) {
	if s.Client == nil || s.statusWidth() == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(s.Interrupt)
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(waitRefresh)
		defer ticker.Stop()
		shown := false
		for ctx.Err() == nil {
			line := waitingLine(s.waits())
			if line != "" {
				s.showStatus(line)
			} else if shown {
				s.endProgress()
			}
			shown = line != ""
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
		s.endProgress()
	}
}

// Watch has the terminal show what a resolver is waiting for. The client's own is always watched.
func (s *Session) Watch(r *resolver.Resolver) {
	s.stderr.Lock()
	defer s.stderr.Unlock()
	s.watched = append(s.watched, r)
}

// waits lists the waits of all watched resolvers, the longest first.
func (s *Session) waits() []resolver.Wait {
	s.stderr.Lock()
	defer s.stderr.Unlock()
	var waits []resolver.Wait
	for _, r := range s.watched {
		waits = append(waits, r.Waiting()...)
	}
	slices.SortStableFunc(waits, func(a, b resolver.Wait) int { return a.Since.Compare(b.Since) })
	return waits
}

// waitingLine is "" unless some wait is long.
func waitingLine(waits []resolver.Wait) string {
	var brokers []string
	for _, wait := range waits {
		if time.Since(wait.Since) >= noticeableWait {
			brokers = append(brokers, wait.Broker.String())
		}
	}
	if len(brokers) == 0 {
		return ""
	}
	longest := waits[0]
	return fmt.Sprintf("Waiting %v for %s, on %s", time.Since(longest.Since).Truncate(time.Second),
		strings.Join(brokers, ", "), routing.Name(longest.Key))
}
