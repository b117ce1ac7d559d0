package transport

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// brokerCheck is a way to find out whether a connection leads to the right broker.
// No reply of Kafka's says who sent it, but two requests let a broker object.
type brokerCheck uint8

const (
	askNothing brokerCheck = iota
	// askByVersions needs no rights, but Kafka 4.4.
	askByVersions
	// askByConfigs needs DescribeConfigs on the cluster, and passes without it.
	askByConfigs
	// mustAskByConfigs fails without that right, as there is reason for doubt.
	mustAskByConfigs
)

// identifyingVersion is the first of ApiVersions that names a cluster and a broker.
const identifyingVersion = 5

func (c *conn) brokerCheckFor(m *Message) brokerCheck {
	switch {
	case m.Expect.Broker == nil || m.Expect.Cluster == "" || c.cfg.Controllers:
		return askNothing
	case (*c.offered.Load())[kmsg.ApiVersions].Max >= identifyingVersion:
		return askByVersions
	case !m.Spec.Local:
		return askNothing // A wrong broker refuses the request itself.
	case c.pool.sharesPlace(c, m.Expect.Broker.Others):
		return mustAskByConfigs
	case m.Spec.Route.Selector == routing.Caller:
		// A user who may see disks can mostly read configs too. Listings are for
		// every user, and would fill the audit log with denials.
		return askByConfigs
	default:
		return askNothing
	}
}

func (c *conn) checkByVersions(ask asker, cluster string, broker int32) error {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "kroute", "check"
	req.ClusterID, req.NodeID = &cluster, broker
	out := ask(req)
	if out.Err != nil {
		return out.Err
	}
	code := out.Response.(*kmsg.ApiVersionsResponse).ErrorCode
	if code == 0 {
		c.cluster.Store(&cluster)
		return nil
	}
	// The code does not say which of the two ids is wrong.
	if err := c.checkCluster(ask, cluster); err != nil || code != kerr.RebootstrapRequired.Code {
		return err
	}
	return wrongBroker(ErrWrongBroker)
}

func (c *conn) checkByConfigs(ask asker, cluster string, q question) error {
	// Both questions share one round trip.
	clusterErr := make(chan error, 1)
	go func() { clusterErr <- c.checkCluster(ask, cluster) }()
	confirmed, err := c.describeOwnID(ask, q.broker)
	if err == nil && !confirmed && q.how == mustAskByConfigs {
		err = wrongBroker(ErrUnsureBroker)
	}
	return cmp.Or(<-clusterErr, err)
}

// describeOwnID asks for a config of a broker, which only that broker will give.
func (c *conn) describeOwnID(ask asker, broker int32) (confirmed bool, err error) {
	if c.pool.configsDenied.Load() {
		return false, nil
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker,
		ResourceName: strconv.Itoa(int(broker)),
		ConfigNames:  []string{"broker.id"},
	}}
	out := ask(req)
	if _, unsupported := errors.AsType[*VersionError](out.Err); unsupported {
		return false, nil
	} else if out.Err != nil {
		return false, out.Err
	}
	for _, resource := range out.Response.(*kmsg.DescribeConfigsResponse).Resources {
		switch resource.ErrorCode {
		case 0:
			return true, nil
		case kerr.InvalidRequest.Code:
			return false, wrongBroker(ErrWrongBroker)
		case kerr.ClusterAuthorizationFailed.Code:
			c.pool.configsDenied.Store(true)
		}
	}
	return false, nil
}

func wrongBroker(err error) *Failure {
	return &Failure{Step: StepRequest, Err: err, Hint: "each broker needs an address, or a port-forward, of its own"}
}

// sharesPlace reports whether any of some other addresses ends where c does. TLS
// names count, since a proxy may pick the broker by them.
func (p *Pool) sharesPlace(c *conn, others []string) bool {
	peer := c.peer()
	return slices.ContainsFunc(others, func(other string) bool {
		if p.cfg.serverName(other) != p.cfg.serverName(c.addr) {
			return false
		}
		return p.cfg.Reachable(other) == p.cfg.Reachable(c.addr) || peer != "" && p.hasPeer(other, peer)
	})
}

// hasPeer reports whether an address's connections end at an IP address and port.
func (p *Pool) hasPeer(addr, peer string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.endpoints[addr]
	return e != nil && e.peer == peer
}
