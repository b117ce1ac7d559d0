// Package resolver sends any Kafka request to the brokers that can answer it.
//
// A request is a set of items: groups, partitions, topics, config resources, or
// the request as a whole. One loop locates the pending items, groups them by
// broker, sends in parallel, keeps what finished, and evicts and requeues the
// rest. A finished item is never sent again, and a sick broker delays only its
// own items. One deadline covers look-ups, dials, requests and back-off.
//
// Each item ends in one of two ways. It is answered: it stands in the response,
// perhaps with an error code that no retry would change, such as
// TOPIC_ALREADY_EXISTS. Or it failed: it is absent from the response and has an
// [ItemError] in the returned [*PartialError].
//
// A write whose reply is lost is repeated only if package routing says that is
// safe. Otherwise it fails with [ErrOutcomeUnknown].
//
// Topics travel by name wherever the request names them, unless the caller pins
// a version that carries only ids, which are then looked up. OffsetFetch and
// DeleteTopics may be filled in either their old or their new form, on any
// broker; an OffsetFetch response always has Groups filled in.
//
// The loop knows no single API. A spec from internal/apis says how a request
// divides, a locator finds each kind of owner, and internal/transport sends one
// request to one address. docs/routing.md lists what is done about each trouble.
package resolver
