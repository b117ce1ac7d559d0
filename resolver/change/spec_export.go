package change

import (
	"context"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/inspect"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// ExportSpec returns the cluster as a sorted spec, without Kafka's own topics. With
// a pattern it has only the topics in whose name that finds a match, and the rules
// on topic names and prefixes in which it does.
//
// What cannot be read is left out and named in the error, so the spec never says
// that a topic has no configs when they are only hidden.
func ExportSpec(ctx context.Context, client *admin.Client, pattern *regexp.Regexp) (Spec, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	var spec Spec
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			spec.Topics, err = readTopicSpecs(ctx, client, pattern)
			return err
		},
		func(ctx context.Context) (err error) {
			spec.Access, err = readAccessSpecs(ctx, client, pattern)
			return err
		},
		func(ctx context.Context) (err error) {
			if pattern == nil {
				spec.Quotas, err = readQuotaSpecs(ctx, client)
			}
			return err
		})
	return spec, err
}

func readTopicSpecs(ctx context.Context, client *admin.Client, pattern *regexp.Regexp) ([]TopicSpec, error) {
	selection := inspect.TopicSelection{Pattern: pattern, ExcludeInternal: true}
	topics, err := inspect.DescribeTopics(ctx, client, inspect.TopicQuery{TopicSelection: selection})
	var specs []TopicSpec
	for _, topic := range topics {
		if topic.Configs != nil {
			specs = append(specs, TopicSpec{
				Name: topic.Topic, Partitions: int32(topic.PartitionCount),
				ReplicationFactor: int16(mostReplicas(topic)), Configs: specConfigs(topic.Configs),
			})
		}
	}
	// A topic may have been deleted since it was listed.
	return specs, resolver.Ignore(err, kerr.UnknownTopicOrPartition)
}

func readAccessSpecs(ctx context.Context, client *admin.Client, pattern *regexp.Regexp) ([]AccessSpec, error) {
	rules, err := client.DescribeACLs(ctx)
	var specs []AccessSpec
	for _, rule := range rules {
		if pattern != nil && (rule.Type != kmsg.ACLResourceTypeTopic || !pattern.MatchString(rule.Name)) {
			continue
		}
		if len(specs) == 0 || specs[len(specs)-1].Resource != resourceOfRule(rule) {
			specs = append(specs, AccessSpec{Resource: resourceOfRule(rule)})
		}
		last := &specs[len(specs)-1]
		last.Rules = append(last.Rules, rule)
	}
	// A cluster with no authorizer has no rules.
	return specs, resolver.Wrap(resolver.Ignore(err, kerr.SecurityDisabled), "reading the rules")
}

func readQuotaSpecs(ctx context.Context, client *admin.Client) ([]QuotaSpec, error) {
	quotas, err := client.DescribeClientQuotas(ctx, false, nil)
	specs := make([]QuotaSpec, len(quotas))
	for i, quota := range quotas {
		specs[i] = QuotaSpec{Entity: quota.Entity, Limits: map[string]float64{}}
		for _, value := range quota.Values {
			specs[i].Limits[value.Key] = value.Value
		}
	}
	slices.SortFunc(specs, func(a, b QuotaSpec) int {
		return admin.QuotaItem(a.Entity).Compare(admin.QuotaItem(b.Entity))
	})
	return specs, resolver.Wrap(err, "reading the quotas")
}
