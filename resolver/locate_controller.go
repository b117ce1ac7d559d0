package resolver

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/routing"
)

var errNoSuchController = fmt.Errorf("%w through the controllers: none has this id, so ask a broker", ErrUnsupported)

// amongControllers is the chooser of a client that talks to the controllers. All
// goes to the active one, but for what describes a single node.
func (c *call) amongControllers(s *Snapshot, item Item) (target, error) {
	active := theController(activeController)
	switch {
	case c.spec.AnyController && c.explain:
		return c.oneBrokerOfAny(s, item)
	case c.spec.AnyController:
		return firstToAnswer(s, item)
	case c.spec.Route.Mutates && item.Resource != kmsg.ConfigResourceTypeBrokerLogger:
		return active(s, item) // A broker's configs are records of the quorum like any other.
	}
	to, err := namedByResourceOr(active)(s, item)
	if errors.Is(err, errNotLive) {
		return nowhere(), errNoSuchController
	}
	return to, err
}

// needsBrokers reports whether the controllers cannot serve a request. They take
// a Fetch only for their own log, at an address or node that the caller names.
func (c *call) needsBrokers() bool {
	if !routing.ListenersOf(c.key).Has(routing.ControllerListener) {
		return true
	}
	// Controllers offer these two, and answer them with UNKNOWN_SERVER_ERROR.
	if c.key == kmsg.DescribeUserSCRAMCredentials || c.key == kmsg.DescribeDelegationToken {
		return true
	}
	return c.spec.Route.Class == routing.Specific && !c.pinned()
}

// fetchControllers stands in for fetchMetadata, as controllers list no topics.
func (r *Resolver) fetchControllers(ctx context.Context, seal func() []Item) (map[Item]foundTopic, error) {
	seal()
	reply, err := r.askAnyBroker(ctx, apis.ListNodes(true), nil)
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(apis.TopCode(reply)); err != nil {
		return nil, fmt.Errorf("listing the controllers, which needs Alter on the cluster and Kafka 3.7: %w", err)
	}
	cluster := r.Snapshot()
	if len(cluster.brokers) == 0 {
		return nil, errNoController
	}
	return map[Item]foundTopic{WholeRequest(): {cluster: cluster}}, nil
}
