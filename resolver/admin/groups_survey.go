package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// DescribeGroups returns the named groups, or all groups if none is named,
// sorted by name. They may be of any type. A named group that does not exist
// comes back with kerr.GroupIDNotFound.
func (c *Client) DescribeGroups(ctx context.Context, groups ...string) ([]DescribedGroup, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	found, failed := c.newSurvey(ctx).of(groups)
	return convertEach(found, func(g **surveyed) DescribedGroup { return (*g).DescribedGroup }), partialOf(failed)
}

// A survey asks the coordinators about groups: who is in them and, if wanted,
// where they stand.
type survey struct {
	*pipeline
	ctx context.Context

	withOffsets bool
	// exact waits for offsets that are being committed in a transaction, and
	// keeps their metadata. Otherwise commits may be left packed.
	exact  bool
	packer commitPacker
	// onProgress, if set, is called when groups have been added to ready, and
	// when there can be no more.
	onProgress func()

	groups  map[string]*surveyed
	ready   []*surveyed
	unready int
	listing bool
}

// surveyed is what is known so far about one group.
type surveyed struct {
	GroupLag
	commits []kmsg.OffsetFetchResponseGroupTopic
	packed  *packedCommits // in place of commits
	// shareLags is what the broker counts for each partition of a share group.
	shareLags map[resolver.Item]int64

	listed, found           bool
	waiting                 int8 // for so many requests
	answered                uint8
	describeErr, offsetsErr error
}

// The questions that a survey can ask about a group, as bits of surveyed.answered.
const (
	askClassic uint8 = 1 << iota
	askConsumer
	askShare
	askStreams
	askCommits
	askShareOffsets

	askAnyType = askClassic | askConsumer | askShare | askStreams
)

func (c *Client) newSurvey(ctx context.Context) *survey {
	return &survey{pipeline: c.newPipeline(), ctx: ctx, onProgress: func() {}}
}

// of surveys the named groups, or all, and returns them sorted.
func (s *survey) of(names []string) (groups []*surveyed, failed []*resolver.ItemError) {
	if len(names) > 0 {
		s.add(convertEach(names, func(name *string) kmsg.ListGroupsResponseGroup { return kmsg.ListGroupsResponseGroup{Group: *name} }), resolver.NoBroker)
		s.run()
	} else {
		s.listing = true
		l := &groupListing{pipeline: s.pipeline}
		l.onGroups = func(broker int32, listed []kmsg.ListGroupsResponseGroup) { s.add(listed, broker) }
		l.onEnd = func() {
			s.listing = false
			s.onProgress()
		}
		l.start(s.ctx)
		s.run()
		failed = l.failures()
	}

	groups = make([]*surveyed, 0, len(s.groups))
	for _, g := range s.groups {
		if g.listed && errors.Is(g.Err, kerr.GroupIDNotFound) {
			continue // deleted since it was listed
		}
		if groups = append(groups, g); g.Err != nil {
			failed = append(failed, &resolver.ItemError{Item: resolver.Named(g.Group), Broker: g.Coordinator, Err: g.Err})
		}
	}
	slices.SortFunc(groups, func(a, b *surveyed) int { return cmp.Compare(a.Group, b.Group) })
	return groups, failed
}

// complete reports whether every group is ready.
func (s *survey) complete() bool { return !s.listing && s.unready == 0 }

// add takes in groups that a broker listed or, from no broker, bare names.
func (s *survey) add(listed []kmsg.ListGroupsResponseGroup, broker int32) {
	if s.groups == nil {
		expected := len(listed)
		if s.listing {
			expected *= len(s.r.Snapshot().Brokers())
		}
		s.groups, s.ready = make(map[string]*surveyed, expected), make([]*surveyed, 0, expected)
	}
	slab := make([]surveyed, len(listed))
	next := questions{}
	for i, entry := range listed {
		if s.groups[entry.Group] != nil {
			continue
		}
		g := &slab[i]
		g.Group, g.Coordinator, g.listed = entry.Group, broker, s.listing
		if g.listed {
			g.Type, g.ProtocolType = listedType(entry.GroupType), entry.ProtocolType
		}
		if g.found = entry.GroupState == groupEmpty; g.found {
			g.State = groupEmpty // a describe would add nothing
		}
		s.groups[g.Group] = g
		s.unready++
		s.advance(g, next)
	}
	s.ask(next)
}

// questions are the groups to put each question about.
type questions map[uint8][]*surveyed

// advance works out what to ask next about a group that awaits no reply.
func (s *survey) advance(g *surveyed, next questions) {
	var wanted uint8
	if !g.found && g.describeErr == nil {
		// Each describe API sees only its own type. A listed group that its API
		// no longer sees may have been converted.
		if wanted = describerOf(g.Type); wanted == 0 || g.answered&wanted != 0 {
			wanted = askAnyType
		}
		if g.Group == "" {
			wanted = askClassic // no other type allows it, and Kafka 4.0 says so with NOT_COORDINATOR
		}
	}
	if s.withOffsets && g.Type == ShareGroup {
		wanted |= askShareOffsets
	} else if s.withOffsets {
		wanted |= askCommits
	}
	if wanted &^= g.answered; wanted == 0 {
		g.conclude()
		s.ready = append(s.ready, g)
		s.unready--
	}
	for question := askClassic; question <= askShareOffsets; question <<= 1 {
		if wanted&question != 0 {
			g.waiting++
			next[question] = append(next[question], g)
		}
	}
}

