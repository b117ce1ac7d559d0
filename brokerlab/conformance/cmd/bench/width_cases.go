package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

// A widthCase is one command, over as much of the lab as it can take at once.
type widthCase struct {
	line, stdin string
	// exit is the exit code, beside 0, with which the command may give a verdict.
	exit int
	// before are commands that prepare for it.
	before []string
	// call does the same through the library. It is nil for a command that talks to no cluster.
	call libraryCall
}

type libraryCall = func(context.Context, *admin.Client) error

func (c widthCase) command() string { return strings.Fields(c.line)[0] }

// widthCases are in an order in which each leaves what the later ones need.
func widthCases(l widthLab) []widthCase {
	return slices.Concat(additions(l), groupReads(), topicReads(l), clusterReads(l), alterations(l), removals(l),
		offlineCases(l))
}

// errOf drops the answer of a read.
func errOf[T any](_ T, err error) error { return err }

// read makes a call of an inspect function that takes one query.
func read[Q, T any](fn func(context.Context, *admin.Client, Q) (T, error), query Q) libraryCall {
	return func(ctx context.Context, c *admin.Client) error { return errOf(fn(ctx, c, query)) }
}

// list makes a call of a method that reads everything if it is given no name.
func list[N, T any](method func(*admin.Client, context.Context, ...N) (T, error)) libraryCall {
	return func(ctx context.Context, c *admin.Client) error { return errOf(method(c, ctx)) }
}

// write makes a call that plans a write of one request, and applies it.
func write[W any, C change.Change](
	plan func(context.Context, *admin.Client, W) (*change.Plan[C], error), want W,
) libraryCall {
	return func(ctx context.Context, c *admin.Client) error { return apply(plan(ctx, c, want)) }
}

// writeEach is write for a plan of several requests.
func writeEach[W any, C change.Change](
	plan func(context.Context, *admin.Client, ...W) (*change.Plan[C], error), want ...W,
) libraryCall {
	return func(ctx context.Context, c *admin.Client) error { return apply(plan(ctx, c, want...)) }
}

func apply[C change.Change](plan *change.Plan[C], err error) error {
	if err != nil {
		return err
	}
	return plan.Apply(context.Background(), change.Accept(plan.Risks()...), change.SaveUndo(change.Store{}))
}

func applyMoves(moves *change.Moves, err error) error {
	if err != nil {
		return err
	}
	return apply(moves.Plan, nil)
}

func each[T any](names []string, convert func(name string) T) []T {
	converted := make([]T, len(names))
	for i, name := range names {
		converted[i] = convert(name)
	}
	return converted
}

// words puts each name on a command line, after a prefix.
func words(prefix string, names []string) string { return prefix + strings.Join(names, prefix) }

func (l widthLab) newTopics() []string {
	return each(l.data().topicNames(), func(name string) string { return "new-" + name })
}

func (l widthLab) wholeTopics() kadm.TopicsSet {
	set := kadm.TopicsSet{}
	set.MergeTopics(l.data().topicNames())
	return set
}

// rules lets alice read each topic.
func (l widthLab) rules() (flags string, set change.RuleSet) {
	topics := l.data().topicNames()
	return " --yes --allow-principal User:alice --operation read" + words(" --topic ", topics), change.RuleSet{
		Resources: each(topics, func(name string) change.RuleResource {
			return change.RuleResource{Type: kmsg.ACLResourceTypeTopic, Name: name}
		}),
		Pattern:    kmsg.ACLResourcePatternTypeLiteral,
		Grants:     []change.Grant{{Permission: kmsg.ACLPermissionTypeAllow, Principals: []string{"User:alice"}}},
		Operations: []kmsg.ACLOperation{kmsg.ACLOperationRead},
	}
}

