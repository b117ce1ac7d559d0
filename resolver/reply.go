package resolver

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/routing"
)

// answer is what a reply says of one item: an error code, or unanswered.
type answer int32

// unanswered is beyond every error code.
const unanswered answer = 1 << 16

func (a answer) err() error {
	if a == unanswered {
		return ErrMissing
	}
	return kerr.ErrorForCode(int16(a))
}

// splitReply divides a reply's items into finished, failed and retried. It reports whether all finished.
func (c *call) splitReply(ctx context.Context, p pending, sent kmsg.Request, out outcome, attempt Attempt) bool {
	p.broker = out.from
	unfinished, anyFinished := c.sift(p, sent, out.Response)
	var lesson apis.Lesson
	if anyFinished && c.spec.Teaches != nil {
		lesson = c.spec.Teaches(out.Response)
	}
	// A broker that has not heard of a topic which this client has just created lags behind.
	if !c.pinned() && slices.ContainsFunc(lesson.Unknown, c.r.cache.justCreated) {
		out.Err, p.err = errNotYetKnown, errNotYetKnown
		c.r.report(ctx, attempt, out)
		c.retry(ctx, p, backoff(p.retries))
		return false
	}

	answers := slices.Sorted(maps.Keys(unfinished))
	if len(answers) > 0 {
		out.Err = answers[0].err()
	}
	c.r.report(ctx, attempt, out)
	for _, a := range answers {
		c.requeue(ctx, p.only(unfinished[a]), a, throttleOf(out.Response))
	}
	if anyFinished {
		c.r.cache.learn(lesson, out.from)
		c.finish(Part{Broker: out.from.ID, Response: out.Response, Repeated: p.maybeApplied})
	}
	return len(unfinished) == 0
}

// sift cuts the unfinished items out of a reply, and lists them by their answers.
func (c *call) sift(p pending, sent kmsg.Request, resp kmsg.Response) (unfinished map[answer][]int, anyFinished bool) {
	top := answer(apis.TopCode(resp))
	// Nearly every reply has the items in their order, with no error, and then needs no map.
	var answers map[apis.Item]answer
	inOrder := 0
	startMap := func() {
		answers = make(map[apis.Item]answer, len(p.items))
		for _, i := range p.items[inOrder:] {
			answers[c.spec.Items[i]] = unanswered
		}
		for _, i := range p.items[:inOrder] {
			answers[c.spec.Items[i]] = 0
		}
	}
	c.spec.Sift(sent, resp, func(item apis.Item, code int16) bool {
		if answers == nil {
			if code == 0 && inOrder < len(p.items) && c.spec.Items[p.items[inOrder]] == item {
				inOrder++
				return true
			}
			startMap()
		}
		// Of several answers for one item, the first that is not final counts.
		before, asked := answers[item]
		if asked && (before == unanswered || c.action(before) == routing.Final) {
			answers[item] = answer(code)
		}
		return asked && c.action(answer(code)) == routing.Final
	})
	if answers == nil {
		if inOrder == len(p.items) && top == 0 {
			return nil, true
		}
		startMap()
	}

	// A code at the top speaks for every item. It can stay in the reply only if
	// no other reply will be merged in.
	alone := c.spec.Route.Spread == routing.One || c.pinned()
	mayOmit := c.spec.Sparse || alone && top != 0
	if c.action(top) == routing.Final && (alone || c.spec.CopiesTopCode) {
		top = 0
	}
	unfinished = map[answer][]int{}
	for _, i := range p.items {
		switch a := answers[c.spec.Items[i]]; {
		case top != 0:
			unfinished[top] = append(unfinished[top], i)
		case a == unanswered && !mayOmit, c.action(a) != routing.Final:
			unfinished[a] = append(unfinished[a], i)
		default:
			anyFinished = true
		}
	}
	return unfinished, anyFinished
}

// action is the table's action, except that a broker which the caller chose is
// never left for another.
func (c *call) action(a answer) routing.Action {
	if a == 0 || a == unanswered || c.opts.addr != "" {
		return routing.Final
	}
	action := routing.OnError(c.key, int16(a))
	if c.pinned() && ownerHasMoved(action) {
		return routing.Final
	}
	return action
}

func ownerHasMoved(action routing.Action) bool {
	return action == routing.RefreshMetadata || action == routing.RefreshCoordinator ||
		action == routing.RefreshController
}

// requeue acts on the answer that kept items from finishing.
func (c *call) requeue(ctx context.Context, p pending, a answer, throttle time.Duration) {
	action := c.action(a)
	ambiguous := routing.Ambiguous(int16(a))
	p.err = a.err()
	// An owner can lose its role after applying a write, and before replying.
	deposed := action == routing.RefreshCoordinator || a == answer(kerr.NotLeaderForPartition.Code)
	if c.spec.Route.Mutates && (a == unanswered || ambiguous || deposed) {
		p.maybeApplied = true
	}
	if ownerHasMoved(action) {
		p.locator.evict(p.broker, apis.Pick(c.items, p.items))
	} else if action == routing.Rebootstrap {
		c.r.rebootstrap()
	}
	if action == routing.Final || c.spec.Session || ambiguous && !c.spec.Route.ResendSafe {
		c.fail(p, p.err)
		return
	}
	c.retry(ctx, p, delayFor(action, p.retries, throttle))
}