func describerOf(kind GroupType) uint8 {
	switch kind {
	case ClassicGroup:
		return askClassic
	case ConsumerGroup:
		return askConsumer
	case ShareGroup:
		return askShare
	case StreamsGroup:
		return askStreams
	}
	return 0
}

func (g *surveyed) commitCount() (n int) {
	if g.packed != nil {
		return g.packed.count
	}
	for i := range g.commits {
		n += len(g.commits[i].Partitions)
	}
	return n
}

func (g *surveyed) conclude() {
	switch {
	case g.found || g.commitCount() > 0 && g.describeErr == nil:
		g.Err = g.offsetsErr
	case g.describeErr != nil || g.offsetsErr != nil:
		g.Err = cmp.Or(g.describeErr, g.offsetsErr)
	default:
		g.Err = &explainedError{kerr.GroupIDNotFound, "the group was not found"}
	}
}

func (s *survey) ask(next questions) {
	for question, groups := range next {
		var opts []resolver.Option
		if question == askCommits && !s.exact {
			opts = append(opts, resolver.Decode(s.packer.decode))
		}
		s.send(s.ctx, s.request(question, groups), func(part resolver.Part) {
			next := questions{}
			s.read(question, part, next)
			s.ask(next)
		}, func(failed []*resolver.ItemError) {
			next := questions{}
			for _, f := range failed {
				if g := s.awaiting(f.Item.Name, question, f.Broker); g != nil {
					g.fail(question, f.Err)
					s.received(g, question, next)
				}
			}
			s.ask(next)
		}, opts...)
	}
	s.onProgress()
}

func (s *survey) request(question uint8, groups []*surveyed) kmsg.Request {
	switch question {
	case askCommits:
		return &kmsg.OffsetFetchRequest{RequireStable: s.exact, Groups: convertEach(groups, func(g **surveyed) kmsg.OffsetFetchRequestGroup {
			return kmsg.OffsetFetchRequestGroup{Group: (*g).Group, MemberEpoch: -1}
		})}
	case askShareOffsets:
		return &kmsg.DescribeShareGroupOffsetsRequest{Groups: convertEach(groups, func(g **surveyed) kmsg.DescribeShareGroupOffsetsRequestGroup {
			return kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: (*g).Group}
		})}
	}
	names := convertEach(groups, func(g **surveyed) string { return (*g).Group })
	switch question {
	case askConsumer:
		return &kmsg.ConsumerGroupDescribeRequest{Groups: names}
	case askShare:
		return &kmsg.ShareGroupDescribeRequest{GroupIDs: names}
	case askStreams:
		return &kmsg.StreamsGroupDescribeRequest{Groups: names}
	}
	return &kmsg.DescribeGroupsRequest{Groups: names}
}

// awaiting finds the group that an answer is about, unless it has had one.
func (s *survey) awaiting(name string, question uint8, broker int32) *surveyed {
	g := s.groups[name]
	if g == nil || g.answered&question != 0 {
		return nil
	}
	if broker != resolver.NoBroker && (!g.found || g.listed) {
		g.Coordinator = broker
	}
	return g
}

func (s *survey) received(g *surveyed, question uint8, next questions) {
	g.answered |= question
	if g.waiting--; g.waiting == 0 {
		s.advance(g, next)
	}
}

// fail records an error, unless it only says that the group is not of the
// kind that was asked about.
func (g *surveyed) fail(question uint8, err error) {
	lacking := errors.Is(err, resolver.ErrUnsupported) || errors.Is(err, kerr.UnsupportedVersion)
	switch {
	case errors.Is(err, kerr.GroupIDNotFound):
	case question&askAnyType == 0:
		g.offsetsErr = err
	case !lacking || question == askClassic || question == describerOf(g.Type):
		g.describeErr = cmp.Or(g.describeErr, err)
	}
}

func (s *survey) read(question uint8, part resolver.Part, next questions) {
	answer := func(name string, code int16, message *string, enter func(*surveyed)) {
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
			answer(fetched.Group, fetched.ErrorCode, nil, func(g *surveyed) {
				if g.commits = fetched.Topics; packed[i].count > 0 {
					g.packed = &packed[i]
				}
			})
		}
	case *kmsg.DescribeShareGroupOffsetsResponse:
		for _, fetched := range resp.Groups {
			answer(fetched.GroupID, fetched.ErrorCode, fetched.ErrorMessage, func(g *surveyed) { g.enterShareOffsets(fetched.Topics) })
		}
	default:
		for _, d := range describedGroups(resp) {
			answer(d.Group, d.code, d.message, func(g *surveyed) { g.enterDescription(d.DescribedGroup, part.Broker) })
		}
	}
}

func (g *surveyed) enterDescription(d DescribedGroup, broker int32) {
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
func (g *surveyed) enterShareOffsets(topics []kmsg.DescribeShareGroupOffsetsResponseGroupTopic) {
	g.commits, g.packed, g.offsetsErr, g.shareLags = nil, nil, nil, map[resolver.Item]int64{}
	for _, t := range topics {
		commits := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			g.shareLags[partitionItem(t.Topic, p.Partition)] = p.Lag
			commits.Partitions = append(commits.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition: p.Partition, Offset: p.StartOffset, LeaderEpoch: -1, ErrorCode: p.ErrorCode,
			})
		}
		g.commits = append(g.commits, commits)
	}
}
