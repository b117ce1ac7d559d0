package admin

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// awaiting finds the group that an answer is about, unless it has had one.
func (s *groupReader) awaiting(name string, question uint8, broker int32) *groupState {
	g := s.groups[name]
	if g == nil || g.answered&question != 0 {
		return nil
	}
	if broker != resolver.NoBroker && (!g.found || g.listed) {
		g.Coordinator = broker
	}
	return g
}

func (s *groupReader) received(g *groupState, question uint8, next questions) {
	g.answered |= question
	if g.waiting--; g.waiting == 0 {
		s.advance(g, next)
	}
}

// fail records an error, unless it only says that the group is not of the
// kind that was asked about.
func (g *groupState) fail(question uint8, err error) {
	lacking := errors.Is(err, resolver.ErrUnsupported) || errors.Is(err, kerr.UnsupportedVersion)
	switch {
	case errors.Is(err, kerr.GroupIDNotFound):
	case question&askAnyType == 0:
		g.offsetsErr = err
	case !lacking || question == askClassic || question == describerOf(g.Type):
		g.describeErr = cmp.Or(g.describeErr, err)
	}
}

func (s *groupReader) readFailures(question uint8, failed []*resolver.ItemError) {
	next := questions{}
	for _, f := range failed {
		if g := s.awaiting(f.Item.Name, question, f.Broker); g != nil {
			g.fail(question, f.Err)
			s.received(g, question, next)
		}
	}
	s.ask(next)
}

func (s *groupReader) read(question uint8, part resolver.Part) {
	next := questions{}
	defer s.ask(next)
	answer := func(name string, code int16, message *string, enter func(*groupState)) {
		g := s.awaiting(name, question, part.Broker)
		if g == nil {
			return
		}
		if code != 0 {
			g.fail(question, brokerError(code, message))
		} else {
			enter(g)
		}
		s.received(g, question, next)
	}
	switch resp := part.Response.(type) {
	case *kmsg.OffsetFetchResponse:
		packed := s.packer.take(resp)
		for i, fetched := range resp.Groups {
			answer(fetched.Group, fetched.ErrorCode, nil, func(g *groupState) {
				if g.commits = fetched.Topics; packed[i].count > 0 {
					g.packed = &packed[i]
				}
			})
		}
	case *kmsg.DescribeShareGroupOffsetsResponse:
		for _, fetched := range resp.Groups {
			answer(fetched.GroupID, fetched.ErrorCode, fetched.ErrorMessage, func(g *groupState) { g.enterShareOffsets(fetched.Topics) })
		}
	default:
		for _, d := range describedGroups(resp) {
			answer(d.Group, d.code, d.message, func(g *groupState) { g.enterDescription(d.DescribedGroup, part.Broker) })
		}
	}
}

func (g *groupState) enterDescription(d DescribedGroup, broker int32) {
	if d.State == groupDead { // how DescribeGroups before v6 says "not found"
		return
	}
	if d.Coordinator = broker; len(d.Members) == 0 {
		d.Protocol = ""
	}
	slices.SortFunc(d.Members, func(a, b GroupMember) int { return cmp.Compare(a.ID, b.ID) })
	g.DescribedGroup, g.found = d, true
}

// enterShareOffsets puts start offsets where other groups have commits.
func (g *groupState) enterShareOffsets(topics []kmsg.DescribeShareGroupOffsetsResponseGroupTopic) {
	g.commits, g.packed, g.offsetsErr, g.shareLags = nil, nil, nil, map[resolver.Item]int64{}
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
