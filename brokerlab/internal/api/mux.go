package api

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Versions is an inclusive range of API versions.
type Versions struct{ Min, Max int16 }

// Contains reports whether v is in the range.
func (r Versions) Contains(v int16) bool { return r.Min <= v && v <= r.Max }

type route struct {
	versions Versions
	serve    func(*Request)
}

// Mux maps API keys to handlers. It is filled before the broker listens and is
// read-only afterwards. What it holds is what ApiVersions advertises.
type Mux struct {
	routes [kmsg.MaxKey + 1]route
	guard  func(*Request) bool
}

// Handle registers serve for the API of its body type, at versions lo to hi.
// It panics if the API has a handler already or kmsg cannot decode version hi.
func Handle[T any, Body interface {
	*T
	kmsg.Request
}](m *Mux, lo, hi int16, serve func(*Request, Body)) {
	body := Body(new(T))
	r := &m.routes[body.Key()]
	if r.serve != nil || hi > body.MaxVersion() {
		panic(fmt.Sprintf("api: bad registration of %s v%d-%d", kmsg.NameForKey(body.Key()), lo, hi))
	}
	*r = route{Versions{lo, hi}, func(req *Request) { serve(req, req.Body.(Body)) }}
}

// Guard sets a check that runs before every handler. When it returns false,
// the connection is closed without a reply.
func (m *Mux) Guard(admit func(*Request) bool) { m.guard = admit }

// Versions returns the versions served for key, and whether it is served.
func (m *Mux) Versions(key kmsg.Key) (Versions, bool) {
	if key < 0 || int(key) >= len(m.routes) || m.routes[key].serve == nil {
		return Versions{}, false
	}
	return m.routes[key].versions, true
}

// Admits reports whether the guard lets r through.
func (m *Mux) Admits(r *Request) bool { return m.guard == nil || m.guard(r) }

// Serve runs the handler of r, whose key must be served.
func (m *Mux) Serve(r *Request) { m.routes[r.Key].serve(r) }
