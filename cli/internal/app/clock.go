package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
)

// timed runs one phase of a command with what is left of --timeout. The clock
// stands still between phases, which is where a person is waited for.
func (s *Session) timed(phase func(ctx context.Context) error) error {
	start := time.Now()
	ctx, cancel := context.WithTimeout(s.Interrupt, s.remaining)
	defer cancel()
	defer s.showWaiting()()
	err := phase(ctx)
	s.remaining -= time.Since(start)
	return err
}

// ErrWaitTimeout is what [Session.Wait] returns when its limit has passed.
var ErrWaitTimeout = errors.New("gave up waiting")

// Wait calls poll at once and then every interval, each time with a fresh
// --timeout, until it is done or fails, limit passes, or the user interrupts. A
// limit of 0 never passes. It serves both --wait and --watch.
func (s *Session) Wait(interval, limit time.Duration, poll func(ctx context.Context) (done bool, err error)) error {
	if interval <= 0 {
		return Usagef("an interval must be above zero")
	}
	defer s.endProgress()
	whole := s.Interrupt
	if limit > 0 {
		cause := fmt.Errorf("%w after %v (--wait-timeout): %w", ErrWaitTimeout, limit, context.DeadlineExceeded)
		var cancel context.CancelFunc
		whole, cancel = context.WithTimeoutCause(whole, limit, cause)
		defer cancel()
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for whole.Err() == nil {
		ctx, cancel := context.WithTimeout(whole, s.Timeout)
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

// LoginRefused reports whether err holds a refusal of the user's credentials. A command that polls ends
// there, since a wrong password that is tried again and again can lock an account.
func LoginRefused(err error) bool { return errors.Is(err, kerr.SaslAuthenticationFailed) }

// OnlyDenied reports whether there are failures, and all are for want of rights. Waiting does not mend those.
func OnlyDenied(err error) bool {
	return err != nil && resolver.Ignore(err,
		kerr.ClusterAuthorizationFailed, kerr.TopicAuthorizationFailed,
		kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed) == nil
}
