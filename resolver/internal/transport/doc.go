// Package transport sends one request to one address, and knows nothing of routes.
//
// A [Pool] holds the connections. Each is one socket inside a kgo.Client of its
// own, which does the framing, the handshake and SASL. A connection never dials
// twice, so what has been learned about it stays true: which versions the server
// offers, which cluster it belongs to, and whether it still answers.
//
// [Pool.Exchange] says exactly whether a request may have left, which decides
// whether a write can be repeated. Every workaround for kgo is in this package,
// and no other reads kgo's errors.
package transport
