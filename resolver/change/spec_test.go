package change_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/spec"
)

func (c *cluster) parseSpec(text string) change.Spec {
	c.Helper()
	parsed, err := spec.Parse(spec.File{Name: "spec", Text: []byte(text)})
	c.must(err)
	return parsed
}

func (c *cluster) exportSpec() string {
	c.Helper()
	exported, err := change.ExportSpec(c.ctx, c.client, nil)
	c.must(err)
	text, err := spec.Format(exported)
	c.must(err)
	return string(text)
}

func (c *cluster) wantNoDrift(want change.Spec) {
	c.Helper()
	plan, err := change.FromSpec(c.ctx, c.client, want)
	c.must(err)
	for _, drift := range plan.Changes {
		c.Fatalf("drift: %+v", drift.Summary())
	}
}

func TestAnExportMakesAnEmptyClusterTheSame(t *testing.T) {
	page, err := os.ReadFile("../../docs/specs.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")

	synctest.Test(t, func(t *testing.T) {
		source := startCluster(t)
		wantStatuses(source, applyAll(change.FromSpec(source.ctx, source.client, source.parseSpec(example)))(source),
			"done done done done done")
		source.must(source.lab.CreateTopic("007", 2, 1, map[string]string{"min.cleanable.dirty.ratio": "1e-4"}))
		exported := source.exportSpec()
		source.wantNoDrift(source.parseSpec(exported))

		target := startCluster(t)
		applyAll(change.FromSpec(target.ctx, target.client, target.parseSpec(exported)))(target)
		target.wantNoDrift(target.parseSpec(exported))
		wantSame(target, exported, target.exportSpec())

		// A spec that empties everything deletes no topic, and its undo brings the rest back.
		emptied := target.parseSpec(exported)
		emptied.Topics = []change.TopicSpec{{Name: "orders"}}
		emptied.Access[0].Rules = nil
		emptied.Quotas[0].Limits = nil
		plan := applyAll(change.FromSpec(target.ctx, target.client, emptied))(target)
		wantSame(target, []change.TopicSpec{
			target.parseSpec(exported).Topics[0],
			{Name: "orders", Partitions: 12, ReplicationFactor: 3, Configs: map[string]string{}},
		}, target.parseSpec(target.exportSpec()).Topics)
		wantSame(target, 6, plan.Count(change.Done))
		applyAll(savedUndo(target, plan).Plan(target.ctx, target.client))(target)
		wantSame(target, exported, target.exportSpec())
	})
}

func TestASpecTakesNothingHiddenForAbsent(t *testing.T) {
	onTopicAsAlice(t, []kadm.ACLOperation{kadm.OpDescribe}, func(c *cluster, alice *admin.Client) {
		c.must(c.lab.CreateTopic("hidden", 1, 1, nil))
		want := change.Spec{Topics: []change.TopicSpec{{Name: "t"}, {Name: "hidden"}}}
		plan, err := change.FromSpec(c.ctx, alice, want)
		c.refuses(err, kerr.TopicAuthorizationFailed, "hidden")
		c.refuses(err, kerr.TopicAuthorizationFailed, "topic t")
		wantStatuses(c, plan, "")

		exported, err := change.ExportSpec(c.ctx, alice, nil)
		c.refuses(err, kerr.TopicAuthorizationFailed, "")
		wantSame(c, 0, len(exported.Topics))
	})
}

// largeSpec has four rules for each topic.
func largeSpec(topics int, retention string, first kadm.ACLOperation) (large change.Spec) {
	for i := range topics {
		name := fmt.Sprint("t", i)
		large.Topics = append(large.Topics, change.TopicSpec{
			Name: name, Partitions: 1, ReplicationFactor: 1, Configs: map[string]string{"retention.ms": retention},
		})
		access := change.AccessSpec{Resource: change.AccessResource{
			Type: kmsg.ACLResourceTypeTopic, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral,
		}}
		for _, operation := range []kadm.ACLOperation{first, kadm.OpWrite, kadm.OpDescribe, kadm.OpDelete} {
			access.Rules = append(access.Rules, admin.ACL{
				Principal: "User:a", Host: "*", Operation: operation, Permission: kmsg.ACLPermissionTypeAllow,
			})
		}
		large.Access = append(large.Access, access)
	}
	return large
}

// The lab's KRaft controller refuses a request of more than 10,000 records, as Kafka's does.
func TestALargeSpecTakesNoMoreRequestsToCheck(t *testing.T) {
	if testing.Short() {
		t.Skip("it is a test of size")
	}
	requests := map[int][]int{}
	for _, topics := range []int{10, 5000} {
		cfg := brokerlab.Config{KRaft: true, Settings: map[string]string{"super.users": "User:ANONYMOUS"}}
		onClusterWith(t, cfg, func(c *cluster) {
			var cancel context.CancelFunc
			c.ctx, cancel = context.WithTimeout(c.ctx, time.Minute)
			defer cancel()
			check := func(want change.Spec, differences int) *change.Plan[change.Change] {
				c.lab.ResetJournal()
				plan, err := change.FromSpec(c.ctx, c.client, want)
				c.must(err)
				wantSame(c, differences, len(plan.Changes))
				sent := 0
				for _, entry := range c.lab.Journal() {
					if entry.Key != kmsg.ApiVersions {
						sent++
					}
				}
				requests[topics] = append(requests[topics], sent)
				return plan
			}
			want := largeSpec(topics, "30d", kadm.OpRead)
			wantSame(c, 5*topics, applyAll(check(want, 5*topics), nil)(c).Count(change.Done))
			check(want, 0)
			check(largeSpec(topics, "1d", kadm.OpAlter), 3*topics)
		})
	}
	t.Log("requests for an empty cluster, no drift, and drift everywhere:", requests)
	// A new connection adds a request that checks it, and how many are opened varies a little.
	for i, few := range requests[10] {
		if many := requests[5000][i]; many > few+3 {
			t.Errorf("check %d takes %d requests for 10 topics, and %d for 5,000", i, few, many)
		}
	}
}
