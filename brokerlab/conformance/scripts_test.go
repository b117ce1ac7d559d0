package conformance

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/cli/clitest"
)

// TestScripts runs the command line's own scripts on real Kafka.
func TestScripts(t *testing.T) {
	c := sharedCluster(t)
	cluster := scriptCluster{c, newKgo(t, c.Addrs())}
	clitest.Run(t, clitest.Target{
		Dir: "../../cli/testdata", Binary: krouteBinary(t), Kafka: c,
		Start: func(*testscript.Env) (clitest.Cluster, error) { return cluster, nil },
	})
}

type scriptCluster struct {
	*kafka.Cluster
	client *kgo.Client
}

// Settle writes a marker and waits for every broker to show it: they apply the
// metadata log in order. It then removes the marker and waits again, because a
// broker shows a batch of records before all its parts have acted on them.
func (c scriptCluster) Settle(ctx context.Context) error {
	marker := uniqueName("settle")
	for _, remove := range []bool{false, true} {
		altered, err := (&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: &marker}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1, Remove: remove}},
		}}}).RequestWith(ctx, c.client)
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(altered.Entries[0].ErrorCode); err != nil {
			return err
		}
		for _, id := range c.IDs() {
			if err := c.awaitMarker(ctx, id, marker, !remove); err != nil {
				return fmt.Errorf("broker %d: %w", id, err)
			}
		}
	}
	return nil
}

func (c scriptCluster) awaitMarker(ctx context.Context, id int32, marker string, present bool) error {
	for {
		resp, err := (&kmsg.DescribeClientQuotasRequest{
			Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "client-id", Match: &marker}},
		}).RequestWith(ctx, c.client.Broker(int(id)))
		if err != nil || (len(resp.Entries) > 0) == present {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
