package cli

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func createTopicsCommand() *command {
	return &command{
		name: "create-topics", category: categoryTopics, operands: "TOPIC…", effect: writes,
		summary:  "Create topics, and wait until every broker shows them",
		details:  "--dry-run has the controller check the request, unless --read-only is given too.",
		examples: []string{"kroute create-topics orders --partitions 12 --replication-factor 3 --config retention.ms=86400000"},
		flags: []cli.Flag{
			intFlag("partitions", 0, "`N` partitions; by default the cluster's num.partitions"),
			intFlag("replication-factor", 0, "`N` replicas of each; by default the cluster's default.replication.factor"),
			stringFlag("replica-assignment", "each partition's brokers, as a `LIST` such as 1:2,2:3, in place of both counts"),
			listFlag("config", "set a topic config, as `KEY=VALUE`"),
			boolFlag("if-not-exists", "a topic that exists is no error, and is left as it is"),
		},
		run: runCreateTopics,
	}
}

// A topicChange is a topic that is created or deleted.
type topicChange struct {
	Topic             string     `json:"topic"`
	ID                *string    `json:"id"`
	Partitions        *int32     `json:"partitions"`
	ReplicationFactor *int16     `json:"replication_factor"`
	Status            itemStatus `json:"status"`
}

func topicChangeReport(changes []topicChange) report {
	return statusReport(changes, []string{"TOPIC", "PARTITIONS", "REPLICAS"}, func(c topicChange) (itemStatus, []cell) {
		return c.Status, []cell{text(c.Topic), optional(c.Partitions), optional(c.ReplicationFactor)}
	})
}

func runCreateTopics(ctx context.Context, s *session) error {
	spec, err := s.topicSpec()
	if err != nil {
		return err
	}
	show := func(results kadm.CreateTopicResponses, err error, done itemStatus) (report, error) {
		var changes []topicChange
		for _, r := range results {
			change := topicChange{Topic: r.Topic, Partitions: known(r.NumPartitions), ReplicationFactor: known(r.ReplicationFactor), Status: statusAfter(r.Err, done)}
			if !s.dryRun() {
				change.ID = topicIDText(r.ID)
			}
			if s.flags.Bool("if-not-exists") && isJust(r.Err, kerr.TopicAlreadyExists) {
				change.Status = itemUnchanged
			}
			changes = append(changes, change)
		}
		slices.SortFunc(changes, func(a, b topicChange) int { return cmp.Compare(a.Topic, b.Topic) })
		return topicChangeReport(changes), forgive(s.flags.Bool("if-not-exists"), err, kerr.TopicAlreadyExists)
	}
	var planned kadm.CreateTopicResponses
	if s.dryRun() {
		planned, err = s.planTopics(ctx, spec)
	}
	plan, err := show(planned, err, itemPlanned)
	return s.apply(plan, err, "", func(ctx context.Context) error {
		created, err := s.admin.CreateTopicsWith(ctx, spec, s.args...)
		return s.print(show(created, err, "created"))
	})
}

// planTopics has the controller validate a create, or in read-only mode checks
// that the names are free.
func (s *session) planTopics(ctx context.Context, spec admin.TopicSpec) (kadm.CreateTopicResponses, error) {
	if spec.ValidateOnly = true; s.validates() {
		return s.admin.CreateTopicsWith(ctx, spec, s.args...)
	}
	existing, _ := s.admin.ListTopics(ctx, s.args...)
	planned := kadm.CreateTopicResponses{}
	failed := &resolver.PartialError{}
	for name, t := range existing {
		result := kadm.CreateTopicResponse{Topic: name, NumPartitions: spec.Partitions, ReplicationFactor: spec.ReplicationFactor}
		if !errors.Is(t.Err, kerr.UnknownTopicOrPartition) {
			result = kadm.CreateTopicResponse{Topic: name, NumPartitions: -1, ReplicationFactor: -1, Err: cmp.Or[error](t.Err, kerr.TopicAlreadyExists)}
			failed.Errors = append(failed.Errors, &resolver.ItemError{Item: resolver.TopicItem(name), Broker: resolver.NoBroker, Err: result.Err})
		}
		planned[name] = result
	}
	if len(failed.Errors) == 0 {
		return planned, nil
	}
	return planned, failed
}

