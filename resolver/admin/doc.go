// Package admin is the typed side of kroute: Kafka's admin operations as Go
// calls, routed by a [resolver.Resolver].
//
// Every call returns what it has. If any item failed it also returns a
// [*resolver.PartialError] with one error for each, so a nil error means a
// whole answer. A value that is not known is never reported as zero. With no
// names a read covers everything; a write never does.
//
// Calls keep kadm's names, arguments and result types where those are sound.
package admin
