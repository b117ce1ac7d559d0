// Package admin is the typed side of kroute: Kafka's admin operations as Go
// calls, routed by a [resolver.Resolver]. [Open] gives a client, and
// [Client.With] one with other options.
//
// Every call returns what it has. If any item failed it also returns a
// [*resolver.PartialError] with one error for each, so a nil error means a
// whole answer. A value that is not known is never reported as zero. With no
// names a read covers everything; a write never does.
//
// A write is one Kafka operation, which is then confirmed: the call waits until
// every broker shows it, and reads it back if its reply was lost. It refuses, as a
// whole, what no one does on purpose, and never takes a read's "unknown" for a
// command. For writes that are planned, checked and can be undone, see package
// change.
//
// Calls keep kadm's names, arguments and result types where those are sound.
package admin