// spec gives each topic a retention of 30 days.
func (l widthLab) spec() (yaml string, spec change.Spec) {
	topics := l.data().topicNames()
	spec.Topics = each(topics, func(name string) change.TopicSpec {
		return change.TopicSpec{Name: name, Configs: map[string]string{"retention.ms": "2592000000"}}
	})
	return "version: 1\ntopics:" + words("\n- configs: {retention.ms: 30d}\n  name: ", topics), spec
}

func additions(l widthLab) []widthCase {
	ruleFlags, rules := l.rules()
	return []widthCase{
		{
			line: "create-topics --partitions 2 --replication-factor 2" + words(" ", l.newTopics()),
			call: writeEach(change.CreateTopics, each(l.newTopics(), func(name string) change.NewTopic {
				return change.NewTopic{Name: name, Partitions: 2, ReplicationFactor: 2}
			})...),
		},
		{
			line: "create-partitions --partitions 4" + words(" ", l.newTopics()),
			call: writeEach(change.Partitions, each(l.newTopics(), func(name string) change.Growth {
				return change.Growth{Topic: name, Total: 4}
			})...),
		},
		{line: "create-acls" + ruleFlags, call: write(change.CreateRules, rules)},
		{
			line: "alter-quotas --user alice --set producer_byte_rate=5000",
			call: writeEach(change.Quotas, kadm.AlterClientQuotaEntry{
				Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("alice")}},
				Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 5000}},
			}),
		},
		{
			line: "alter-users alice --password-file -", stdin: "secret",
			call: write(change.SetPassword, change.Password{User: "alice", Password: "secret"}),
		},
		{line: "create-token", call: write(change.CreateToken, kadm.CreateDelegationToken{})},
	}
}

func groupReads() []widthCase {
	return []widthCase{
		{line: "lag", call: read(inspect.Lag, inspect.LagQuery{})},
		{line: "describe-groups", call: read(inspect.Groups, inspect.LagQuery{})},
		{line: "list-groups", call: list((*admin.Client).ListGroups)},
		{line: "export-offsets", call: list((*admin.Client).ExportOffsets)},
		{line: "export-metrics", call: func(ctx context.Context, c *admin.Client) error {
			return errOf(inspect.NewMetricsCollector(c, inspect.MetricsQuery{}).Collect(ctx))
		}},
		{line: "route DescribeGroups " + groupName(1), call: func(ctx context.Context, c *admin.Client) error {
			return errOf(c.Resolver().Explain(ctx, &kmsg.DescribeGroupsRequest{Groups: []string{groupName(1)}}))
		}},
	}
}

func topicReads(l widthLab) []widthCase {
	yaml, spec := l.spec()
	return []widthCase{
		{line: "list-topics --sizes", call: read(inspect.ListTopics, inspect.TopicListQuery{Sizes: true})},
		{line: "describe-topics --offsets", call: read(inspect.DescribeTopics, inspect.TopicQuery{Offsets: true})},
		{line: "list-offsets", call: read(inspect.LogRanges, inspect.PartitionSelection{})},
		{line: "describe-configs", call: read(inspect.DescribeConfigs, inspect.ConfigQuery{})},
		{line: "read-records --last 10 " + topicName(1), call: func(ctx context.Context, c *admin.Client) error {
			return errOf(c.ReadRecords(ctx, admin.RecordQuery{Topic: topicName(1), Count: 10}))
		}},
		{line: "export-spec", call: read(change.ExportSpec, nil)},
		{line: "check-spec -", stdin: yaml, exit: 1, call: read(change.FromSpec, spec)},
		{
			line: "describe-producers" + words(" ", l.data().topicNames()),
			call: read(inspect.Producers, inspect.ProducerScope{Topics: l.wholeTopics()}),
		},
		{
			line: "find-hanging-transactions --max-transaction-timeout 0",
			call: func(ctx context.Context, c *admin.Client) error {
				return errOf(inspect.HangingTransactions(ctx, c, inspect.ProducerScope{}, 0))
			},
		},
	}
}

