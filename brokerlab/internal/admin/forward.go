package admin

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/codes"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/pause"
)

// A KRaft broker looks for a controller this long, and this often, before it gives a request up.
const (
	forwardPatience = time.Minute
	forwardRetry    = 100 * time.Millisecond
)

// atController wraps the handler of an API that, with KRaft, only the active
// controller carries out. A broker waits for there to be one, and a standby refuses.
func atController[Body kmsg.Request](h *Handlers, serve func(*api.Request, Body)) func(*api.Request, Body) {
	if !h.broker.KRaft {
		return serve
	}
	return func(r *api.Request, body Body) {
		image := h.broker.Controller.Image()
		switch {
		case changesOnlyLoggers(body):
			serve(r, body)
		case h.broker.Voter && r.Key == kmsg.ListPartitionReassignments: // a standby reads its own copy
			serve(r, body)
		case h.broker.Voter && image.Controller != h.broker.ID:
			r.Misroute(api.Item{Kind: api.ControllerItem})
			r.Reply(standbyRefusal(body))
		case isOverdue(body):
			r.Reply(codes.Refuse(body, kerr.RequestTimedOut.Code))
		case image.Controller == metadata.NoBroker:
			h.edits.Go(func() {
				if h.awaitController() {
					serve(r, body)
				} else {
					r.Reply(codes.Refuse(body, kerr.RequestTimedOut.Code))
				}
			})
		default:
			serve(r, body)
		}
	}
}

func (h *Handlers) awaitController() bool {
	deadline := time.Now().Add(forwardPatience)
	for time.Now().Before(deadline) && pause.Sleep(forwardRetry, h.closed) {
		if h.broker.Controller.Image().Controller != metadata.NoBroker {
			return true
		}
	}
	return false
}

// changesOnlyLoggers reports whether a request is one that each node serves by itself.
func changesOnlyLoggers(body kmsg.Request) bool {
	req, ok := body.(*kmsg.IncrementalAlterConfigsRequest)
	return ok && !slices.ContainsFunc(req.Resources, func(r kmsg.IncrementalAlterConfigsRequestResource) bool {
		return r.ResourceType != kmsg.ConfigResourceTypeBrokerLogger
	})
}

// isOverdue reports whether a request's timeout ends before the controller takes it
// from its queue. Kafka's controller ignores the timeouts of the last two APIs here.
func isOverdue(body kmsg.Request) bool {
	req, ok := body.(kmsg.TimeoutRequest)
	key := kmsg.Key(body.Key())
	return ok && req.Timeout() <= 0 && key != kmsg.ListPartitionReassignments && key != kmsg.UpdateFeatures
}

// standbyRefusal is the answer of a controller that is not the active one.
func standbyRefusal(body kmsg.Request) kmsg.Response {
	if body.Key() != kmsg.DescribeQuorum.Int16() {
		return codes.Refuse(body, kerr.NotController.Code)
	}
	// The quorum itself answers this API, as the follower of a log does.
	resp := codes.Refuse(body, kerr.NotLeaderForPartition.Code).(*kmsg.DescribeQuorumResponse)
	resp.ErrorCode = 0
	return resp
}
