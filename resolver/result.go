package resolver

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/routing"
)

// Result is the outcome of [Resolver.Do].
type Result struct {
	// Response merges the parts. It has the request's response type, and is
	// empty if there are no parts. It is never nil, except with [FillErrors].
	Response kmsg.Response
	// Parts are the replies, by broker. A broker has several after a retry.
	Parts []Part
	// Failed are the items that stand in no part, sorted.
	Failed []*ItemError
}

// Part is one broker's reply, less the items that had to be sent again.
type Part struct {
	// Broker is NoBroker for a seed that the cluster knows by another address.
	Broker   int32
	Response kmsg.Response
	// Repeated is set if an earlier attempt at this write may have been
	// applied, so that "not found" in reply to a delete means "gone".
	Repeated bool
}

// Plan is where a request would go now.
type Plan struct {
	Route routing.Route
	// Legs are sorted by broker.
	Legs []Leg
	// Failed are the items that could not be located.
	Failed []*ItemError
}

// Leg is the share of a request that goes to one broker.
type Leg struct {
	Broker Broker
	Items  []Item
	// Reason is the role that the broker plays, such as "group coordinator".
	Reason string
	// Request has these items alone. It shares memory with the caller's request.
	Request kmsg.Request
}

// Option adjusts one call.
type Option func(*options)

type options struct {
	broker     int32
	addr       string
	versions   apis.Range
	fillErrors bool
	onPart     func(Part)
	onFailed   func([]*ItemError)
	decode     func(resp kmsg.Response, body []byte) error
	place      *place
}

// ToBroker sends the whole request to one broker, whatever the table says. A
// not-owner code is then the answer. Without it DescribeLogDirs goes to every
// broker, DescribeProducers goes to the leaders, and AlterReplicaLogDirs and
// the internal APIs are refused.
func ToBroker(id int32) Option { return func(o *options) { o.broker = id } }

// ToAddress sends the whole request to one HOST:PORT, once, with no look-up and
// no retry. It is for probing.
func ToAddress(addr string) Option { return func(o *options) { o.addr = addr } }

// MinVersion fails the request with [ErrUnsupported], before the wire, at a
// broker that lacks version v.
func MinVersion(v int16) Option { return func(o *options) { o.versions.Min = max(o.versions.Min, v) } }

// MaxVersion caps the request's version.
func MaxVersion(v int16) Option { return func(o *options) { o.versions.Max = min(o.versions.Max, v) } }

// ExactVersion is [MinVersion] and [MaxVersion] in one, for a gateway that must
// answer its client at the version that it was asked at.
func ExactVersion(v int16) Option {
	return func(o *options) { o.versions = o.versions.Within(apis.Range{Min: v, Max: v}) }
}

// OnPart hands over each part as it arrives, so that a next step need not wait
// for the slowest broker. Calls run concurrently, each on a goroutine that fn
// may keep for further requests. Do returns after the last of them.
func OnPart(fn func(Part)) Option { return func(o *options) { o.onPart = fn } }

// OnFailed is [OnPart] for the items that fail, which still end in Result.Failed.
func OnFailed(fn func([]*ItemError)) Option { return func(o *options) { o.onFailed = fn } }

// Decode has fn read each reply in place of its ReadFrom, for a caller that
// wants a leaner form than kmsg's. The version of resp is set, and fn may keep
// body. It must fill in the names and error codes, by which the loop routes; the
// same resp then stands in the Part. Calls run concurrently, and also see
// replies that are thrown away.
func Decode(fn func(resp kmsg.Response, body []byte) error) Option {
	return func(o *options) { o.decode = fn }
}
