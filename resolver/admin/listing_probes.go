package admin

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
	"github.com/kroute/kroute/routing"
)

// checkRights learns from one made-up id whether the user may describe such ids,
// where the probes would log two denials for each partition. It uses
// FindCoordinator, which needs the same right and which any broker answers.
func (l *listing) checkRights(byLeader map[int32][]*statePartition) {
	if l.rightsAsked {
		return
	}
	l.rightsAsked = true
	l.connecting = map[int32]context.CancelFunc{}
	var id string
	for leader, partitions := range byLeader {
		id = partitions[0].probeID
		l.connect(leader) // Doing this meanwhile hides the check's round trip.
	}
	req := &kmsg.FindCoordinatorRequest{
		CoordinatorType: l.kind.keyType, CoordinatorKey: id, CoordinatorKeys: []string{id},
	}
	step, cancel := steps.Share(l.ctx, 0.25)
	l.ask(step, req, func(part resolver.Part) {
		resp := part.Response.(*kmsg.FindCoordinatorResponse)
		code := resp.ErrorCode
		if len(resp.Coordinators) > 0 {
			code = resp.Coordinators[0].ErrorCode
		}
		l.learnRights(code)
	}, func([]*resolver.ItemError) {
		cancel()
		l.rightsChecked = true // If there was no answer, the probes will tell.
		l.askLeaders()
	})
}

// connect opens the connection on which a broker will be asked.
func (l *listing) connect(broker int32) {
	ctx, cancel := context.WithCancel(l.callCtx)
	l.connecting[broker] = cancel
	onEnd := func([]*resolver.ItemError) { cancel() }
	l.send(ctx, kmsg.NewPtrApiVersionsRequest(), func(resolver.Part) {}, onEnd, resolver.ToBroker(broker))
}

// learnRights takes in the code with which a made-up id was answered.
func (l *listing) learnRights(code int16) {
	if code == l.kind.denied.Code {
		l.kind.rights.probesDenied.Store(true)
		if l.probesOnly {
			l.kind.rights.allowedPrefix.Store(new(""))
			l.kind.rights.unproven.Store(true)
		}
	} else {
		l.kind.rights.probesAllowed.Store(true)
	}
}

// askLeader sends a probe, the listing and another probe, back to back.
func (l *listing) askLeader(broker int32, partitions []*statePartition) {
	for _, p := range partitions {
		p.asked = append(p.asked, broker)
		p.failure = nil
		p.hopeless = false
	}
	if !l.probing() {
		l.list(broker, partitions, func(bool) {})
		return
	}
	var (
		order         resolver.Sequence
		before, after map[string]bool
		listed        bool
	)
	replies := 0
	onEnd := func() {
		replies++
		if replies < 3 || !listed {
			return
		}
		for _, p := range partitions {
			p.owned = p.owned || order.Intact() && before[p.probeID] && after[p.probeID]
		}
		l.search(partitions)
	}
	l.probe(broker, partitions, func(owned map[string]bool) {
		before = owned
		onEnd()
	}, order.Next())
	l.list(broker, partitions, func(ok bool) {
		listed = ok
		onEnd()
	}, order.Next())
	l.probe(broker, partitions, func(owned map[string]bool) {
		after = owned
		onEnd()
	}, order.Next())
}

// probe asks a broker which of the partitions' made-up ids it owns.
func (l *listing) probe(
	broker int32, partitions []*statePartition, onEnd func(owned map[string]bool), opts ...resolver.Option,
) {
	req := l.kind.describe(probeIDs(partitions))
	owned := map[string]bool{}
	l.ask(l.ctx, req, func(part resolver.Part) {
		for id, code := range l.kind.codes(part.Response) {
			l.learnRights(code)
			// An owner says "not found". The table would send any other answer elsewhere.
			owned[id] = routing.OnError(kmsg.Key(req.Key()), code) == routing.Final
		}
	}, func(failed []*resolver.ItemError) {
		l.noteProbeFailures(partitions, failed)
		onEnd(owned)
	}, append(opts, resolver.ToBroker(broker))...)
}

// noteProbeFailures keeps the reasons for which probes failed, and returns their partitions.
func (l *listing) noteProbeFailures(partitions []*statePartition, failed []*resolver.ItemError) []*statePartition {
	byID := make(map[string]*resolver.ItemError, len(failed))
	for _, f := range failed {
		byID[f.Item.Name] = f
	}
	unanswered := filter(partitions, func(p *statePartition) bool { return byID[p.probeID] != nil })
	for _, p := range unanswered {
		// A failure of the broker's whole listing is one line, where this would be one for each partition.
		if f := byID[p.probeID]; p.failure == nil || p.failure.Item == p.item {
			p.fail(l.kind.unlisted(p.item, firstKnown(f.Broker, p.leader), f.Err))
		}
	}
	return unanswered
}

func firstKnown(broker, otherwise int32) int32 {
	if broker == resolver.NoBroker {
		return otherwise
	}
	return broker
}

// search serves the partitions that their leader was not shown to own. It has the
// resolver find who answers each probe, and then asks that broker.
func (l *listing) search(partitions []*statePartition) {
	partitions = filter(partitions, func(p *statePartition) bool { return !p.owned && !p.searching })
	if len(partitions) == 0 || l.ctx.Err() != nil || !l.probing() {
		return
	}
	for _, p := range partitions {
		p.searching = true
	}
	l.ask(l.ctx, l.kind.describe(probeIDs(partitions)), func(part resolver.Part) {
		codes := l.kind.codes(part.Response)
		l.askOwner(part.Broker, filter(partitions, func(p *statePartition) bool {
			_, answered := codes[p.probeID]
			return answered
		}))
	}, func(failed []*resolver.ItemError) {
		for _, p := range l.noteProbeFailures(partitions, failed) {
			p.hopeless = true // The resolver has done all that waiting can do.
		}
	})
}

// askOwner asks a broker that has just answered the partitions' probes for its
// listing, and then probes it again.
func (l *listing) askOwner(broker int32, partitions []*statePartition) {
	searchAgain := func(owned map[string]bool) {
		for _, p := range partitions {
			p.searching = false
			p.owned = p.owned || owned[p.probeID]
		}
		l.search(filter(partitions, func(p *statePartition) bool { return !p.hopeless }))
	}
	l.list(broker, partitions, func(listed bool) {
		if listed {
			l.probe(broker, partitions, searchAgain)
		} else {
			searchAgain(nil)
		}
	})
}
