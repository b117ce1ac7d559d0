// Package api is the seam between a broker's request pipeline and its handlers.
//
// The pipeline decodes a frame into a [Request] and a handler thread passes it
// to the [Mux]. A handler never waits: it ends the request at once, or hands it
// to a purgatory, a coordinator or the controller, which ends it later from any
// goroutine. A connection has at most one request inside the broker, so its
// [Session] needs no lock.
package api