func clusterReads(l widthLab) []widthCase {
	access := diagnose.AccessRequest{
		Principal: "User:alice", Operation: kmsg.ACLOperationRead, Type: kmsg.ACLResourceTypeTopic, Name: topicName(1),
	}
	return []widthCase{
		{line: "health", exit: 1, call: read(inspect.Health, inspect.HealthOptions{})},
		{line: "doctor", call: read(inspect.Doctor, inspect.DoctorOptions{})},
		{line: "check-stop 1", exit: 1, call: func(ctx context.Context, c *admin.Client) error {
			return errOf(inspect.CheckStop(ctx, c, inspect.StopOptions{}, 1))
		}},
		{line: "describe-cluster", call: func(ctx context.Context, c *admin.Client) error {
			return errOf(c.DescribeCluster(ctx))
		}},
		{line: "describe-log-dirs --replicas", call: func(ctx context.Context, c *admin.Client) error {
			return errOf(c.DescribeAllLogDirs(ctx, nil))
		}},
		{line: "describe-balance --sample 0", call: read(inspect.Balance, 0)},
		{line: "plan-balance --sample 0 --drain 4", call: func(ctx context.Context, c *admin.Client) error {
			return errOf(inspect.PlanBalance(ctx, c, 0, diagnose.PlanOptions{Drain: []int32{4}, Tolerance: 0.1}))
		}},
		{line: "list-transactions", call: func(ctx context.Context, c *admin.Client) error {
			return errOf(c.ListTransactionsMatching(ctx, admin.TransactionFilter{}))
		}},
		{line: "describe-transactions", call: list((*admin.Client).DescribeTransactions)},
		{line: "list-acls", call: list((*admin.Client).DescribeACLs)},
		{
			line: "check-access User:alice --operation read --topic " + access.Name,
			call: func(ctx context.Context, c *admin.Client) error {
				return errOf(inspect.CheckAccess(ctx, c, access, diagnose.AccessSettings{}))
			},
		},
		{line: "describe-quotas", call: func(ctx context.Context, c *admin.Client) error {
			return errOf(c.DescribeClientQuotas(ctx, false, nil))
		}},
		{line: "list-users", call: list((*admin.Client).DescribeUserSCRAMs)},
		{line: "list-tokens", call: list((*admin.Client).DescribeDelegationTokens)},
	}
}

func alterations(l widthLab) []widthCase {
	topics := l.data().topicNames()
	yaml, spec := l.spec()
	var moves change.Reassignment
	var entries []string
	for _, topic := range topics {
		moves.Targets.Assign(topic, 1, []int32{2, 1})
		entries = append(entries, fmt.Sprintf(`{"topic":%q,"partition":1,"replicas":[2,1]}`, topic))
	}
	var moved kadm.TopicsSet
	for _, topic := range topics {
		moved.Add(topic, 1)
	}
	return []widthCase{
		{
			line: "reset-offsets wide --create --to-earliest --yes" + words(" --topic ", topics),
			call: write(change.Offsets,
				admin.Reset{Group: "wide", Create: true, To: admin.ToEarliest(), Topics: l.wholeTopics()}),
		},
		{line: "apply-spec - --yes", stdin: yaml, call: write(change.FromSpec, spec)},
		{
			line: "alter-configs --yes --set retention.ms=1d" + words(" --topic ", topics),
			call: writeEach(change.Configs, change.ConfigRequest{
				Kind: kadm.ConfigResourceTopic, Names: topics,
				Edits: []kadm.AlterConfig{{Name: "retention.ms", Value: new("86400000")}},
			}),
		},
		{line: "undo --yes", call: func(ctx context.Context, c *admin.Client) error {
			undo, _, err := change.Store{}.NewestUndo(ctx, c)
			if err != nil {
				return err
			}
			return apply(undo.Plan(ctx, c))
		}},
		{
			line: "reassign-partitions - --yes", stdin: `{"partitions":[` + strings.Join(entries, ",") + "]}",
			call: func(ctx context.Context, c *admin.Client) error {
				return applyMoves(change.Reassign(ctx, c, moves))
			},
		},
		{line: "list-reassignments", call: func(ctx context.Context, c *admin.Client) error {
			return errOf(c.ListMoves(ctx, nil))
		}},
		{
			line:   "elect-leaders --all-topic-partitions --yes",
			before: []string{"check-stop 3 --wait --interval 200ms"},
			call:   write(change.AllElections, kadm.ElectPreferredReplica),
		},
		{
			line: "alter-log-dirs --broker 1 --dir /b --yes --partition 1" + words(" ", topics),
			call: func(ctx context.Context, c *admin.Client) error {
				return applyMoves(change.LogDirs(ctx, c, 1, "/b", moved))
			},
		},
		{line: "renew-token --yes --period 1h " + l.Token, call: func(ctx context.Context, c *admin.Client) error {
			return apply(change.RenewToken(ctx, c, l.Token, time.Hour))
		}},
	}
}

