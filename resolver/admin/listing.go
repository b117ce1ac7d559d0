package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/apis"
)

const (
	// leaderRefresh is how often a listing that is not yet whole reads the leaders again.
	leaderRefresh = 500 * time.Millisecond
	// electionTime is how long a partition may lack a leader before that counts as an outage.
	electionTime = time.Second
)

// A listing lists groups or transactions, and proves that it has them all.
//
// A broker lists what is in the partitions of the coordinators' topic that it has
// loaded, and says nothing of the rest. So while a partition changes hands, or has
// no leader, asking every broker gives a short list and no error. A partition
// therefore counts as covered only if both of these hold:
//
//   - A broker that fresh metadata names as its leader has given its listing. This
//     needs no knowledge of how the server hashes ids.
//   - Some broker owned it both before and after giving its listing. A probe shows
//     that: a describe of a made-up id that belongs to the partition.
//
// A user who may not describe the made-up ids has only the first to go by. One who
// may not describe the topic has at most the second: see [listing.proveHidden].
type listing struct {
	*pipeline
	kind    coordinatorKind
	request kmsg.Request
	// onReply reads one broker's reply to request. An entry may come more than once.
	onReply func(broker int32, resp kmsg.Response) error
	// onEnd, if set, is called when no more replies will come.
	onEnd func()

	// ctx ends with the listing, and callCtx with the call that it is part of.
	ctx, callCtx context.Context
	cancel       context.CancelFunc
	// outstanding counts the requests and pauses that have not ended.
	outstanding int
	partitions  []*statePartition
	leadersRead bool
	// rightsAsked and rightsChecked follow the question whether probes are allowed.
	rightsAsked, rightsChecked bool
	// connecting holds the cancel of each request that only opens a leader's connection.
	connecting map[int32]context.CancelFunc
	// neverUsed says that the topic does not exist, so that there is nothing to miss.
	neverUsed bool
	// probesOnly says that the topic is hidden, and that each of partitions stands for one made-up id.
	probesOnly bool
	// samples are a few of the listed ids, and lastListed is the broker that last gave its listing.
	samples    []string
	lastListed int32
	ended      bool
	failed     []*resolver.ItemError
}

// start begins the listing on its pipeline. Once that has run, failed is complete.
func (l *listing) start(ctx context.Context) {
	l.callCtx = ctx
	l.ctx, l.cancel = context.WithCancel(ctx)
	rights := l.kind.rights
	if rights.topicDenied.Load() {
		l.askEveryBroker()
		return
	}
	l.rightsChecked = rights.probesKnown()

	// The cached leaders are asked at once, beside the metadata that checks them.
	cached := l.r.Snapshot()
	l.partitions = newStatePartitions(l.kind.topic, int(cached.Partitions(l.kind.topic)))
	for _, p := range l.partitions {
		p.leader = resolver.NoBroker
		if leader, found := cached.Leader(l.kind.topic, p.item.Partition); found {
			p.leader = leader.ID
		}
	}
	l.askLeaders()
	l.readLeaders()
}

// probing reports whether probes are sent.
func (l *listing) probing() bool { return l.probesOnly || !l.kind.rights.probesDenied.Load() }

func (l *listing) covers(p *statePartition) bool {
	return (l.probesOnly || p.listedByLeader()) && (p.owned || !l.probing())
}

// ask is the pipeline's send, for a listing that may have ended meanwhile.
func (l *listing) ask(
	ctx context.Context, req kmsg.Request,
	onPart func(resolver.Part), onEnd func([]*resolver.ItemError), opts ...resolver.Option,
) {
	l.outstanding++
	l.send(ctx, req, func(part resolver.Part) {
		if !l.ended {
			onPart(part)
		}
	}, func(failed []*resolver.ItemError) {
		l.stepEnded(func() { onEnd(failed) })
	}, opts...)
}

// stepEnded runs what follows a request or a pause, and ends the listing if that
// leaves nothing to wait for. Brokers that turned out not to matter are dropped.
func (l *listing) stepEnded(next func()) {
	if l.ended {
		return
	}
	next()
	l.outstanding--
	awaited := func(p *statePartition) bool { return !l.covers(p) && !p.hopeless }
	if l.outstanding > 0 && (len(l.partitions) == 0 || slices.ContainsFunc(l.partitions, awaited)) {
		return
	}
	for _, p := range l.partitions {
		if l.covers(p) {
			continue
		}
		failure := cmp.Or(p.failure, l.kind.unlisted(p.item, p.leader, cmp.Or(l.ctx.Err(), resolver.ErrMissing)))
		// The partitions of one broker can share its failure.
		same := func(f *resolver.ItemError) bool { return f.Item == failure.Item && f.Broker == failure.Broker }
		if !slices.ContainsFunc(l.failed, same) {
			l.failed = append(l.failed, failure)
		}
	}
	l.ended = true
	l.cancel()
	for _, cancel := range l.connecting {
		cancel()
	}
	if l.onEnd != nil {
		l.onEnd()
	}
}

