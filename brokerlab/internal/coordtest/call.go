package coordtest

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
)

// A Call is a request whose response, of type R, may not have come yet.
type Call[R kmsg.Response] struct {
	t       *testing.T
	request *api.Request
	outcome chan api.Outcome
}

// Send serves req at its own version, and waits until the synctest bubble is idle.
func Send[R kmsg.Response](t *testing.T, mux *api.Mux, req kmsg.Request) *Call[R] {
	c := &Call[R]{t: t, outcome: make(chan api.Outcome, 1)}
	c.request = &api.Request{
		Key: kmsg.Key(req.Key()), Version: req.GetVersion(), ClientID: "client", Body: req,
		Session: &api.Session{Host: "127.0.0.1", Principal: api.Anonymous}, Finisher: c,
	}
	mux.Serve(c.request)
	synctest.Wait()
	return c
}

// Finish implements [api.Finisher].
func (c *Call[R]) Finish(o api.Outcome) { c.outcome <- o }

// Parked reports whether the request is still unanswered once the bubble is idle.
func (c *Call[R]) Parked() bool {
	synctest.Wait()
	return len(c.outcome) == 0
}

// Response returns the answer. The test fails if there is none yet.
func (c *Call[R]) Response() R {
	c.t.Helper()
	if c.Parked() {
		c.t.Fatalf("%s is not answered", c.request.Key.Name())
	}
	o := <-c.outcome
	c.outcome <- o
	return o.Response.(R)
}

// AllowAll is an [api.Authorizer] with no ACLs.
func AllowAll(*api.Session, kmsg.ACLOperation, kmsg.ACLResourceType, string) bool { return true }

// WantCode fails the test unless code is want's, or 0 if want is nil.
func WantCode(t *testing.T, what string, code int16, want error) {
	t.Helper()
	if got := kerr.ErrorForCode(code); !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
