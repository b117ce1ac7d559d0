package change_test

import (
	"strings"
	"testing"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// savedUndo returns a plan's undo as it comes back from a file.
func savedUndo[C change.Change](c *cluster, plan *change.Plan[C]) *change.Undo {
	c.Helper()
	data, err := plan.Undo().MarshalJSON()
	c.must(err)
	undo, err := change.ParseUndo(data)
	c.must(err)
	return undo
}

func TestAConfigUndoRestoresOwnValuesAndDeletesInheritedOnes(t *testing.T) {
	for _, tc := range []struct{ resource, before, edits string }{
		{"topic:t", "segment.ms=3600000 cleanup.policy=compact", "-segment.ms cleanup.policy+=delete retention.ms=7d"},
		{"topic:t", "leader.replication.throttled.replicas=", "leader.replication.throttled.replicas+=0:1"},
		{"broker:2", "num.io.threads=4", "num.io.threads=6 log.retention.ms=1d"},
		{"broker:", "log.retention.ms=30d", "-log.retention.ms log.cleanup.policy+=compact"},
		{"logger:1", "kafka.controller=WARN", "kafka.controller=DEBUG"},
	} {
		onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
			c.must(c.lab.CreateTopic("t", 1, 3, nil))
			c.alter(tc.resource + " " + tc.before)
			before := c.ownConfigs(tc.resource)
			undo := savedUndo(c, c.alter(tc.resource+" "+tc.edits))
			if c.ownConfigs(tc.resource) == before {
				t.Errorf("%s changed nothing", tc.edits)
			}
			applyAll(undo.Plan(c.ctx, c.client))(c)
			wantSame(c, before, c.ownConfigs(tc.resource))
		})
	}
}

func TestAConfigUndoLeavesWhatHasChangedSince(t *testing.T) {
	onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, nil))
		c.must(c.lab.CreateTopic("u", 1, 3, nil))
		both := configRequest("topic:t retention.ms=30d segment.ms=1h")
		both.Names = []string{"t", "u"}
		undo := savedUndo(c, applyAll(change.Configs(c.ctx, c.client, both))(c))
		c.alter("topic:t retention.ms=60d")
		plan, err := undo.Plan(c.ctx, c.client)
		c.refuses(err, admin.ErrStalePlan, "retention.ms is now 5184000000")
		applyAll(plan, nil)(c)
		wantSame(c, "retention.ms=5184000000 segment.ms=3600000", c.ownConfigs("topic:t"))
		wantSame(c, "", c.ownConfigs("topic:u"))

		undo = savedUndo(c, c.alter("topic:t segment.ms=2h"))
		c.remake("t", map[string]string{"segment.ms": "7200000"})
		plan, err = undo.Plan(c.ctx, c.client)
		c.refuses(err, admin.ErrStalePlan, "deleted and made again")
		wantStatuses(c, plan, "failed")
	})
}

func TestAConfigUndoHoldsNoSecret(t *testing.T) {
	onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
		plan := c.alter("broker:1 listener.name.a.ssl.key.password=hunter2 rsm.config.key=hunter2 num.io.threads=4")
		data, err := plan.Undo().MarshalJSON()
		c.must(err)
		if text := string(data); strings.Contains(text, "hunter2") || !strings.Contains(text, "num.io.threads") {
			t.Errorf("the undo is %s", text)
		}
		for _, change := range plan.Changes {
			secret := change.Key != "num.io.threads"
			if (change.NoUndo != "") != secret || (change.Summary().New == "(hidden)") != secret {
				t.Errorf("%+v has NoUndo %q", change.Summary(), change.NoUndo)
			}
		}
	})
}

func TestSettingAKeyStoreAgainIsSent(t *testing.T) {
	onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
		const edits = "broker:1 listener.name.tls.ssl.keystore.location=/a num.io.threads=4"
		c.alter(edits)
		wantStatuses(c, c.planConfigs(edits), "planned unchanged")
	})
}
