// Package routing says where each Kafka request must go and what to do about
// each error code. It is two constant tables, and does no I/O.
//
// A broker that gets a request meant for another does not redirect it. It
// forwards it, refuses it, or answers with part of the truth and no error. So
// a [Route] has more than a [Class]: ListGroups is [Any], and must still reach
// every broker, which its [Spread] says.
package routing