// readLeaders reads the topic's metadata, and again after a pause until the listing ends.
func (l *listing) readLeaders() {
	var topic kmsg.MetadataResponseTopic
	l.ask(l.ctx, apis.NewMetadata(l.kind.topic), func(part resolver.Part) {
		if topics := part.Response.(*kmsg.MetadataResponse).Topics; len(topics) == 1 {
			topic = topics[0]
		}
	}, func(failed []*resolver.ItemError) {
		switch {
		case len(topic.Partitions) > 0:
			l.followLeaders(topic.Partitions)
		case l.leadersRead: // The leaders of the last reading stand.
		case resolver.Ignore(resolver.Partial(failed), resolver.ErrUnsupported, resolver.ErrMissing) != nil:
			l.partitions = nil
			l.failed = append(l.failed, &resolver.ItemError{
				Item: resolver.WholeRequest(), Broker: failed[0].Broker, Err: failed[0].Err,
			})
			return
		default:
			l.kind.rights.topicDenied.Store(topic.ErrorCode == kerr.TopicAuthorizationFailed.Code)
			l.neverUsed = topic.ErrorCode == kerr.UnknownTopicOrPartition.Code
			l.askEveryBroker()
			return
		}
		l.outstanding++
		l.sleep(l.ctx, leaderRefresh, func() {
			l.stepEnded(func() {
				if l.ctx.Err() == nil {
					l.readLeaders()
				}
			})
		})
	})
}

// followLeaders takes in fresh metadata, and asks the leaders that are new.
func (l *listing) followLeaders(metadata []kmsg.MetadataResponseTopicPartition) {
	l.leadersRead = true
	if len(metadata) != len(l.partitions) {
		l.partitions = newStatePartitions(l.kind.topic, len(metadata))
	}
	slices.SortFunc(metadata, func(a, b kmsg.MetadataResponseTopicPartition) int {
		return cmp.Compare(a.Partition, b.Partition)
	})
	for i, p := range l.partitions {
		p.leader = metadata[i].Leader
		if p.leader >= 0 {
			p.named = append(p.named, p.leader)
			p.leaderlessSince = time.Time{}
			continue
		}
		if p.leaderlessSince.IsZero() {
			p.leaderlessSince = time.Now()
		}
		p.fail(l.kind.unlisted(p.item, apis.AwaitedLeader(&metadata[i]), l.kind.leaderless))
		p.hopeless = time.Since(p.leaderlessSince) >= electionTime
	}
	l.askLeaders()
}

// askLeaders asks each leader that has not been asked about its partitions.
func (l *listing) askLeaders() {
	byLeader := map[int32][]*statePartition{}
	for _, p := range l.partitions {
		if p.leader >= 0 && !l.covers(p) && !slices.Contains(p.asked, p.leader) {
			byLeader[p.leader] = append(byLeader[p.leader], p)
		}
	}
	if len(byLeader) > 0 && !l.rightsChecked {
		l.checkRights(byLeader)
		return
	}
	for leader, partitions := range byLeader {
		l.askLeader(leader, partitions)
	}
}

// list asks a broker for its listing on behalf of partitions.
func (l *listing) list(
	broker int32, partitions []*statePartition, onEnd func(listed bool), opts ...resolver.Option,
) {
	l.sendRequest(func(failed []*resolver.ItemError) {
		for _, p := range partitions {
			switch {
			case len(failed) == 0:
				p.listed = append(p.listed, broker)
			case errors.Is(failed[0], resolver.ErrUnreachable) && !leadsElsewhere(failed[0]):
				// If the metadata names the broker again, it has come back.
				p.asked = filter(p.asked, func(id int32) bool { return id != broker })
				p.fail(failed[0])
			default:
				p.hopeless = p.hopeless || broker == p.leader || p.searching
				p.fail(failed[0])
			}
		}
		onEnd(len(failed) == 0)
	}, append(opts, resolver.ToBroker(broker))...)
}

// askEveryBroker serves where the topic does not exist or is hidden.
func (l *listing) askEveryBroker() {
	l.partitions = nil
	l.sendRequest(func(failed []*resolver.ItemError) {
		l.failed = append(l.failed, failed...)
		if len(failed) == 0 && l.kind.rights.topicDenied.Load() {
			l.proveHidden()
		}
	})
}

// sendRequest sends the listing's request. onEnd gets a failure for each broker
// that gave no listing.
func (l *listing) sendRequest(onEnd func([]*resolver.ItemError), opts ...resolver.Option) {
	var failures []*resolver.ItemError
	l.ask(l.ctx, l.request, func(part resolver.Part) {
		// Cancelling a request closes its connection, which the rest of the call will want.
		delete(l.connecting, part.Broker)
		l.lastListed = part.Broker
		if err := l.onReply(part.Broker, part.Response); err != nil {
			failures = append(failures, l.kind.unlisted(resolver.WholeRequest(), part.Broker, err))
		}
	}, func(failed []*resolver.ItemError) {
		for _, f := range failed {
			failures = append(failures, l.kind.unlisted(resolver.WholeRequest(), f.Broker, f.Err))
		}
		onEnd(failures)
	}, opts...)
}
