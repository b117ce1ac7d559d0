package change

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/inspect"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// Spec says how some topics, resources and quota entities are to be. It says
// nothing about any others. Package spec reads and writes it as YAML.
type Spec struct {
	Topics []TopicSpec
	Access []AccessSpec
	Quotas []QuotaSpec
}

// TopicSpec is a topic with all of its own configs.
type TopicSpec struct {
	Name string
	// Partitions and ReplicationFactor can be 0, which any count meets.
	Partitions        int32
	ReplicationFactor int16
	Configs           map[string]string
}

// AccessSpec is a resource with all of its rules.
type AccessSpec struct {
	Resource AccessResource
	// Rules need not repeat the resource.
	Rules []admin.ACL
}

// AccessResource is what rules are about. A prefix is a resource of its own.
type AccessResource struct {
	Type    kmsg.ACLResourceType
	Name    string
	Pattern kmsg.ACLResourcePatternType
}

func resourceOfRule(rule admin.ACL) AccessResource {
	return AccessResource{Type: rule.Type, Name: rule.Name, Pattern: rule.Pattern}
}

// QuotaSpec is an entity with all of its quotas.
type QuotaSpec struct {
	Entity kadm.ClientQuotaEntity
	Limits map[string]float64
}

// CheckSpecKey refuses a topic config that has no place in a spec.
func CheckSpecKey(key string) error {
	switch {
	case admin.IsSecretConfig(key):
		return resolver.Invalidf("%s is a secret, and a spec holds none", key)
	case strings.HasSuffix(key, ".replication.throttled.replicas"):
		return resolver.Invalidf("%s belongs to a running reassignment, and a spec leaves it alone", key)
	}
	return nil
}

// ErrNotBySpec marks a difference that applying a spec does not mend: another
// replication factor, or more partitions than the spec has.
var ErrNotBySpec = errors.New("a spec does not change this")

// ShapeDrift is a difference that a spec does not mend. Its status is always Failed.
type ShapeDrift struct {
	Entry
	Topic    string
	Old, New string
	// Next is the command that plans the change, if there is one.
	Next diagnose.Step
}

// Summary implements [Change].
func (c *ShapeDrift) Summary() Summary {
	return Summary{What: "topic " + c.Topic, Old: c.Old, New: c.New}
}

// FromSpec plans to make the cluster as a spec says. The plan holds only what
// differs, so it is empty if nothing does. It joins the plans of [CreateTopics],
// [Partitions], [Configs], [Quotas] and [Rules], and writes them in that order. It
// never deletes a topic.
func FromSpec(ctx context.Context, client *admin.Client, spec Spec) (*Plan[Change], error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	diff, readErr := compareWithSpec(ctx, client, spec)
	if diff == nil {
		return nil, readErr
	}

	// A part with no plan means that nothing may be written.
	var parts [5]struct {
		changes []Change
		err     error
	}
	var planners []func(context.Context) error
	add := func(place, wanted int, plan func() ([]Change, error)) {
		if wanted > 0 {
			planners = append(planners, func(context.Context) error {
				parts[place].changes, parts[place].err = plan()
				return parts[place].err
			})
		}
	}
	add(0, len(diff.topics), func() ([]Change, error) { return changesOf(CreateTopics(ctx, client, diff.topics...)) })
	add(1, len(diff.growths), func() ([]Change, error) { return changesOf(Partitions(ctx, client, diff.growths...)) })
	add(2, len(diff.configs), func() ([]Change, error) { return changesOf(Configs(ctx, client, diff.configs...)) })
	add(3, len(diff.quotas), func() ([]Change, error) { return changesOf(Quotas(ctx, client, diff.quotas...)) })
	// Rules come last, since they can take away the right to write the rest.
	add(4, len(diff.add)+len(diff.remove), func() ([]Change, error) {
		return changesOf(Rules(ctx, client, diff.add, diff.remove))
	})
	planErr := steps.Parallel(ctx, planners...)

	plan := &Plan[Change]{Changes: diff.drifts, client: client}
	for _, part := range parts {
		if part.changes == nil && part.err != nil {
			return nil, part.err
		}
		plan.Changes = append(plan.Changes, part.changes...)
	}
	plan.Changes = plan.having(Planned, Failed)
	var err error
	if plan.ClusterID, err = clusterID(ctx, client); err != nil {
		return nil, err
	}
	return plan, failuresOf(diff.drifts, readErr, planErr)
}

