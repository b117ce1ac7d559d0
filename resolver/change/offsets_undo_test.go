package change_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

func TestAnUndoOfSeveralGroupsNamesTheOneThatFails(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, nil))
		commit := func(group string, at int64) {
			var offsets kadm.Offsets
			offsets.AddOffset("t", 0, at, -1)
			_, err := c.client.CommitOffsets(c.ctx, group, offsets)
			c.must(err)
		}
		commit("audit", 1)
		commit("billing", 2)
		deleted := applyAll(change.DeleteGroups(c.ctx, c.client, "audit", "billing"))(c)
		plan, err := deleted.Undo().Plan(c.ctx, c.client)
		c.must(err)

		commit("billing", 3)
		c.refuses(plan.Apply(c.ctx, change.Accept(plan.Risks()...)), admin.ErrStalePlan, "group billing")
		wantStatuses(c, plan, "done failed")
	})
}
