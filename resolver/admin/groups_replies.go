package admin

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// receive notes a broker's answer to q about one group, unless that has had one.
// If err is nil it calls take, which reads the answer into the group.
func (r *groupReader) receive(
	q question, group string, broker int32, err error, next nextQuestions, take func(*groupState),
) {
	g := r.groups[group]
	if g == nil || g.awaited&q == 0 {
		return
	}
	if broker != resolver.NoBroker && (!g.found || g.listed) {
		g.Coordinator = broker
	}
	if err != nil {
		g.fail(q, err)
	} else {
		take(g)
	}
	g.answered |= q
	g.awaited &^= q
	if g.awaited == 0 {
		r.advance(g, next)
	}
}

// fail records an error, unless it only says that the group is not of the
// type that was asked about.
func (g *groupState) fail(q question, err error) {
	if errors.Is(err, kerr.GroupIDNotFound) {
		return
	}
	if q == askCommits || q == askShareOffsets {
		g.offsetsErr = err
		return
	}
	// A broker that lacks the API of a newer type has no group of that type.
	lacksAPI := errors.Is(err, resolver.ErrUnsupported) || errors.Is(err, kerr.UnsupportedVersion)
	if !lacksAPI || q == askClassic || q == describerOf(g.Type) {
		g.describeErr = cmp.Or(g.describeErr, err)
	}
}

// readFailures takes in the groups about which q got no answer.
func (r *groupReader) readFailures(q question, failed []*resolver.ItemError) {
	next := nextQuestions{}
	for _, f := range failed {
		r.receive(q, f.Item.Name, f.Broker, f.Err, next, nil)
	}
	r.ask(next)
}

// read takes in one broker's reply to q.
func (r *groupReader) read(q question, part resolver.Part) {
	next := nextQuestions{}
	switch resp := part.Response.(type) {
	case *kmsg.OffsetFetchResponse:
		if r.exact {
			r.awaitStable(r.ctx, resp.Groups)
		}
		packed := r.packer.take(resp)
		for i, fetched := range resp.Groups {
			r.receive(q, fetched.Group, part.Broker, brokerError(fetched.ErrorCode, nil), next, func(g *groupState) {
				g.commits = fetched.Topics
				if packed[i].count > 0 {
					g.packed = &packed[i]
				}
			})
		}
	case *kmsg.DescribeShareGroupOffsetsResponse:
		for _, fetched := range resp.Groups {
			err := brokerError(fetched.ErrorCode, fetched.ErrorMessage)
			r.receive(q, fetched.GroupID, part.Broker, err, next, func(g *groupState) {
				g.takeShareOffsets(fetched.Topics)
			})
		}
	default:
		for _, described := range describedGroups(resp) {
			r.receive(q, described.Group, part.Broker, described.Err, next, func(g *groupState) {
				g.takeDescription(described, part.Broker)
			})
		}
	}
	r.ask(next)
}

func (g *groupState) takeDescription(described DescribedGroup, broker int32) {
	if described.State == groupDead { // This is how DescribeGroups before v6 says "not found".
		return
	}
	described.Coordinator = broker
	if len(described.Members) == 0 {
		described.Protocol = ""
	}
	slices.SortFunc(described.Members, func(a, b GroupMember) int { return cmp.Compare(a.ID, b.ID) })
	g.DescribedGroup = described
	g.found = true
}

// takeShareOffsets puts start offsets where other groups have commits. It replaces
// what was read before the group was known to be a share group.
func (g *groupState) takeShareOffsets(topics []kmsg.DescribeShareGroupOffsetsResponseGroupTopic) {
	g.commits = nil
	g.packed = nil
	g.offsetsErr = nil
	g.shareLags = map[resolver.Item]int64{}
	for _, t := range topics {
		commits := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			g.shareLags[resolver.PartitionItem(t.Topic, p.Partition)] = p.Lag
			commits.Partitions = append(commits.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition: p.Partition, Offset: p.StartOffset, LeaderEpoch: -1, ErrorCode: p.ErrorCode,
			})
		}
		g.commits = append(g.commits, commits)
	}
}