// A specDiff is what has to be asked of each kind of plan.
type specDiff struct {
	topics      []NewTopic
	growths     []Growth
	configs     []ConfigRequest
	drifts      []Change
	quotas      []kadm.AlterClientQuotaEntry
	add, remove []admin.ACL
}

// compareWithSpec reads each kind of thing once, however many the spec names. Beside
// a diff, its error lists the topics that could not be read.
func compareWithSpec(ctx context.Context, client *admin.Client, spec Spec) (*specDiff, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	diff := new(specDiff)
	var topicsErr error
	err := steps.Parallel(ctx,
		func(ctx context.Context) error {
			topicsErr = diff.compareTopics(ctx, client, spec.Topics)
			return nil
		},
		func(ctx context.Context) error { return diff.compareRules(ctx, client, spec.Access) },
		func(ctx context.Context) error { return diff.compareQuotas(ctx, client, spec.Quotas) })
	// A name that no topic can have is a fault in the spec.
	if err != nil || errors.Is(topicsErr, kerr.InvalidTopicException) {
		return nil, resolver.Join(err, topicsErr)
	}
	return diff, topicsErr
}

func (s Spec) check() error {
	seen := map[string]bool{}
	for _, topic := range s.Topics {
		if seen[topic.Name] {
			return resolver.Invalidf("the topic %s is given twice", topic.Name)
		}
		seen[topic.Name] = true
		for key, value := range topic.Configs {
			if _, err := ExpandUnit(key, value); err != nil {
				return err
			}
			if err := CheckSpecKey(key); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *specDiff) compareTopics(ctx context.Context, client *admin.Client, want []TopicSpec) error {
	if len(want) == 0 {
		return nil
	}
	var query inspect.TopicQuery
	for _, topic := range want {
		query.Names = append(query.Names, topic.Name)
	}
	described, err := inspect.DescribeTopics(ctx, client, query)
	existing := make(map[string]inspect.DescribedTopic, len(described))
	for _, topic := range described {
		existing[topic.Topic] = topic
	}
	// Only the cluster's word makes a topic missing. One that is hidden or unread stays a failure.
	missing := map[string]bool{}
	failed := slices.DeleteFunc(resolver.Failures(err), func(f *resolver.ItemError) bool {
		absent := f.Item.Kind == resolver.KindTopic && errors.Is(f, kerr.UnknownTopicOrPartition)
		missing[f.Item.Name] = missing[f.Item.Name] || absent
		return absent
	})
	for _, topic := range want {
		if now, exists := existing[topic.Name]; exists {
			d.compareShape(topic, now)
			d.compareConfigs(topic, now.Configs)
		} else if missing[topic.Name] {
			d.topics = append(d.topics, NewTopic{
				Name: topic.Name, Partitions: topic.Partitions, ReplicationFactor: topic.ReplicationFactor,
				Configs: topic.Configs,
			})
		}
	}
	return resolver.Partial(failed)
}

func (d *specDiff) compareShape(want TopicSpec, now inspect.DescribedTopic) {
	drift := func(noun string, has, wanted int, why string) *ShapeDrift {
		c := &ShapeDrift{
			Entry: planned(resolver.TopicItem(want.Name)), Topic: want.Name,
			Old: human.Count(has, noun), New: human.Count(wanted, noun),
		}
		c.fail(resolver.Refusef(ErrNotBySpec, "it has %s and the spec has %d, but %s", c.Old, wanted, why))
		d.drifts = append(d.drifts, c)
		return c
	}
	if total := int(want.Partitions); total > now.PartitionCount {
		d.growths = append(d.growths, Growth{Topic: want.Name, Total: want.Partitions})
	} else if total > 0 && total < now.PartitionCount {
		drift("partition", now.PartitionCount, total, "Kafka cannot take any away")
	}
	factor := int(want.ReplicationFactor)
	replicas := now.ReplicationFactor
	if replicas == factor {
		replicas = mostReplicas(now)
	}
	if factor > 0 && factor != replicas {
		c := drift("replica", replicas, factor, "that takes a reassignment")
		c.Next = diagnose.Command("plan-balance",
			[]string{"--topic", want.Name, "--replication-factor", strconv.Itoa(factor)})
	}
}

// mostReplicas is above the replication factor, which is the fewest, if a topic's partitions differ. A
// partition with a replica out of sync does not count, since it may be on its way somewhere.
func mostReplicas(topic inspect.DescribedTopic) int {
	most := topic.ReplicationFactor
	for _, p := range topic.Partitions {
		if len(p.ISR) == len(p.Replicas) {
			most = max(most, len(p.Replicas)-len(p.Adding))
		}
	}
	return most
}

// compareConfigs takes a topic's own configs, which are nil if they could not be read.
func (d *specDiff) compareConfigs(want TopicSpec, own map[string]*string) {
	if own == nil {
		return
	}
	var edits []kadm.AlterConfig
	for key, typed := range want.Configs {
		value, _ := ExpandUnit(key, typed) // The spec has been checked.
		if own[key] == nil || !admin.SameConfigValue(*own[key], value) {
			edits = append(edits, kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: &value})
		}
	}
	for key := range specConfigs(own) {
		if _, given := want.Configs[key]; !given {
			edits = append(edits, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key})
		}
	}
	if len(edits) > 0 {
		request := ConfigRequest{Kind: kadm.ConfigResourceTopic, Names: []string{want.Name}, Edits: edits}
		d.configs = append(d.configs, request)
	}
}

