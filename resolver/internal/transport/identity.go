package transport

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
)

// Identity is where a connection should lead.
type Identity struct {
	// Cluster is the cluster's id, or "" if any will do.
	Cluster string
}

// checkBeforeWrite spends a round trip to keep a write from going astray. A used
// connection must still live, or a write that cannot be repeated would end as
// "outcome unknown" for nothing. A new one must lead to the same cluster.
func (c *conn) checkBeforeWrite(ctx context.Context, m Message) error {
	if m.Expect.Cluster != "" && (c.cfg.CheckEachWrite || !c.checked.Load()) {
		out := c.roundTrip(ctx, NewMessage(apis.NewMetadata()))
		if out.Err != nil {
			return out.Err
		}
		resp := out.Response.(*kmsg.MetadataResponse)
		err := CheckCluster(m.Expect.Cluster, resp.ClusterID, len(resp.Brokers))
		c.checked.Store(err == nil)
		return err
	}
	if c.ready() && !m.Spec.Route.ResendSafe {
		return c.roundTrip(ctx, ping()).Err
	}
	return nil
}

// CheckCluster refuses a reply that comes from another cluster than the expected
// one. A broker that is not ready names neither brokers nor a cluster.
func CheckCluster(expected string, reached *string, brokers int) error {
	id := ""
	if reached != nil {
		id = *reached
	}
	if expected == "" || id == expected || id == "" && brokers == 0 {
		return nil
	}
	return &WrongClusterError{Reached: id, Expected: expected}
}
