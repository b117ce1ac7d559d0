// Package network is a broker's request pipeline, stage for stage as in Kafka.
//
//	acceptor -> processor -> request queue -> handler -> (purgatory)
//	               ^                                         |
//	               +------------ response queue <------------+
//
// An acceptor per listener deals connections to the processors. A processor
// decodes requests and puts them on the one bounded request queue, and stalls
// while that is full. Handlers take them from there. The response comes back
// through the unbounded queue of the same processor.
//
// Kafka's processors use non-blocking sockets. Here each connection has a small
// goroutine that does the blocking reads and writes for its processor, so a
// slow client stalls nobody. It reads nothing while its request is inside the
// broker, which is Kafka's muting, and the only thing that orders responses.
package network
