package change_test

import (
	"testing"
	"time"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

func TestAPlanTakesNoCachedMetadata(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, nil))
		cached := c.client.With(admin.MetadataMaxAge(time.Hour))
		_, err := cached.Metadata(c.ctx)
		c.must(err)
		_, err = admin.New(c.client.Resolver()).CreatePartitions(c.ctx, 2, "t")
		c.must(err)
		plan, err := change.DeleteRecords(c.ctx, cached, change.Cut{Topic: "t", Offset: admin.UpToEnd})
		c.must(err)
		wantSame(c, 3, len(plan.Changes))
	})
}

func TestADryRunIsNotRecordedAsDone(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, nil))
		plan, err := change.Partitions(c.ctx, c.client.With(admin.ValidateOnly()), change.Growth{Topic: "t", Total: 2})
		c.must(err)
		c.must(plan.Validate(c.ctx))
		c.refuses(plan.Apply(c.ctx, change.Accept(plan.Risks()...)), resolver.ErrInvalidArgument, "ValidateOnly")
		wantStatuses(c, plan, "planned")
	})
}
