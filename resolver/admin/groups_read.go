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
	var described []DescribedGroup
	for _, g := range found {
		described = append(described, g.DescribedGroup)
	}
	return described, resolver.Partial(failed)
}

// A groupReader asks the coordinators about groups: who is in them and, if wanted,
// where they stand.
//
// Each group moves on by itself. It is asked every question that can be asked at
// once, and when those are answered, whichever questions the answers raise. Groups
// that need the same question at the same moment share a request.
type groupReader struct {
	*pipeline
	ctx context.Context

	withOffsets bool
	// exact waits for offsets that are being committed in a transaction, and
	// keeps their metadata. Otherwise commits may be left packed.
	exact  bool
	packer commitPacker
	// onProgress is called when groups have been added to ready, and when there
	// can be no more.
	onProgress func()

	groups map[string]*groupState
	// ready are groups with no question left, and unready counts the others.
	ready   []*groupState
	unready int
	// listing says that a listing may yet bring more groups.
	listing bool
}

// groupState is what is known so far about one group.
type groupState struct {
	GroupLag
	// The commits are either in commits or in packed.
	commits []kmsg.OffsetFetchResponseGroupTopic
	packed  *packedCommits
	// shareLags is what the broker counts for each partition of a share group.
	shareLags map[resolver.Item]int64

	// listed says that a listing named the group, and found that its state is known.
	listed, found bool
	// awaited are the questions that have been asked and not answered.
	awaited, answered       question
	describeErr, offsetsErr error
}

// A question is a request about a group. Questions are bits, so one value can hold several.
type question uint8

const (
	askClassic question = 1 << iota
	askConsumer
	askShare
	askStreams
	askCommits
	askShareOffsets

	// askAnyType is the four describe APIs, each of which sees only its own type of group.
	askAnyType = askClassic | askConsumer | askShare | askStreams
)

// nextQuestions holds the groups about which each question is to be asked.
type nextQuestions map[question][]*groupState

func (c *Client) newGroupReader(ctx context.Context) *groupReader {
	return &groupReader{pipeline: c.newPipeline(), ctx: ctx, onProgress: func() {}}
}

// readGroups reads the named groups, or all, and returns them sorted.
func (r *groupReader) readGroups(names []string) (groups []*groupState, failed []*resolver.ItemError) {
	if len(names) > 0 {
		r.add(resolver.NoBroker, convertEach(names, func(name *string) kmsg.ListGroupsResponseGroup {
			return kmsg.ListGroupsResponseGroup{Group: *name}
		}))
	} else {
		r.listing = true
		l := r.groupListing(nil, anyName, r.add)
		l.onEnd = func() {
			failed = l.failed
			r.listing = false
			r.onProgress()
		}
		l.start(r.ctx)
	}
	r.run()

	groups = make([]*groupState, 0, len(r.groups))
	for _, g := range r.groups {
		if g.listed && errors.Is(g.Err, kerr.GroupIDNotFound) {
			continue // It was deleted since it was listed.
		}
		groups = append(groups, g)
		if g.Err != nil {
			failed = append(failed, g.failure())
		}
	}
	slices.SortFunc(groups, func(a, b *groupState) int { return cmp.Compare(a.Group, b.Group) })
	return groups, failed
}

func (g *groupState) failure() *resolver.ItemError {
	return &resolver.ItemError{Item: resolver.GroupItem(g.Group), Broker: g.Coordinator, Err: g.Err}
}

// complete reports whether every group is ready.
func (r *groupReader) complete() bool { return !r.listing && r.unready == 0 }

// add takes in groups that a broker listed or, from no broker, bare names.
func (r *groupReader) add(broker int32, listed []kmsg.ListGroupsResponseGroup) {
	if r.groups == nil {
		expected := len(listed)
		if r.listing {
			expected *= len(r.r.Snapshot().Brokers())
		}
		r.groups = make(map[string]*groupState, expected)
		r.ready = make([]*groupState, 0, expected)
	}
	states := make([]groupState, len(listed)) // One allocation serves them all.
	next := nextQuestions{}
	for i, entry := range listed {
		if r.groups[entry.Group] != nil {
			continue
		}
		g := &states[i]
		g.DescribedGroup = DescribedGroup{Group: entry.Group, Coordinator: broker, Epoch: -1, AssignmentEpoch: -1}
		if r.listing {
			g.listed = true
			g.Type = listedType(entry.GroupType)
			g.ProtocolType = entry.ProtocolType
		}
		if entry.GroupState == groupEmpty && !r.client.opts.authorizedOperations {
			g.State = groupEmpty
			g.found = true // It has no members, so it is not worth describing.
		}
		r.groups[g.Group] = g
		r.unready++
		r.advance(g, next)
	}
	r.ask(next)
}

