package change_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

func TestADryRunFailsWithoutTheRightToDelete(t *testing.T) {
	for operation, allowed := range map[kadm.ACLOperation]bool{kadm.OpDescribe: false, kadm.OpDelete: true} {
		onTopicAsAlice(t, []kadm.ACLOperation{operation}, func(c *cluster, alice *admin.Client) {
			c.fill("t", 1, kgo.SASL(plain.Auth{User: "root", Pass: "root"}.AsMechanism()))
			_, cutErr := change.DeleteRecords(c.ctx, alice, change.Cut{Topic: "t", Offset: 1})
			plan, err := change.DeleteTopics(c.ctx, alice, change.TopicsToDelete{Names: []string{"t"}, Usage: true})
			c.must(err)
			for _, err := range []error{cutErr, plan.Validate(c.ctx)} {
				if allowed {
					c.must(err)
				} else {
					c.refuses(err, kerr.TopicAuthorizationFailed, "lacks Delete")
				}
			}
		})
	}
}

func TestATopicCanBeCreatedWithoutTheRightToDescribeIt(t *testing.T) {
	onTopicAsAlice(t, []kadm.ACLOperation{kadm.OpCreate}, func(c *cluster, alice *admin.Client) {
		_, err := c.client.DeleteTopic(c.ctx, "t")
		c.must(err)
		plan, err := change.CreateTopics(c.ctx, alice, change.NewTopic{Name: "t"})
		c.must(err)
		c.refuses(plan.Apply(c.ctx), admin.ErrNotVisible, "not confirmed")
		wantStatuses(c, plan, "done")
	})
}
