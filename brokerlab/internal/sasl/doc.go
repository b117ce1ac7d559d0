// Package sasl authenticates connections with PLAIN and SCRAM, and SCRAM with delegation tokens.
//
// A new connection may ask for ApiVersions, and must then send SaslHandshake and
// as many SaslAuthenticate requests as its mechanism takes. Any other request
// closes it. With connections.max.reauth.ms, a session expires, and the first
// request after that closes the connection too, unless it starts a new exchange
// for the same user and mechanism.
package sasl
