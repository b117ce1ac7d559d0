package admin_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/admin"
)

func TestEachTopicHasItsOwnSpecAndEditsInOneRequest(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		created, err := r.CreateTopicsEach(r.ctx, map[string]admin.TopicSpec{
			"a": {Partitions: 2, ReplicationFactor: 1}, "b": {Replicas: [][]int32{{3, 1}}},
		})
		r.must(err)
		same(r, "partitions", []int32{created["a"].NumPartitions, created["b"].NumPartitions}, []int32{2, 1})
		edits := admin.ConfigEdits{"a": setting("retention.ms", "1"), "b": setting("retention.ms", "2")}
		r.must(errOnly(r.AlterConfigsEach(r.ctx, kadm.ConfigResourceTopic, edits)))
		same(r, "writes", len(r.sent(kmsg.CreateTopics))+len(r.sent(kmsg.IncrementalAlterConfigs)), 2)

		keys := []string{"retention.ms", "no.such.key"}
		resources, err := r.DescribeConfigKeys(r.ctx, kadm.ConfigResourceTopic, keys, "a", "b")
		r.must(err)
		var got []string
		for _, resource := range resources {
			for _, config := range resource.Configs {
				got = append(got, resource.Name+" "+config.Key+"="+config.MaybeValue())
			}
		}
		same(r, "configs", got, []string{"a retention.ms=1", "b retention.ms=2"})
	})
}

func TestScale_RulesOfManyTopicsTakeOneRequest(t *testing.T) {
	onSecuredRig(t, brokerlab.Config{}, func(r *rig) {
		var rules []admin.ACL
		var filters []admin.ACLFilter
		for i := range 300 {
			name := fmt.Sprint("t", i)
			rules = append(rules, allow(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, name))
			filters = append(filters, admin.ACLFilter{Type: kmsg.ACLResourceTypeTopic, Name: name})
		}
		r.user("alice", append(rules, allow(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "other"))...)
		listed, err := r.DescribeACLs(r.ctx, filters...)
		r.must(err)
		same(r, "rules", len(listed), 300)
		same(r, "requests", len(r.sent(kmsg.DescribeACLs)), 1)
	})
}

// Several filters are matched by the client, and one by the broker.
func TestFiltersMatchAsTheBrokersDo(t *testing.T) {
	onSecuredRig(t, brokerlab.Config{}, func(r *rig) {
		var rules []admin.ACL
		var filters []admin.ACLFilter
		for _, kind := range []kmsg.ACLResourceType{kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup} {
			for _, name := range []string{"*", "a", "a*", "ab", "ab*", "b"} {
				rules = append(rules, allow(kmsg.ACLOperationRead, kind, name), allow(kmsg.ACLOperationAll, kind, name))
			}
		}
		r.user("alice", rules...)
		for pattern := range kmsg.ACLResourcePatternTypePrefixed + 1 {
			filters = append(filters,
				admin.ACLFilter{Pattern: pattern, Name: "ab"},
				admin.ACLFilter{Pattern: pattern, Name: "a", Type: kmsg.ACLResourceTypeGroup},
				admin.ACLFilter{Pattern: pattern, Operation: kmsg.ACLOperationRead, Principal: "User:alice"})
		}
		describe := func(filters ...admin.ACLFilter) []admin.ACL {
			listed, err := r.DescribeACLs(r.ctx, filters...)
			r.must(err)
			return listed
		}
		for _, a := range filters {
			for _, b := range filters {
				same(r, fmt.Sprint(a, b), describe(a, b), admin.SortACLs(append(describe(a), describe(b)...)))
			}
		}
	})
}
