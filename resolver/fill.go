package resolver

import (
	"bytes"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/routing"
)

// FillErrors puts the failed items into Result.Response too, each with the Kafka
// error code that fits best, so that a gateway can pass the response on as it is.
// If a broker is missing from a listing, the code stands at the top.
//
// Where the version has no room for a code, as in a list of all topics before Metadata
// v13, the response would read as a whole answer. It is then nil: hang up on the client.
func FillErrors() Option { return func(o *options) { o.fillErrors = true } }

// failedShare is some items that failed with one error.
type failedShare struct {
	items []int
	err   error
}

// withErrors merges the replies with a refusal for each share that failed.
func (c *call) withErrors(replies []kmsg.Response) kmsg.Response {
	var refusals []kmsg.Response
	for _, share := range c.failedShares {
		req := c.req
		if len(c.spec.Items) > 0 {
			req = c.spec.Build(share.items)
		}
		refusal := apis.Refusal(req, kafkaCode(share.err))
		refusal.SetVersion(max(0, c.versions.Max))
		if c.key == kmsg.ApiVersions && kafkaCode(share.err) == kerr.UnsupportedVersion.Code {
			refusal.SetVersion(0) // As from a broker, since the client then asks again at a lower version.
		}
		success := apis.Refusal(req, 0)
		success.SetVersion(refusal.GetVersion())
		if bytes.Equal(refusal.AppendTo(nil), success.AppendTo(nil)) {
			return nil
		}
		refusals = append(refusals, refusal)
	}
	// The first reply lends the merged one its top-level code and its version.
	if c.spec.Route.Spread == routing.AllBrokers {
		return c.merge(slices.Concat(refusals, replies))
	}
	return c.merge(slices.Concat(replies, refusals))
}

// kafkaCode gives the code with which a broker would report an error.
func kafkaCode(err error) int16 {
	kafka, fromKafka := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, ErrOutcomeUnknown):
		return kerr.RequestTimedOut.Code // No other code leaves it open that a write was applied.
	case fromKafka:
		return kafka.Code
	case errors.Is(err, ErrReadOnly):
		return kerr.PolicyViolation.Code
	case errors.Is(err, ErrUnsupported):
		return kerr.UnsupportedVersion.Code
	case errors.Is(err, ErrInvalidArgument):
		return kerr.InvalidRequest.Code
	case errors.Is(err, ErrUnreachable):
		return kerr.BrokerNotAvailable.Code
	case onlySilence(err):
		return kerr.RequestTimedOut.Code
	default:
		return kerr.UnknownServerError.Code
	}
}