// advance works out what to ask next about a group that awaits no reply.
func (r *groupReader) advance(g *groupState, next nextQuestions) {
	wanted := g.describers()
	if r.withOffsets && g.Type == ShareGroup {
		wanted |= askShareOffsets
	} else if r.withOffsets {
		wanted |= askCommits
	}
	g.awaited = wanted &^ g.answered
	if g.awaited == 0 {
		g.conclude()
		r.ready = append(r.ready, g)
		r.unready--
		return
	}
	for q := askClassic; q <= askShareOffsets; q <<= 1 {
		if g.awaited&q != 0 {
			next[q] = append(next[q], g)
		}
	}
}

// describers gives the describe APIs that may yet find the group.
func (g *groupState) describers() question {
	own := describerOf(g.Type)
	switch {
	case g.found || g.describeErr != nil:
		return 0
	case g.Group == "":
		return askClassic // No other type allows this name, and Kafka 4.0 says so with NOT_COORDINATOR.
	case own == 0 || g.answered&own != 0:
		return askAnyType // A listed group that its own API does not see may have been converted.
	default:
		return own
	}
}

// describerOf gives the API that describes a type of group, or 0 if the type is not known.
func describerOf(kind GroupType) question {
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

func (g *groupState) commitCount() int {
	if g.packed != nil {
		return g.packed.count
	}
	count := 0
	for i := range g.commits {
		count += len(g.commits[i].Partitions)
	}
	return count
}

// conclude gives a group its error. It exists if it was described or has a commit.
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

// commitsPerRequest is how many of a coordinator's groups one OffsetFetch names. The
// requests leave back to back, so one reply is read while the broker builds the next.
const commitsPerRequest = 500

func (r *groupReader) ask(next nextQuestions) {
	for q, groups := range next {
		// A broker's lack of an API is an answer, which must not wait for other brokers.
		opts := []resolver.Option{r.onFailed(func(failed []*resolver.ItemError) { r.readFailures(q, failed) })}
		if q == askCommits && r.exact {
			opts = append(opts, resolver.Decode(decodeKeepingStable))
		} else if q == askCommits {
			opts = append(opts, resolver.Decode(r.packer.decode))
		}
		names := convertEach(groups, func(g **groupState) string { return (*g).Group })
		onPart := func(part resolver.Part) { r.read(q, part) }
		perRequest := len(names)
		if q == askCommits && groups[0].listed {
			perRequest = commitsPerRequest
		}
		for some := range slices.Chunk(names, perRequest) {
			r.send(r.ctx, r.request(q, some), onPart, func([]*resolver.ItemError) {}, opts...)
		}
	}
	r.onProgress()
}

func (r *groupReader) request(q question, groups []string) kmsg.Request {
	operations := r.client.opts.authorizedOperations
	switch q {
	case askCommits:
		return offsetFetchRequest(groups, r.exact)
	case askShareOffsets:
		req := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
		for _, group := range groups {
			req.Groups = append(req.Groups, kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: group})
		}
		return req
	case askConsumer:
		return &kmsg.ConsumerGroupDescribeRequest{Groups: groups, IncludeAuthorizedOperations: operations}
	case askShare:
		return &kmsg.ShareGroupDescribeRequest{GroupIDs: groups, IncludeAuthorizedOperations: operations}
	case askStreams:
		return &kmsg.StreamsGroupDescribeRequest{Groups: groups, IncludeAuthorizedOperations: operations}
	default:
		return &kmsg.DescribeGroupsRequest{Groups: groups, IncludeAuthorizedOperations: operations}
	}
}
