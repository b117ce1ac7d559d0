// Package apis holds what the resolver must know about each Kafka API beyond
// its row in package routing. It does no I/O.
//
// [Of] gives the [Spec] of a request: how it divides into items and how the
// replies join, which versions can carry it, how large it may be, and what its
// reply teaches about routes. The retry loop and the transport read specs, and
// never ask which API they are serving.
//
// To add an API, write one function that returns its Spec, and name it in [Of].
// A request that goes whole to any broker, at any version, needs none.
package apis
