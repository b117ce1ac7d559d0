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
	found, failed := c.newGroupReader(ctx).readGroups(groups)
	return convertEach(found, func(g **groupState) DescribedGroup { return (*g).DescribedGroup }), resolver.Partial(failed)
}

// A survey asks the coordinators about groups: who is in them and, if wanted,
// where they stand.
type groupReader struct {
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

	groups  map[string]*groupState
	ready   []*groupState
	unready int
	listing bool
}

// groupState is what is known so far about one group.
type groupState struct {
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

// The questions that a survey can ask about a group, as bits of groupState.answered.
const (
	askClassic uint8 = 1 << iota
	askConsumer
	askShare
	askStreams
	askCommits
	askShareOffsets

	askAnyType = askClassic | askConsumer | askShare | askStreams
)

func (c *Client) newGroupReader(ctx context.Context) *groupReader {
	return &groupReader{pipeline: c.newPipeline(), ctx: ctx, onProgress: func() {}}
}

// of surveys the named groups, or all, and returns them sorted.
func (s *groupReader) readGroups(names []string) (groups []*groupState, failed []*resolver.ItemError) {
	if len(names) > 0 {
		s.add(convertEach(names, func(name *string) kmsg.ListGroupsResponseGroup { return kmsg.ListGroupsResponseGroup{Group: *name} }), resolver.NoBroker)
		s.run()
	} else {
		s.listing = true
		l := s.groupListing(nil, func(broker int32, listed []kmsg.ListGroupsResponseGroup) { s.add(listed, broker) })
		l.onEnd = func() {
			s.listing = false
			s.onProgress()
		}
		l.start(s.ctx)
		s.run()
		failed = l.failed
	}

	groups = make([]*groupState, 0, len(s.groups))
	for _, g := range s.groups {
		if g.listed && errors.Is(g.Err, kerr.GroupIDNotFound) {
			continue // deleted since it was listed
		}
		if groups = append(groups, g); g.Err != nil {
			failed = append(failed, &resolver.ItemError{Item: resolver.GroupItem(g.Group), Broker: g.Coordinator, Err: g.Err})
		}
	}
	slices.SortFunc(groups, func(a, b *groupState) int { return cmp.Compare(a.Group, b.Group) })
	return groups, failed
}

// complete reports whether every group is ready.
func (s *groupReader) complete() bool { return !s.listing && s.unready == 0 }

// add takes in groups that a broker listed or, from no broker, bare names.
func (s *groupReader) add(listed []kmsg.ListGroupsResponseGroup, broker int32) {
	if s.groups == nil {
		expected := len(listed)
		if s.listing {
			expected *= len(s.r.Snapshot().Brokers())
		}
		s.groups, s.ready = make(map[string]*groupState, expected), make([]*groupState, 0, expected)
	}
	slab := make([]groupState, len(listed))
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
type questions map[uint8][]*groupState

// advance works out what to ask next about a group that awaits no reply.
func (s *groupReader) advance(g *groupState, next questions) {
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

func (g *groupState) commitCount() (n int) {
	if g.packed != nil {
		return g.packed.count
	}
	for i := range g.commits {
		n += len(g.commits[i].Partitions)
	}
	return n
}

func (g *groupState) conclude() {
	switch {
	case g.found || g.commitCount() > 0 && g.describeErr == nil:
		g.Err = g.offsetsErr
	case g.describeErr != nil || g.offsetsErr != nil:
		g.Err = cmp.Or(g.describeErr, g.offsetsErr)
	default:
		g.Err = &explainedError{kerr.GroupIDNotFound, "the group was not found"}
	}
}

func (s *groupReader) ask(next questions) {
	for question, groups := range next {
		// A broker's lack of an API is an answer, which must not wait for other brokers.
		opts := []resolver.Option{s.onFailed(func(failed []*resolver.ItemError) { s.readFailures(question, failed) })}
		if question == askCommits && !s.exact {
			opts = append(opts, resolver.Decode(s.packer.decode))
		}
		s.send(s.ctx, s.request(question, groups), func(part resolver.Part) { s.read(question, part) }, func([]*resolver.ItemError) {}, opts...)
	}
	s.onProgress()
}

func (s *groupReader) request(question uint8, groups []*groupState) kmsg.Request {
	switch question {
	case askCommits:
		return &kmsg.OffsetFetchRequest{RequireStable: s.exact, Groups: convertEach(groups, func(g **groupState) kmsg.OffsetFetchRequestGroup {
			return kmsg.OffsetFetchRequestGroup{Group: (*g).Group, MemberEpoch: -1}
		})}
	case askShareOffsets:
		return &kmsg.DescribeShareGroupOffsetsRequest{Groups: convertEach(groups, func(g **groupState) kmsg.DescribeShareGroupOffsetsRequestGroup {
			return kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: (*g).Group}
		})}
	}
	names := convertEach(groups, func(g **groupState) string { return (*g).Group })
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
