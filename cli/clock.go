package cli

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// startClock returns the context for the command's work.
func (s *session) startClock() context.Context {
	s.deadline = time.Now().Add(s.timeout)
	return s.work()
}

// work returns a context that ends at the command's deadline. The deadline
// moves back by the time spent waiting for the user, so a context from before a
// prompt or a read of stdin is stale.
func (s *session) work() context.Context {
	ctx, cancel := context.WithDeadline(s.untimed, s.deadline)
	s.cleanups = append(s.cleanups, cancel)
	return ctx
}

// waitForUser runs a read that cannot be cancelled, with the clock stopped, and
// abandons it on Ctrl-C.
func (s *session) waitForUser(read func() ([]byte, error)) ([]byte, error) {
	defer func(start time.Time) { s.deadline = s.deadline.Add(time.Since(start)) }(time.Now())
	var (
		data []byte
		done = make(chan error, 1)
	)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-s.untimed.Done():
		return nil, s.untimed.Err()
	}
}

// errWaitTimeout is what wait returns when --wait-timeout has passed.
var errWaitTimeout = errors.New("gave up waiting")

// wait calls poll at once and then every interval, each time with a fresh
// --timeout, until it is done or fails, --wait-timeout passes, or the user
// interrupts. It serves both --wait and --watch.
func (s *session) wait(interval time.Duration, poll func(ctx context.Context) (done bool, err error)) error {
	limit := s.flags.Duration("wait-timeout")
	if interval <= 0 {
		return usageErrorf("an interval must be above zero")
	}
	defer s.endProgress()
	whole := s.untimed
	if limit > 0 {
		var cancel context.CancelFunc
		whole, cancel = context.WithTimeoutCause(whole, limit, fmt.Errorf("%w after %v (--wait-timeout): %w", errWaitTimeout, limit, context.DeadlineExceeded))
		defer cancel()
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for whole.Err() == nil {
		ctx, cancel := context.WithTimeout(whole, s.timeout)
		done, err := poll(ctx)
		cancel()
		if (done && err == nil) || (err != nil && whole.Err() == nil) {
			return err
		}
		select {
		case <-ticker.C:
		case <-whole.Done():
		}
	}
	return context.Cause(whole)
}
