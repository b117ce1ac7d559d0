package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/routing"
)

// ListGroups returns the groups of every type, or those in one of the given
// states. Without an error the list is whole, even during a failover.
func (c *Client) ListGroups(ctx context.Context, filterStates ...string) (kadm.ListedGroups, error) {
	return c.ListGroupsByType(ctx, nil, filterStates...)
}

// ListGroupsByType is [Client.ListGroups] for some types of group only. Filters
// ignore case. GroupType is always one of the [GroupType] constants.
func (c *Client) ListGroupsByType(ctx context.Context, types []string, filterStates ...string) (kadm.ListedGroups, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	passes := func(wanted []string, value string) bool {
		return len(wanted) == 0 || slices.ContainsFunc(wanted, func(f string) bool { return strings.EqualFold(f, value) })
	}
	var groups kadm.ListedGroups
	l := &groupListing{pipeline: c.newPipeline(), states: filterStates, onEnd: func() {}}
	l.onGroups = func(broker int32, listed []kmsg.ListGroupsResponseGroup) {
		if groups == nil {
			groups = make(kadm.ListedGroups, len(listed)*len(c.r.Snapshot().Brokers()))
		}
		for _, g := range listed {
			if kind := string(listedType(g.GroupType)); passes(types, kind) && passes(filterStates, g.GroupState) {
				groups[g.Group] = kadm.ListedGroup{Coordinator: broker, Group: g.Group, GroupType: kind, ProtocolType: g.ProtocolType, State: g.GroupState}
			}
		}
	}
	l.start(ctx)
	l.run()
	return groups, resolver.Partial(l.failures())
}

// listedType knows that brokers too old to name a type have only classic groups.
func listedType(name string) GroupType {
	for _, kind := range [...]GroupType{ClassicGroup, ConsumerGroup, ShareGroup, StreamsGroup} {
		if name == "" || strings.EqualFold(name, string(kind)) {
			return kind
		}
	}
	return GroupType(strings.ToLower(name))
}

// A groupListing lists groups, and proves that it has them all.
//
// A broker lists the groups of the offsets partitions that it has loaded, and
// says nothing of the rest. So while a partition changes hands, or has no
// leader, asking every broker gives a short list and no error. Hence each
// listing travels between two probes: describes of a made-up id for each
// partition that the broker should own. A partition is covered once a broker has
// answered all three. The first try follows the cached leaders. Where that fails,
// the resolver is left to find whoever answers the probe, who is then asked again.
type groupListing struct {
	*pipeline
	states []string
	// onGroups gets each broker's groups. A group may come more than once.
	onGroups func(broker int32, groups []kmsg.ListGroupsResponseGroup)
	onEnd    func()

	ctx        context.Context
	cancel     context.CancelFunc
	partitions []*offsetsPartition
	waiting    int // for requests that cover no particular partition
	failed     []*resolver.ItemError
}

// An offsetsPartition is one partition of the offsets topic during a listing.
type offsetsPartition struct {
	number int32
	probe  string // a group id that belongs to it
	leader int32  // by the metadata
	home   int32  // the broker to name if it cannot be covered

	try     int // counts the tries; only the last one can settle it
	settled bool
	failure *resolver.ItemError
}

func (l *groupListing) start(ctx context.Context) {
	l.ctx, l.cancel = context.WithCancel(ctx)
	cached := l.r.Snapshot()
	leaders := make([]int32, cached.Partitions(offsetsTopic))
	for i := range leaders {
		leader, _ := cached.Leader(offsetsTopic, int32(i))
		leaders[i] = leader.ID
	}
	if !slices.Contains(leaders, resolver.NoBroker) {
		l.follow(leaders, leaders)
	}

	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: new(offsetsTopic)}}
	l.waiting++
	l.send(l.ctx, req, func(part resolver.Part) {
		if topics := part.Response.(*kmsg.MetadataResponse).Topics; len(topics) == 1 {
			l.follow(leadersAndHomes(topics[0].Partitions))
		}
	}, func(failed []*resolver.ItemError) {
		switch {
		case len(l.partitions) > 0:
		case len(failed) > 0 && !errors.Is(failed[0], resolver.ErrUnsupported) && !errors.Is(failed[0], resolver.ErrMissing):
			l.failed = append(l.failed, &resolver.ItemError{Item: resolver.WholeRequest(), Broker: failed[0].Broker, Err: failed[0].Err})
		default:
			l.askEveryBroker()
		}
		l.waiting--
		l.endIfCovered()
	})
}

