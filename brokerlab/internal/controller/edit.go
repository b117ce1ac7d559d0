package controller

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// Edit is a change in the making. Each method sees what the earlier ones did,
// and one that returns an error has changed nothing.
type Edit struct {
	statics metadata.Settings
	base    *metadata.Image
	// next holds everything but the topics. It shares its slices and maps with
	// base, so each is copied before its first change.
	next   metadata.Image
	copied struct{ overrides, quotas, credentials, tokens bool }
	// acls is nil, or the set of next.ACLs once those are a copy.
	acls map[metadata.ACL]bool
	// topics holds this edit's own copy of each changed topic, and nil for a
	// deleted one.
	topics map[string]*metadata.Topic
	// created maps the metric name of each new topic to its name.
	created map[string]string
	// added counts the new partitions.
	added  int
	placed int

	// records counts what Kafka would write to its metadata log for the operations asked for.
	records int

	changed bool
	// imbalanced records that a partition is led by another than its first replica.
	imbalanced bool
}

func (c *Controller) edit() *Edit {
	return &Edit{
		statics: c.statics, base: c.image, next: *c.image, placed: c.placed,
		topics: map[string]*metadata.Topic{}, created: map[string]string{},
	}
}

// Base returns the image that the edit started from.
func (e *Edit) Base() *metadata.Image { return e.base }

// maxRecords is the most records that a KRaft controller writes for one request.
const maxRecords = 10_000

// Limit discards the edit, and says why, if it is more than a KRaft controller takes at once.
func (e *Edit) Limit() error {
	if e.records <= maxRecords {
		return nil
	}
	e.changed = false
	return metadata.Refuse(kerr.PolicyViolation, "one request may write at most %d metadata records, not %d",
		maxRecords, e.records)
}

// Config returns the broker config under which the controller works.
func (e *Edit) Config() metadata.Config { return e.next.BrokerConfig(e.next.Controller, e.statics) }

func (e *Edit) topic(name string) *metadata.Topic {
	if t, ok := e.topics[name]; ok {
		return t
	}
	return e.base.Topics.ByName(name)
}

func unknownTopic(name string) error {
	return metadata.Refuse(kerr.UnknownTopicOrPartition, "there is no topic %q", name)
}

func (e *Edit) partition(topic string, index int32) (*metadata.Partition, error) {
	t := e.topic(topic)
	if t == nil {
		return nil, unknownTopic(topic)
	}
	p := t.Partition(index)
	if p == nil {
		return nil, metadata.Refuse(kerr.UnknownTopicOrPartition, "topic %q has no partition %d", topic, index)
	}
	return p, nil
}

// own returns a copy of an existing topic that the edit may write to.
func (e *Edit) own(name string) *metadata.Topic {
	e.changed = true
	if e.topics[name] == nil {
		t := *e.base.Topics.ByName(name)
		t.Partitions = slices.Clone(t.Partitions)
		e.topics[name] = &t
	}
	return e.topics[name]
}

// eachPartition visits the partitions of the topics that the edit started with.
func (e *Edit) eachPartition(visit func(topic string, index int32, p *metadata.Partition)) {
	for _, t := range e.base.Topics.All() {
		e.eachPartitionOf(t.Name, visit)
	}
}

func (e *Edit) eachPartitionOf(topic string, visit func(topic string, index int32, p *metadata.Partition)) {
	if t := e.topic(topic); t != nil {
		for i, p := range t.Partitions {
			visit(topic, int32(i), p)
		}
	}
}

// request is update for a change that a client asked for.
func (e *Edit) request(topic string, index int32, p metadata.Partition) {
	old := e.topic(topic).Partition(index)
	e.update(topic, index, p)
	if e.topic(topic).Partition(index) != old {
		e.records++
	}
}

// update stores p as the next state of a partition. Every change goes through
// here: it completes a reassignment that is ready, replaces a leader that can
// no longer lead, and raises the epochs.
func (e *Edit) update(topic string, index int32, p metadata.Partition) {
	t := e.topic(topic)
	old := t.Partition(index)
	completeReassignment(&p)
	p.Offline = among(p.Offline, p.Replicas)
	if !e.canLead(&p, p.Leader) {
		e.elect(&p, e.allowsUnclean(t))
	}
	e.trimELR(t, &p)
	if samePartition(&p, old) {
		return
	}
	p.PartitionEpoch++
	if p.Leader != old.Leader || !containsAll(p.Replicas, old.Replicas) {
		p.LeaderEpoch++
	}
	e.imbalanced = e.imbalanced || p.Leader != p.Replicas[0]
	e.own(topic).Partitions[index] = &p
}

func samePartition(a, b *metadata.Partition) bool {
	return a.Leader == b.Leader && slices.Equal(a.ISR, b.ISR) && slices.Equal(a.Replicas, b.Replicas) &&
		slices.Equal(a.Adding, b.Adding) && slices.Equal(a.Removing, b.Removing) &&
		slices.Equal(a.ELR, b.ELR) && slices.Equal(a.LastKnownELR, b.LastKnownELR) &&
		slices.Equal(a.Offline, b.Offline)
}

// put sets or removes a key in one of the edit's maps, which it copies first
// unless that has been done.
func put[K comparable, V any](m *map[K]V, copied *bool, key K, value V, present bool) {
	if !*copied {
		own := make(map[K]V, len(*m)+1)
		maps.Copy(own, *m)
		*m, *copied = own, true
	}
	if present {
		(*m)[key] = value
	} else {
		delete(*m, key)
	}
}

func containsAll(set, wanted []int32) bool {
	return !slices.ContainsFunc(wanted, func(id int32) bool { return !slices.Contains(set, id) })
}

// without returns a new list of the brokers in list that are not in unwanted.
func without(list []int32, unwanted ...int32) []int32 {
	return slices.DeleteFunc(slices.Clone(list), func(id int32) bool { return slices.Contains(unwanted, id) })
}

// among returns a new list of the brokers in list that are in wanted too.
func among(list, wanted []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(list), func(id int32) bool { return !slices.Contains(wanted, id) })
}

// differences counts the keys that two maps do not give the same value.
func differences[V comparable](a, b map[string]V) (count int) {
	for key, value := range a {
		if other, ok := b[key]; !ok || other != value {
			count++
		}
	}
	for key := range b {
		if _, ok := a[key]; !ok {
			count++
		}
	}
	return count
}
