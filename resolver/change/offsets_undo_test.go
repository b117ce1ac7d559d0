package change_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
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

func TestAnUndoReadsTheLogsOnceForAllGroups(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, nil))
		groups := []string{"a", "b", "c", "d"}
		for _, group := range groups {
			var offsets kadm.Offsets
			offsets.AddOffset("t", 0, 7, -1)
			_, err := c.client.CommitOffsets(c.ctx, group, offsets)
			c.must(err)
		}
		deleted := applyAll(change.DeleteGroups(c.ctx, c.client, groups...))(c)
		c.lab.ResetJournal()
		plan, err := deleted.Undo().Plan(c.ctx, c.client)
		c.must(err)

		reads := slices.DeleteFunc(c.lab.Journal(), func(e brokerlab.Entry) bool { return e.Key != kmsg.ListOffsets })
		if len(reads) != 2 {
			c.Errorf("%d ListOffsets requests, want one for the log's start and one for its end", len(reads))
		}
		for _, restored := range plan.Changes {
			if risk := restored.Common().Risks[0]; !strings.Contains(risk.Message, "offset 7 is outside the log") {
				c.Errorf("%s: %s", restored.Summary().What, risk.Message)
			}
		}
	})
}

func TestAnUndoOfManyGroupsReadsThemTogether(t *testing.T) {
	onCluster(t, func(c *cluster) {
		// Every request counts but the commits and the connections that they need.
		readsToRestore := func(count int) int {
			var groups []string
			for i := range count {
				groups = append(groups, fmt.Sprint("g", count, "-", i))
				c.commit(groups[i], 1, 2)
			}
			deleted := applyAll(change.DeleteGroups(c.ctx, c.client, groups...))(c)
			c.lab.ResetJournal()
			applyAll(deleted.Undo().Plan(c.ctx, c.client))(c)
			reads := slices.DeleteFunc(c.lab.Journal(), func(e brokerlab.Entry) bool {
				return e.Key == kmsg.OffsetCommit || e.Key == kmsg.ApiVersions
			})
			wantSame(c, []int64{1, 2}, c.offsets(groups[count-1]))
			return len(reads)
		}
		if few, many := readsToRestore(20), readsToRestore(200); many > few {
			c.Errorf("%d reads for 200 groups, and %d for 20", many, few)
		}
	})
}

func TestASecondResetOfAGroupIsRefused(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.commit("g", 5)
		planned := c.client.PlanResets(c.ctx,
			admin.Reset{Group: "g", AllTopics: true, To: admin.ToEarliest()},
			admin.Reset{Group: "g", AllTopics: true, To: admin.ToNone()})
		applied := c.client.ApplyResets(c.ctx, planned[0].Plan, planned[1].Plan)
		c.must(applied[0].Err)
		c.refuses(applied[1].Err, resolver.ErrInvalidArgument, "the same group")
		wantSame(c, []int64{0}, c.offsets("g"))
	})
}
