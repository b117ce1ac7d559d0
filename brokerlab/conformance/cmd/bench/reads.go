package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/admin"
)

func (b *bench) reads(ctx context.Context, s *server) error {
	if err := s.grow(ctx, usualGroups); err != nil {
		return err
	}
	for _, rtt := range []time.Duration{0, networkDelay} {
		bound := 0.9
		if rtt > 0 {
			bound = 0.95
		}
		p, err := newPair(s.seeds, rtt)
		if err != nil {
			return err
		}
		defer p.close()
		topics := s.topicNames()
		for _, c := range []struct {
			work     string
			entrants []entrant
			bound    float64
		}{
			{"ListGroups", p.groupList(), bound},
			{"DescribeGroups, all", p.groupStates(), bound},
			{"FetchOffsets, one group", p.commits(groupName(0)), bound},
			{"DescribeTopicConfigs, 100 topics", p.topicConfigs(topics[:100]), bound},
			{"DescribeAllLogDirs", p.logDirs(), bound},
			{"ListEndOffsets, one topic, kadm asking", bypassCache(p.endOffsets(topics[0])), bound},
			{"ListEndOffsets, all, kadm asking", bypassCache(p.endOffsets(topics...)), bound},
			{"ListTopics, kadm asking", bypassCache(p.topicList()), bound},
			{"BrokerMetadata, kadm asking", bypassCache(p.brokerList()), bound},
			// The target is for reads in which both ask the broker.
			{"ListEndOffsets, one topic, kadm's partitions from its cache", p.endOffsets(topics[0]), 0},
			{"ListEndOffsets, all, kadm's partitions from its cache", p.endOffsets(topics...), 0},
		} {
			scores, err := race(ctx, 2*time.Second, digest{}, c.entrants...)
			if err != nil {
				return fmt.Errorf("%s: %w", c.work, err)
			}
			b.faster(readTable, c.work+atDelay(rtt), s.name, scores[0], scores[1], c.bound)
		}
	}
	return b.cachedReads(ctx, s)
}

// cachedReads lets kroute keep metadata for as long as kadm does by default.
func (b *bench) cachedReads(ctx context.Context, s *server) error {
	p, err := newPair(s.seeds, 0)
	if err != nil {
		return err
	}
	defer p.close()
	p.kroute = p.kroute.With(admin.MetadataMaxAge(5 * time.Second))
	for i, entrants := range [][]entrant{p.topicList(), p.brokerList()} {
		work := [...]string{"ListTopics", "BrokerMetadata"}[i] + ", both from their caches"
		scores, err := race(ctx, 500*time.Millisecond, digest{}, entrants...)
		if err != nil {
			return fmt.Errorf("%s: %w", work, err)
		}
		b.faster(readTable, work, s.name, scores[0], scores[1], 1)
	}
	return nil
}

// bypassCache makes kadm send Metadata on every call, as kroute does. By
// default it answers from a copy that is up to 5 s old.
func bypassCache(entrants []entrant) []entrant {
	call := entrants[1].call
	entrants[1].call = func(ctx context.Context) (outcome, error) { return call(kadm.WithAuthorizedOps(ctx)) }
	return entrants
}

func (p *pair) groupList() []entrant {
	return both(
		func(ctx context.Context) (kadm.ListedGroups, error) { return p.kroute.ListGroups(ctx) },
		func(ctx context.Context) (kadm.ListedGroups, error) { return p.kadm.ListGroups(ctx) },
		func(d *digest, groups kadm.ListedGroups) {
			for _, g := range groups {
				d.addf("%s %s %d", g.Group, g.State, g.Coordinator)
			}
		})
}

