package chaos

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// A job is an operation on things that only its rival touches too.
type job struct {
	operation
	rival []operation
}

// Most operations take a variant, which picks the values that they write.
const (
	atFirst = iota + 1
	byCaller
	byRival
)

// newJob picks job number n, and prepares the cluster for it.
func (o *office) newJob(n int, rng *rand.Rand) job {
	name := ownName(n)
	o.must(o.lab.CreateTopic(name, 1, 3, nil))
	prepare := func(op operation) {
		p, err := op.plan(o.Context(), o.referee)
		o.must(err)
		o.must(p.apply(o.Context(), change.Accept(p.risks...)))
	}
	varied := func(vary func(name string, variant int) operation) job {
		if rng.IntN(4) > 0 {
			prepare(vary(name, atFirst))
		}
		return job{vary(name, byCaller), []operation{vary(name, byRival)}}
	}
	switch rng.IntN(10) {
	case 0:
		return varied(alterConfigs(kadm.ConfigResourceTopic, "max.message.bytes", "retention.ms"))
	case 1:
		name = fmt.Sprint(1 + n)
		return varied(alterConfigs(kadm.ConfigResourceBroker, "message.max.bytes", "log.retention.ms"))
	case 2:
		return varied(alterQuota)
	case 3:
		return varied(replaceRule)
	case 4:
		return varied(resetOffsets)
	case 5:
		prepare(resetOffsets(name, atFirst))
		return job{deleteGroup(name), []operation{resetOffsets(name, byRival)}}
	case 6:
		return job{deleteTopic(name), []operation{deleteTopic(name), createTopic(name, 2)}}
	case 7:
		o.must(o.lab.Produce(o.Context(), name, brokerlab.Values("a", "b", "c")...))
		return job{operation: deleteRecords(name, 2)}
	default:
		return varied(applySpec)
	}
}

// newOperation hides the kind of an operation's plan.
func newOperation[C change.Change](
	name string, want facts, planner func(context.Context, *admin.Client) (*change.Plan[C], error),
) operation {
	return operation{name: name, want: want, plan: func(ctx context.Context, client *admin.Client) (*plan, error) {
		return anyPlan(planner(ctx, client))
	}}
}

// with binds the last argument of a planning function.
func with[P, A any](
	planner func(context.Context, *admin.Client, A) (P, error), arg A,
) func(context.Context, *admin.Client) (P, error) {
	return func(ctx context.Context, client *admin.Client) (P, error) { return planner(ctx, client, arg) }
}

// withOne is with for a function that takes any number.
func withOne[P, A any](
	planner func(context.Context, *admin.Client, ...A) (P, error), arg A,
) func(context.Context, *admin.Client) (P, error) {
	return func(ctx context.Context, client *admin.Client) (P, error) { return planner(ctx, client, arg) }
}

// valueOf is valid for every config and quota here, and too long a retention to lose a record.
func valueOf(variant int) int { return 900_000 + variant }

func alterConfigs(kind kadm.ConfigResourceType, keys ...string) func(string, int) operation {
	return func(name string, variant int) operation {
		value := fmt.Sprint(valueOf(variant))
		edits := []kadm.AlterConfig{{Name: keys[0], Value: &value}, {Name: keys[1], Value: &value}}
		want := facts{configFact(name, keys[0]): value, configFact(name, keys[1]): value}
		if variant == byCaller {
			edits[1] = kadm.AlterConfig{Op: kadm.DeleteConfig, Name: keys[1]}
			want[configFact(name, keys[1])] = ""
		}
		request := change.ConfigRequest{Kind: kind, Names: []string{name}, Edits: edits}
		return newOperation("configs of "+name, want, withOne(change.Configs, request))
	}
}

const quotaKey = "producer_byte_rate"

func userEntity(name string) kadm.ClientQuotaEntity {
	return kadm.ClientQuotaEntity{{Type: "user", Name: &name}}
}