func leadersAndHomes(partitions []kmsg.MetadataResponseTopicPartition) (leaders, homes []int32) {
	slices.SortFunc(partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
	for _, p := range partitions {
		home := p.Leader
		if home < 0 && len(p.ISR)+len(p.Replicas) > 0 {
			home = slices.Concat(p.ISR, p.Replicas)[0]
		}
		leaders, homes = append(leaders, p.Leader), append(homes, home)
	}
	return leaders, homes
}

// follow asks each leader that has not been asked about its partitions.
func (l *groupListing) follow(leaders, homes []int32) {
	if len(leaders) == 0 {
		return
	}
	if len(leaders) != len(l.partitions) {
		l.partitions = nil
		for number, id := range probeIDs(len(leaders)) {
			l.partitions = append(l.partitions, &offsetsPartition{number: int32(number), probe: id})
		}
	}
	byLeader := map[int32][]*offsetsPartition{}
	for i, p := range l.partitions {
		if p.try == 0 || p.leader != leaders[i] {
			p.leader, p.home = leaders[i], homes[i]
			byLeader[p.leader] = append(byLeader[p.leader], p)
		}
	}
	for leader, partitions := range byLeader {
		if leader == resolver.NoBroker {
			l.search(newCoverTry(partitions))
		} else {
			l.askLeader(leader, newCoverTry(partitions))
		}
	}
}

// A coverTry is one try at covering some partitions, by their probes.
type coverTry map[string]triedPartition

type triedPartition struct {
	*offsetsPartition
	as int
}

func newCoverTry(partitions []*offsetsPartition) coverTry {
	try := make(coverTry, len(partitions))
	for _, p := range partitions {
		p.try, p.settled, p.failure = p.try+1, false, nil
		try[p.probe] = triedPartition{p, p.try}
	}
	return try
}

func (t coverTry) request() *kmsg.DescribeGroupsRequest {
	req := kmsg.NewPtrDescribeGroupsRequest()
	for id := range t {
		req.Groups = append(req.Groups, id)
	}
	slices.Sort(req.Groups)
	return req
}

// settle ends the try for a probe, unless a later try has taken over.
func (t coverTry) settle(probe string, failure *resolver.ItemError) {
	if p, ok := t[probe]; ok && p.try == p.as {
		p.settled, p.failure = true, failure
	}
}

// askLeader sends a probe, the listing and another probe, back to back.
func (l *groupListing) askLeader(broker int32, try coverTry) {
	var order resolver.Sequence
	var listFailure *resolver.ItemError
	var before, after map[string]bool
	outstanding := 3
	ended := func() {
		if outstanding--; outstanding > 0 {
			return
		}
		gone := listFailure != nil && errors.Is(listFailure, resolver.ErrUnreachable) && l.ctx.Err() == nil
		switch {
		case listFailure != nil && !gone:
			for probe := range try {
				try.settle(probe, listFailure)
			}
			l.endIfCovered()
		case gone, !order.Intact():
			l.cover(try, nil)
		default:
			maps.DeleteFunc(after, func(probe string, _ bool) bool { return !before[probe] })
			l.cover(try, after)
		}
	}
	l.probe(broker, try, func(owned map[string]bool) {
		before = owned
		ended()
	}, order.Next())
	l.list(func(failed []*resolver.ItemError) {
		listFailure = append(failed, nil)[0]
		ended()
	}, resolver.ToBroker(broker), order.Next())
	l.probe(broker, try, func(owned map[string]bool) {
		after = owned
		ended()
	}, order.Next())
}

// probe asks a broker which of a try's probes it owns.
func (l *groupListing) probe(broker int32, try coverTry, onEnd func(owned map[string]bool), opts ...resolver.Option) {
	owned := map[string]bool{}
	l.send(l.ctx, try.request(), func(part resolver.Part) {
		for _, g := range part.Response.(*kmsg.DescribeGroupsResponse).Groups {
			// A user who may not describe the probe has only the metadata to go by.
			owned[g.Group] = routing.OnError(kmsg.DescribeGroups, g.ErrorCode) == routing.Final
		}
	}, func([]*resolver.ItemError) { onEnd(owned) }, append(opts, resolver.ToBroker(broker))...)
}

// cover settles the partitions that a broker owned on both sides of its listing,
// and searches for the rest.
func (l *groupListing) cover(try coverTry, owned map[string]bool) {
	var again []*offsetsPartition
	for probe, p := range try {
		if owned[probe] {
			try.settle(probe, nil)
		} else if p.try == p.as {
			again = append(again, p.offsetsPartition)
		}
	}
	if len(again) > 0 {
		l.search(newCoverTry(again))
	}
	l.endIfCovered()
}

// search has the resolver find who answers each probe, and then asks them.
func (l *groupListing) search(try coverTry) {
	l.send(l.ctx, try.request(), func(part resolver.Part) {
		share := coverTry{}
		for _, g := range part.Response.(*kmsg.DescribeGroupsResponse).Groups {
			share[g.Group] = try[g.Group]
		}
		l.list(func(failed []*resolver.ItemError) {
			if len(failed) == 0 {
				l.probe(part.Broker, share, func(owned map[string]bool) { l.cover(share, owned) })
				return
			}
			for probe := range share {
				share.settle(probe, failed[0])
			}
			l.endIfCovered()
		}, resolver.ToBroker(part.Broker))
	}, func(failed []*resolver.ItemError) {
		for _, f := range failed {
			p := try[f.Item.Name]
			failure := unlisted(f.Broker, f.Err)
			if failure.Item = resolver.PartitionItem(offsetsTopic, p.number); f.Broker == resolver.NoBroker {
				failure.Broker = p.home
			}
			try.settle(p.probe, failure)
		}
		l.endIfCovered()
	})
}

// askEveryBroker serves where the offsets topic does not exist or is hidden.
func (l *groupListing) askEveryBroker() {
	l.waiting++
	l.list(func(failed []*resolver.ItemError) {
		l.failed = append(l.failed, failed...)
		l.waiting--
		l.endIfCovered()
	})
}

func (l *groupListing) list(onEnd func([]*resolver.ItemError), opts ...resolver.Option) {
	req := kmsg.NewPtrListGroupsRequest()
	req.StatesFilter = l.states
	var failures []*resolver.ItemError
	l.send(l.ctx, req, func(part resolver.Part) {
		resp := part.Response.(*kmsg.ListGroupsResponse)
		if resp.ErrorCode != 0 {
			failures = append(failures, unlisted(part.Broker, kerr.ErrorForCode(resp.ErrorCode)))
		}
		l.onGroups(part.Broker, resp.Groups)
	}, func(failed []*resolver.ItemError) {
		for _, f := range failed {
			failures = append(failures, unlisted(f.Broker, f.Err))
		}
		onEnd(failures)
	}, opts...)
}

func unlisted(broker int32, err error) *resolver.ItemError {
	return &resolver.ItemError{Item: resolver.WholeRequest(), Broker: broker, Err: fmt.Errorf("its groups could not be listed: %w", err)}
}

// endIfCovered stops waiting for brokers that have turned out not to matter.
func (l *groupListing) endIfCovered() {
	if l.waiting == 0 && !slices.ContainsFunc(l.partitions, func(p *offsetsPartition) bool { return !p.settled }) {
		l.cancel()
		l.onEnd()
	}
}

func (l *groupListing) failures() []*resolver.ItemError {
	failed := l.failed
	for _, p := range l.partitions {
		if p.failure != nil && !slices.Contains(failed, p.failure) {
			failed = append(failed, p.failure)
		}
	}
	return failed
}
