package controller

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// MaxPartitions is the most partitions that a cluster holds.
const MaxPartitions = 250_000

// NewTopic describes a topic to create.
type NewTopic struct {
	Name string
	// Partitions and ReplicationFactor are -1 for the cluster's defaults. They
	// are not read when there is an Assignment.
	Partitions        int32
	ReplicationFactor int16
	// Assignment lists the replicas of each partition.
	Assignment [][]int32
	Configs    metadata.Settings
}

// CreateTopic creates one topic in a commit of its own.
func (c *Controller) CreateTopic(spec NewTopic) (err error) {
	c.Commit(func(e *Edit) { _, err = e.CreateTopic(spec) })
	return err
}

// CreateTopic adds a topic and returns it.
func (e *Edit) CreateTopic(spec NewTopic) (*metadata.Topic, error) {
	if err := e.checkNewName(spec.Name); err != nil {
		return nil, err
	}
	if err := e.checkTopicConfigs(spec.Configs); err != nil {
		return nil, err
	}
	assignment, err := e.assignmentFor(spec)
	if err != nil {
		return nil, err
	}
	partitions, err := e.newPartitions(assignment, len(assignment[0]))
	if err != nil {
		return nil, err
	}
	t := &metadata.Topic{Name: spec.Name, ID: newID(), Partitions: partitions, Overrides: maps.Clone(spec.Configs)}
	e.topics[t.Name], e.created[metadata.MetricName(t.Name)] = t, t.Name
	e.added += len(partitions)
	e.records += 1 + len(partitions) + len(spec.Configs)
	e.changed = true
	return t, nil
}

// AutoCreate creates a topic that a client asked about, with the cluster's
// defaults. A coordinator's topic gets the settings meant for it, with no more
// replicas than there are brokers.
func (e *Edit) AutoCreate(name string) error {
	spec, c := NewTopic{Name: name, Partitions: -1, ReplicationFactor: -1}, e.Config()
	if metadata.IsInternal(name) {
		prefix := "offsets.topic."
		spec.Configs = metadata.Settings{"cleanup.policy": "compact", "compression.type": "producer"}
		if name == metadata.TransactionsTopic {
			prefix = "transaction.state.log."
			spec.Configs["compression.type"] = "uncompressed"
			spec.Configs["min.insync.replicas"] = c.String(prefix + "min.isr")
			spec.Configs["unclean.leader.election.enable"] = "false"
		}
		if name == metadata.ShareStateTopic {
			prefix = "share.coordinator.state.topic."
			spec.Configs["min.insync.replicas"] = c.String(prefix + "min.isr")
		}
		spec.Partitions = int32(c.Int(prefix + "num.partitions"))
		spec.ReplicationFactor = int16(min(c.Int(prefix+"replication.factor"), int64(len(e.next.Brokers))))
		spec.Configs["segment.bytes"] = c.String(prefix + "segment.bytes")
	}
	_, err := e.CreateTopic(spec)
	return err
}

func (e *Edit) checkNewName(name string) error {
	if e.topic(name) != nil {
		return metadata.Refuse(kerr.TopicAlreadyExists, "topic %q already exists", name)
	}
	if err := metadata.CheckTopicName(name); err != nil {
		return err
	}
	other := e.created[metadata.MetricName(name)]
	if t := e.base.Topics.Colliding(name); t != nil && e.topic(t.Name) != nil {
		other = t.Name
	}
	if other != "" {
		return metadata.Refuse(kerr.InvalidTopicException,
			"topic %q collides with %q: metric names treat '.' and '_' alike", name, other)
	}
	return nil
}

func (e *Edit) assignmentFor(spec NewTopic) ([][]int32, error) {
	if len(spec.Assignment) > 0 {
		return spec.Assignment, e.checkRoom(len(spec.Assignment))
	}
	partitions, replicationFactor := int(spec.Partitions), int(spec.ReplicationFactor)
	if partitions == -1 {
		partitions = int(e.Config().Int("num.partitions"))
	}
	if replicationFactor == -1 {
		replicationFactor = int(e.Config().Int("default.replication.factor"))
	}
	if replicationFactor < 1 {
		return nil, metadata.Refuse(kerr.InvalidReplicationFactor,
			"the replication factor is %d: want at least 1, or -1 for the default", replicationFactor)
	}
	if partitions < 1 {
		return nil, metadata.Refuse(kerr.InvalidPartitions,
			"the partition count is %d: want at least 1, or -1 for the default", partitions)
	}
	if err := e.checkRoom(partitions); err != nil {
		return nil, err
	}
	return e.place(partitions, replicationFactor)
}

func (e *Edit) checkRoom(partitions int) error {
	if used := e.base.Topics.PartitionCount() + e.added; partitions > MaxPartitions-used {
		return metadata.Refuse(kerr.PolicyViolation,
			"a lab holds at most %d partitions: it has %d, and %d more do not fit", MaxPartitions, used, partitions)
	}
	return nil
}

// DeleteTopic removes a topic and its configs.
func (e *Edit) DeleteTopic(name string) error {
	if e.topic(name) == nil {
		return unknownTopic(name)
	}
	e.topics[name], e.changed = nil, true
	e.records++
	return nil
}

// GrowTopic raises a topic's partition count to total. The assignment holds
// the replicas of each new partition, or is nil to have them placed.
func (e *Edit) GrowTopic(name string, total int32, assignment [][]int32) error {
	t := e.topic(name)
	if t == nil {
		return unknownTopic(name)
	}
	more := int(total) - len(t.Partitions)
	if more <= 0 {
		return metadata.Refuse(kerr.InvalidPartitions, "topic %q has %d partitions, so %d is no increase",
			name, len(t.Partitions), total)
	}
	if assignment != nil && len(assignment) != more {
		return metadata.Refuse(kerr.InvalidReplicaAssignment, "%d new partitions need %d lists of replicas, not %d",
			more, more, len(assignment))
	}
	err := e.checkRoom(more)
	replicationFactor := len(t.Partitions[0].Replicas) - len(t.Partitions[0].Removing)
	if err == nil && assignment == nil {
		assignment, err = e.place(more, replicationFactor)
	}
	if err != nil {
		return err
	}
	partitions, err := e.newPartitions(assignment, replicationFactor)
	if err != nil {
		return err
	}
	t = e.own(name)
	t.Partitions = append(t.Partitions, partitions...)
	e.added += more
	e.records += more
	return nil
}
