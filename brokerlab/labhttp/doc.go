// Package labhttp serves a lab over HTTP, on loopback: a live page, Prometheus metrics and controls.
//
//	GET  /              the page, in one piece
//	GET  /metrics       every running broker, with a broker label
//	GET  /metrics/{id}  one broker, as its own exporter would show it
//	GET  /api/state     a [State], as JSON
//	GET  /api/journal   a list of [JournalEntry]; with ?after=SEQ, only the later ones
//	POST /api/faults    applies a [FaultRequest], given as JSON
//
// There is no authentication: any process on the machine can control the lab. A web page from
// elsewhere cannot, because the server refuses foreign Host headers and cross-origin requests.
package labhttp
