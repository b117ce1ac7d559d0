package change_test

import (
	"testing"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

func TestATopicThatWasMadeAgainIsNotWritten(t *testing.T) {
	plans := map[string]func(c *cluster) func() error{
		"delete": func(c *cluster) func() error {
			return applier(change.DeleteTopics(c.ctx, c.client, change.TopicsToDelete{Names: []string{"t"}}))(c)
		},
		"grow": func(c *cluster) func() error {
			return applier(change.Partitions(c.ctx, c.client, change.Growth{Topic: "t", Total: 2}))(c)
		},
		"cut": func(c *cluster) func() error {
			return applier(change.DeleteRecords(c.ctx, c.client, change.Cut{Topic: "t", Offset: admin.UpToEnd}))(c)
		},
		"configure": func(c *cluster) func() error {
			return applier(change.Configs(c.ctx, c.client, configRequest("topic:t retention.ms=1")))(c)
		},
	}
	for name, plan := range plans {
		t.Run(name, func(t *testing.T) {
			onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
				c.must(c.lab.CreateTopic("t", 1, 3, nil))
				c.fill("t", 3)
				apply := plan(c)
				c.remake("t", nil)
				c.fill("t", 3)
				c.refuses(apply(), admin.ErrStalePlan, "deleted and made again")

				starts, err := c.client.ListStartOffsets(c.ctx, "t")
				c.must(err)
				wantSame(c, 1, len(starts["t"]))
				wantSame(c, 0, starts["t"][0].Offset)
				wantSame(c, "", c.ownConfigs("topic:t"))
			})
		})
	}
}

// applier returns a function that applies a plan later, whatever its risks.
func applier[C change.Change](plan *change.Plan[C], err error) func(*cluster) func() error {
	return func(c *cluster) func() error {
		c.must(err)
		return func() error { return plan.Apply(c.ctx, change.Accept(plan.Risks()...)) }
	}
}

func TestAStaleKeyHoldsBackItsWholeResource(t *testing.T) {
	onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, map[string]string{"cleanup.policy": "compact"}))
		apply := applier(c.planConfigs("topic:t cleanup.policy=delete retention.ms=-1"), nil)(c)
		c.alter("topic:t retention.ms=1h")
		c.refuses(apply(), admin.ErrStalePlan, "retention.ms is now 3600000")
		wantSame(c, "cleanup.policy=compact retention.ms=3600000", c.ownConfigs("topic:t"))
	})
}

func TestAnInheritedValueThatBringsARiskMakesAPlanStale(t *testing.T) {
	onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, nil))
		plan := c.planConfigs("topic:t retention.ms=8d")
		c.alter("broker: log.retention.ms=30d")
		c.refuses(plan.Apply(c.ctx), admin.ErrStalePlan, "retention.ms")
	})
}

func TestRecordsThatArriveAfterThePlanAreKept(t *testing.T) {
	onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, nil))
		c.fill("t", 3)
		apply := applier(change.DeleteRecords(c.ctx, c.client, change.Cut{Topic: "t", Offset: admin.UpToEnd}))(c)
		c.fill("t", 2)
		c.must(apply())
		starts, err := c.client.ListStartOffsets(c.ctx, "t")
		c.must(err)
		wantSame(c, 3, starts["t"][0].Offset)
	})
}

func TestATopicThatSomeoneElseCreatesMeanwhile(t *testing.T) {
	onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
		plan, err := change.CreateTopics(c.ctx, c.client,
			change.NewTopic{Name: "a", IfNotExists: true}, change.NewTopic{Name: "b"})
		c.must(err)
		c.must(c.lab.CreateTopic("a", 1, 1, nil))
		c.must(c.lab.CreateTopic("b", 1, 1, nil))
		if err := plan.Apply(c.ctx); err == nil {
			t.Error("b was created twice")
		}
		wantStatuses(c, plan, "unchanged failed")
	})
}