func (s *session) topicSpec() (admin.TopicSpec, error) {
	partitions, partitionsErr := s.rangedFlag("partitions", 1, math.MaxInt32)
	factor, factorErr := s.rangedFlag("replication-factor", 1, math.MaxInt16)
	replicas, replicasErr := s.replicaAssignment()
	configs, configsErr := s.keyValues("config")
	if err := cmp.Or(partitionsErr, factorErr, replicasErr, configsErr); err != nil {
		return admin.TopicSpec{}, err
	}
	spec := admin.TopicSpec{Partitions: int32(partitions), ReplicationFactor: int16(factor), Replicas: replicas, Configs: make(map[string]*string)}
	if replicas != nil {
		if partitions > 0 || factor > 0 {
			return spec, usageErrorf("--replica-assignment sets both counts, so leave out --partitions and --replication-factor")
		}
		spec.Partitions, spec.ReplicationFactor = int32(len(replicas)), int16(len(replicas[0]))
	}
	for key, value := range configs {
		spec.Configs[key] = &value
	}
	return spec, nil
}

// replicaAssignment reads kafka-topics' form: partitions apart by commas, and
// each one's brokers by colons.
func (s *session) replicaAssignment() ([][]int32, error) {
	if !s.flags.IsSet("replica-assignment") {
		return nil, nil
	}
	var all [][]int32
	for partition, list := range strings.Split(s.flags.String("replica-assignment"), ",") {
		brokers, err := parseIDList(list, ":")
		switch {
		case err != nil:
			return nil, usageErrorf("--replica-assignment: partition %d needs broker ids such as 1:2, not %q", partition, list)
		case len(slices.Compact(slices.Sorted(slices.Values(brokers)))) < len(brokers):
			return nil, usageErrorf("--replica-assignment: partition %d lists a broker twice", partition)
		case partition > 0 && len(brokers) != len(all[0]):
			return nil, usageErrorf("--replica-assignment: partition %d has %s, but partition 0 has %d", partition, counted(len(brokers), "replica"), len(all[0]))
		}
		all = append(all, brokers)
	}
	return all, nil
}

func deleteTopicsCommand() *command {
	return &command{
		name: "delete-topics", category: categoryTopics, operands: "TOPIC…", effect: destroys,
		summary:  "Delete topics and their data, and wait until no broker shows them",
		details:  "Each operand is an exact name, never a pattern.",
		examples: []string{"kroute delete-topics scratch --dry-run", "kroute delete-topics scratch --if-exists --yes"},
		flags: []cli.Flag{
			boolFlag("if-exists", "a missing topic is no error"),
			allowInternalFlag(),
		},
		run: runDeleteTopics,
	}
}

func runDeleteTopics(ctx context.Context, s *session) error {
	ifExists := s.flags.Bool("if-exists")
	topics, planErr := s.admin.ListTopics(ctx, s.args...)
	planErr = forgive(ifExists, planErr, kerr.UnknownTopicOrPartition)
	var changes []topicChange
	var doomed []string
	for _, name := range topics.Names() {
		t := topics[name]
		if t.IsInternal && !s.flags.Bool("allow-internal") {
			return usageErrorf("%s is one of Kafka's own topics, and deleting it harms every client; --allow-internal overrides this", name)
		}
		change := topicChange{Topic: name, Status: statusAfter(t.Err, itemPlanned)}
		if t.Err == nil {
			change.ID, change.Partitions, change.ReplicationFactor = topicIDText(t.ID), new(int32(len(t.Partitions))), new(int16(replicationFactor(t)))
			doomed = append(doomed, name)
		} else if ifExists && isJust(t.Err, kerr.UnknownTopicOrPartition) {
			change.Status = itemUnchanged
		}
		changes = append(changes, change)
	}
	return s.apply(topicChangeReport(changes), planErr, questionAbout(len(doomed), "Delete %s, with all data?", "topic"), func(ctx context.Context) error {
		deleted, err := s.internalClient().DeleteTopics(ctx, doomed...)
		for i, change := range changes {
			if r, sent := deleted[change.Topic]; ifExists && isJust(r.Err, kerr.UnknownTopicOrPartition) {
				changes[i].Status = itemUnchanged
			} else if sent {
				changes[i].Status = statusAfter(r.Err, "deleted")
			}
		}
		return s.print(topicChangeReport(changes), errors.Join(planErr, forgive(ifExists, err, kerr.UnknownTopicOrPartition)))
	})
}