func removals(l widthLab) []widthCase {
	topics := l.data().topicNames()
	ruleFlags, rules := l.rules()
	var idle []string
	for g := range l.data().groups {
		if g%10 != 0 {
			idle = append(idle, groupName(g))
		}
	}
	abort := change.Abort{Topic: topicName(0), StartOffset: new(endOffset(0, 0)), Force: true}
	return []widthCase{
		{
			line: fmt.Sprintf("abort-transaction %s:0 --start-offset %d --force --yes", abort.Topic,
				*abort.StartOffset),
			call: write(change.AbortTransaction, abort),
		},
		{line: "terminate-transaction --yes " + topicName(10), call: write(change.TerminateTransaction, topicName(10))},
		{
			line: "remove-members --all --yes " + groupName(0),
			call: write(change.RemoveMembers, change.Members{Group: groupName(0), All: true}),
		},
		{
			line: "delete-offsets wide --yes" + words(" --topic ", topics),
			call: write(change.Offsets, admin.Reset{Group: "wide", To: admin.ToNone(), Topics: l.wholeTopics()}),
		},
		{line: "delete-groups --yes" + words(" ", idle), call: writeEach(change.DeleteGroups, idle...)},
		{
			line: "delete-records --offset 1 --yes" + words(" ", topics),
			call: writeEach(change.DeleteRecords, each(topics, func(name string) change.Cut {
				return change.Cut{Topic: name, Offset: 1}
			})...),
		},
		{line: "delete-acls" + ruleFlags, call: write(change.DeleteRules, rules)},
		{
			line: "delete-topics --yes" + words(" ", l.newTopics()),
			call: write(change.DeleteTopics, change.TopicsToDelete{Names: l.newTopics(), Usage: true}),
		},
		{line: "expire-token --yes " + l.Token, call: func(ctx context.Context, c *admin.Client) error {
			return apply(change.ExpireToken(ctx, c, l.Token, 0))
		}},
		{
			line: "update-features --feature group.version=0 --downgrade --yes",
			call: func(ctx context.Context, c *admin.Client) error {
				return apply(change.Features(ctx, c, map[string]int16{"group.version": 0}, change.SafeDowngrade))
			},
		},
		{
			line: "unregister-broker 5 --yes", call: write(change.UnregisterBroker, 5),
			before: []string{"lab-fault add-broker --http " + l.HTTP, "lab-fault stop-broker 5 --http " + l.HTTP},
		},
	}
}

func offlineCases(l widthLab) []widthCase {
	return []widthCase{
		{line: "routes"},
		{line: "completion bash"},
		// The load cannot log in, so it gets a lab of its own.
		{line: fmt.Sprintf("lab-load --records %d --lab", 10*l.Topics)},
		{line: "diagnose-latency --sample 0 " + l.HTTP + "/metrics", exit: 1},
		{line: "lab-fault move-controller 2 --http " + l.HTTP},
	}
}