func (p *pair) groupStates() []entrant {
	const line = "%s %s %d %d"
	return []entrant{
		{name: "kroute", call: func(ctx context.Context) (outcome, error) {
			groups, err := p.kroute.DescribeGroups(ctx)
			return outcome{answer: func(d *digest) {
				for _, g := range groups {
					d.addf(line, g.Group, g.State, g.Coordinator, len(g.Members))
				}
			}}, err
		}},
		{name: "kadm", call: func(ctx context.Context) (outcome, error) {
			groups, err := p.kadm.DescribeGroups(ctx)
			return outcome{answer: func(d *digest) {
				for _, g := range groups {
					d.addf(line, g.Group, g.State, g.Coordinator.NodeID, len(g.Members))
				}
			}}, err
		}},
	}
}

func (p *pair) commits(group string) []entrant {
	return both(
		func(ctx context.Context) (kadm.OffsetResponses, error) { return p.kroute.FetchOffsets(ctx, group) },
		func(ctx context.Context) (kadm.OffsetResponses, error) { return p.kadm.FetchOffsets(ctx, group) },
		func(d *digest, commits kadm.OffsetResponses) {
			commits.Each(func(o kadm.OffsetResponse) { d.addf("%s %d %d %v", o.Topic, o.Partition, o.At, o.Err) })
		})
}

func (p *pair) endOffsets(topics ...string) []entrant {
	return both(
		func(ctx context.Context) (kadm.ListedOffsets, error) { return p.kroute.ListEndOffsets(ctx, topics...) },
		func(ctx context.Context) (kadm.ListedOffsets, error) { return p.kadm.ListEndOffsets(ctx, topics...) },
		func(d *digest, ends kadm.ListedOffsets) {
			ends.Each(func(o kadm.ListedOffset) { d.addf("%s %d %d %v", o.Topic, o.Partition, o.Offset, o.Err) })
		})
}

func (p *pair) topicConfigs(topics []string) []entrant {
	return both(
		func(ctx context.Context) (kadm.ResourceConfigs, error) {
			return p.kroute.DescribeTopicConfigs(ctx, topics...)
		},
		func(ctx context.Context) (kadm.ResourceConfigs, error) {
			return p.kadm.DescribeTopicConfigs(ctx, topics...)
		},
		func(d *digest, resources kadm.ResourceConfigs) {
			for _, r := range resources {
				for _, c := range r.Configs {
					d.addf("%s %s %s", r.Name, c.Key, c.MaybeValue())
				}
			}
		})
}

func (p *pair) logDirs() []entrant {
	return both(
		func(ctx context.Context) (kadm.DescribedAllLogDirs, error) {
			return p.kroute.DescribeAllLogDirs(ctx, nil)
		},
		func(ctx context.Context) (kadm.DescribedAllLogDirs, error) {
			return p.kadm.DescribeAllLogDirs(ctx, nil)
		},
		func(d *digest, brokers kadm.DescribedAllLogDirs) {
			for _, dirs := range brokers {
				dirs.EachPartition(func(l kadm.DescribedLogDirPartition) {
					d.addf("%d %s %s %d", l.Broker, l.Dir, l.Topic, l.Partition)
				})
			}
		})
}

func (p *pair) topicList() []entrant {
	return both(
		func(ctx context.Context) (kadm.TopicDetails, error) { return p.kroute.ListTopics(ctx) },
		func(ctx context.Context) (kadm.TopicDetails, error) { return p.kadm.ListTopics(ctx) },
		func(d *digest, topics kadm.TopicDetails) {
			topics.EachPartition(func(p kadm.PartitionDetail) {
				d.addf("%s %d %d %v", p.Topic, p.Partition, p.Leader, p.Replicas)
			})
		})
}

func (p *pair) brokerList() []entrant {
	return both(
		func(ctx context.Context) (kadm.Metadata, error) { return p.kroute.BrokerMetadata(ctx) },
		func(ctx context.Context) (kadm.Metadata, error) { return p.kadm.BrokerMetadata(ctx) },
		func(d *digest, m kadm.Metadata) {
			for _, b := range m.Brokers {
				d.addf("%d %s %d", b.NodeID, b.Host, b.Port)
			}
		})
}