func createPartitionsCommand() *command {
	return &command{
		name: "create-partitions", category: categoryTopics, operands: "TOPIC…", effect: writes,
		summary:  "Add partitions to topics",
		details:  "Partitions cannot be taken away again, and adding them changes the partition to which a key is sent.",
		examples: []string{"kroute create-partitions orders --partitions 24"},
		flags: []cli.Flag{
			intFlag("partitions", 0, "the total, `N`, that each topic is to have"),
			stringFlag("replica-assignment", "the brokers of all N partitions, as a `LIST` such as 1:2,2:3; those that exist are not moved"),
			boolFlag("if-exists", "a missing topic is no error"),
			allowInternalFlag(),
		},
		run: runCreatePartitions,
	}
}

type topicGrowth struct {
	Topic  string     `json:"topic"`
	Old    *int       `json:"old_partitions"`
	New    int        `json:"partitions"`
	Status itemStatus `json:"status"`
}

func runCreatePartitions(ctx context.Context, s *session) error {
	total, totalErr := s.rangedFlag("partitions", 1, math.MaxInt32)
	replicas, err := s.replicaAssignment()
	switch err = cmp.Or(totalErr, err); {
	case err != nil:
		return err
	case total < 0:
		return usageErrorf("missing --partitions, the total to reach")
	case replicas != nil && (len(replicas) != int(total) || len(s.args) > 1):
		return usageErrorf("--replica-assignment must list all %d partitions of one topic", total)
	}
	if i := slices.IndexFunc(s.args, admin.IsInternalTopic); i >= 0 && !s.flags.Bool("allow-internal") {
		return usageErrorf("%s is one of Kafka's own topics, and growing it loses what it holds; "+
			"--allow-internal overrides this", s.args[i])
	}
	growths, growing, planErr := s.planGrowth(ctx, int(total))
	if replicas != nil && len(growing) > 0 {
		replicas = replicas[*growths[0].Old:]
	}
	show := func(results kadm.CreatePartitionsResponses, err error, done itemStatus) (report, error) {
		for i, g := range growths {
			if r, sent := results[g.Topic]; sent {
				growths[i].Status = statusAfter(r.Err, done)
			}
		}
		return statusReport(growths, []string{"TOPIC", "OLD", "NEW"}, func(g topicGrowth) (itemStatus, []cell) {
			return g.Status, []cell{text(g.Topic), optional(g.Old), number(g.New)}
		}), errors.Join(planErr, err)
	}
	var validated kadm.CreatePartitionsResponses
	if s.validates() {
		validated, err = s.internalClient().With(admin.ValidateOnly()).UpdatePartitionsWith(ctx, int(total), replicas, growing...)
	}
	plan, err := show(validated, err, itemPlanned)
	return s.apply(plan, err, "", func(ctx context.Context) error {
		grown, err := s.internalClient().UpdatePartitionsWith(ctx, int(total), replicas, growing...)
		return s.print(show(grown, err, "created"))
	})
}

// planGrowth also returns the names of the topics that will grow.
func (s *session) planGrowth(ctx context.Context, total int) (growths []topicGrowth, growing []string, err error) {
	topics, err := s.admin.ListTopics(ctx, s.args...)
	err = forgive(s.flags.Bool("if-exists"), err, kerr.UnknownTopicOrPartition)
	for _, name := range topics.Names() {
		t := topics[name]
		g := topicGrowth{Topic: name, Old: new(len(t.Partitions)), New: total, Status: itemUnchanged}
		switch {
		case t.Err != nil:
			if g.Old = nil; !s.flags.Bool("if-exists") || !isJust(t.Err, kerr.UnknownTopicOrPartition) {
				g.Status = itemFailed
			}
		case *g.Old > total:
			g.Status = itemFailed
			err = errors.Join(err, partitionError(name, resolver.NoPartition, refusalf(kerr.InvalidPartitions, "it has %d partitions, and Kafka cannot take any away", *g.Old)))
		case *g.Old < total:
			g.Status, growing = itemPlanned, append(growing, name)
		}
		growths = append(growths, g)
	}
	return growths, growing, err
}

func allowInternalFlag() cli.Flag {
	return boolFlag("allow-internal",
		"allow Kafka's own topics, which hold every group's offsets and every transaction's state")
}

// internalClient returns a client that may change internal topics if --allow-internal was given.
func (s *session) internalClient() *admin.Client {
	if s.flags.Bool("allow-internal") {
		return s.admin.With(admin.AllowInternalTopics())
	}
	return s.admin
}