// specConfigs leaves out of a topic's own configs the secrets and the throttles.
func specConfigs(own map[string]*string) map[string]string {
	configs := make(map[string]string, len(own))
	for key, value := range own {
		if value != nil && CheckSpecKey(key) == nil {
			configs[key] = *value
		}
	}
	return configs
}

func (d *specDiff) compareRules(ctx context.Context, client *admin.Client, want []AccessSpec) error {
	if len(want) == 0 {
		return nil
	}
	named := make(map[AccessResource]bool, len(want))
	missing := map[admin.ACL]bool{}
	for _, access := range want {
		named[access.Resource] = true
		for _, rule := range access.Rules {
			rule.Type = access.Resource.Type
			rule.Name = access.Resource.Name
			rule.Pattern = access.Resource.Pattern
			missing[rule] = true
		}
	}
	existing, err := client.DescribeACLs(ctx)
	for _, rule := range existing {
		if named[resourceOfRule(rule)] && !missing[rule] {
			d.remove = append(d.remove, rule)
		}
		delete(missing, rule)
	}
	d.add = admin.SortACLs(slices.Collect(maps.Keys(missing)))
	return resolver.Wrap(err, "reading the rules")
}

func (d *specDiff) compareQuotas(ctx context.Context, client *admin.Client, want []QuotaSpec) error {
	if len(want) == 0 {
		return nil
	}
	described, err := readQuotaSpecs(ctx, client)
	existing := make(map[resolver.Item]map[string]float64, len(described))
	for _, quota := range described {
		existing[admin.QuotaItem(quota.Entity)] = quota.Limits
	}
	for _, quota := range want {
		entry := kadm.AlterClientQuotaEntry{Entity: quota.Entity}
		limits := existing[admin.QuotaItem(quota.Entity)]
		for key, value := range quota.Limits {
			if now, set := limits[key]; !set || now != value {
				entry.Ops = append(entry.Ops, kadm.AlterClientQuotaOp{Key: key, Value: value})
			}
		}
		for key := range limits {
			if _, given := quota.Limits[key]; !given {
				entry.Ops = append(entry.Ops, kadm.AlterClientQuotaOp{Key: key, Remove: true})
			}
		}
		if len(entry.Ops) > 0 {
			d.quotas = append(d.quotas, entry)
		}
	}
	return err
}