func alterQuota(name string, variant int) operation {
	want := facts{quotaFact(name, quotaKey): fmt.Sprint(valueOf(variant))}
	return newOperation("quota of "+name, want, withOne(change.Quotas, kadm.AlterClientQuotaEntry{
		Entity: userEntity(name), Ops: []kadm.AlterClientQuotaOp{{Key: quotaKey, Value: float64(valueOf(variant))}},
	}))
}

// rulesOf returns the rule of one variant on a topic, and those of the others.
func rulesOf(topic string, variant int) (own, others []admin.ACL, want facts) {
	want = facts{}
	for _, v := range []int{atFirst, byCaller, byRival} {
		rule := admin.ACL{
			Type: kmsg.ACLResourceTypeTopic, Name: topic + "-ruled", Pattern: kmsg.ACLResourcePatternTypeLiteral,
			Principal: fmt.Sprint("User:", v), Host: "*",
			Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
		}
		if v == variant {
			own = append(own, rule)
			want[ruleFact(rule.Name, rule.Principal)] = present
		} else {
			others = append(others, rule)
			want[ruleFact(rule.Name, rule.Principal)] = ""
		}
	}
	return own, others, want
}

func replaceRule(name string, variant int) operation {
	add, remove, want := rulesOf(name, variant)
	planner := func(ctx context.Context, client *admin.Client) (*change.Plan[*change.RuleChange], error) {
		return change.Rules(ctx, client, add, remove)
	}
	return newOperation("rules of "+name, want, planner)
}

func commitsOf(group, value string) facts {
	want := facts{}
	for p := range int32(partitions) {
		want[commitFact(group, "replicated", p)] = value
	}
	return want
}

func resetOffsets(group string, variant int) operation {
	reset := admin.Reset{Group: group, To: admin.ToOffset(int64(variant)), Create: true}
	reset.Topics.Add("replicated")
	return newOperation("reset of "+group, commitsOf(group, fmt.Sprint(variant)), with(change.Offsets, reset))
}

func deleteGroup(group string) operation {
	return newOperation("deletion of the group "+group, commitsOf(group, ""), withOne(change.DeleteGroups, group))
}

func createTopic(name string, count int32) operation {
	topic := change.NewTopic{Name: name, Partitions: count, ReplicationFactor: 2}
	want := facts{topicFact(name): fmt.Sprint(count)}
	return newOperation("creation of "+name, want, withOne(change.CreateTopics, topic))
}

func deleteTopic(name string) operation {
	topics := change.TopicsToDelete{Names: []string{name}, IfExists: true}
	return newOperation("deletion of "+name, facts{topicFact(name): ""}, with(change.DeleteTopics, topics))
}

func deleteRecords(topic string, below int64) operation {
	want := facts{startFact(topic, 0): fmt.Sprint(below)}
	return newOperation("cut of "+topic, want, withOne(change.DeleteRecords, change.Cut{Topic: topic, Offset: below}))
}

// applySpec grows and configures one topic, creates another, and sets a quota and a rule.
func applySpec(name string, variant int) operation {
	const key = "max.message.bytes"
	value, added := fmt.Sprint(valueOf(variant)), fmt.Sprint(name, "-", variant)
	rules, _, want := rulesOf(name, variant)
	maps.Copy(want, facts{
		topicFact(name): fmt.Sprint(variant), configFact(name, key): value,
		topicFact(added): "1", quotaFact(name, quotaKey): value,
	})
	spec := change.Spec{
		Topics: []change.TopicSpec{
			{Name: name, Partitions: int32(variant), Configs: map[string]string{key: value}},
			{Name: added, Partitions: 1, ReplicationFactor: 2},
		},
		Access: []change.AccessSpec{{
			Resource: change.AccessResource{Type: rules[0].Type, Name: rules[0].Name, Pattern: rules[0].Pattern},
			Rules:    rules,
		}},
		Quotas: []change.QuotaSpec{{
			Entity: userEntity(name), Limits: map[string]float64{quotaKey: float64(valueOf(variant))},
		}},
	}
	return newOperation("spec of "+name, want, with(change.FromSpec, spec))
}
