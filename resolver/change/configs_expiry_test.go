package change_test

import (
	"strings"
	"testing"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// Either edit alone deletes nothing from a compacted topic, and its plan says so.
func TestTwoHarmlessPlansDoNotAddUpToALoss(t *testing.T) {
	for _, tc := range []struct{ planned, meanwhile, now string }{
		{"retention.ms=1ms", "cleanup.policy=delete", "cleanup.policy is now delete"},
		{"cleanup.policy=delete", "retention.ms=1ms", "retention.ms is now 1"},
		{"cleanup.policy=delete", "retention.bytes=10", "retention.bytes is now 10"},
	} {
		onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
			c.must(c.lab.CreateTopic("t", 1, 3, map[string]string{"cleanup.policy": "compact"}))
			plan := c.planConfigs("topic:t " + tc.planned)
			c.alter("topic:t " + tc.meanwhile)
			before := c.ownConfigs("topic:t")
			c.refuses(plan.Apply(c.ctx, change.Accept(change.DeletesRecords)), admin.ErrStalePlan, tc.now)
			wantSame(c, before, c.ownConfigs("topic:t"))
		})
	}
}

func TestTheLossOfANewPolicyCountsALimitOnSize(t *testing.T) {
	onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, map[string]string{"cleanup.policy": "compact", "retention.bytes": "1024"}))
		risks := risksText(c.planConfigs("topic:t cleanup.policy=delete"))
		if !strings.HasSuffix(risks, "even the last of a key, also beyond 1.0 KiB in a partition") {
			t.Errorf("the risks are %s", risks)
		}
	})
}

func TestAVeryShortRetentionCountsTheNewestRecords(t *testing.T) {
	onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, nil))
		c.fill("t", 5)
		if risks := risksText(c.planConfigs("topic:t retention.ms=7s")); !strings.Contains(risks, "about 5 records") {
			t.Errorf("the risks are %s", risks)
		}
	})
}
