package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// ErrNotVisible says that a write was applied, but that it could not be seen: a
// broker still showed the old state at the deadline, or reading it back failed.
// It stands in the call's error. The item's own result has no error.
var ErrNotVisible = errors.New("applied, but not confirmed")

const (
	// readBackBudget is how long a write whose reply was lost may take to appear.
	readBackBudget = 3 * time.Second
	// pollBudget is how long a broker may take over a poll before it counts as down.
	pollBudget = 2 * time.Second
	// secondPollBudget outlasts the resolver's wait on a connection that a NAT has forgotten.
	secondPollBudget = 5 * time.Second
	// firstLookGrace is how long a first look at the cached brokers may outlast their listing.
	firstLookGrace = 250 * time.Millisecond
)

// visibility is what a read shows of the write of one item.
type visibility uint8

const (
	notWritten visibility = iota
	// looksWritten is for a state that the write would leave, and that may also
	// have been there before: Kafka shows that there is a password, but not which.
	looksWritten
	written
)

func writtenIf(shown bool) visibility {
	if shown {
		return written
	}
	return notWritten
}

// visibilities holds what one read showed. An item is left out if the read
// failed for it, or if the broker has no say on it.
type visibilities map[resolver.Item]visibility

// A readBack says how to see whether a write took effect. It has either atBroker
// or atOwner.
type readBack struct {
	// atBroker is for the cluster's metadata, which brokers learn one by one.
	atBroker func(ctx context.Context, broker int32, items []resolver.Item) (visibilities, error)
	// alongside, if set, reads once what all calls of atBroker need. It runs beside the first of them.
	alongside func(ctx context.Context) error
	// atOwner is for what only a leader or a coordinator holds. The owner's reply
	// to the write is confirmation enough, so it is asked only if that was lost.
	atOwner func(ctx context.Context, items []resolver.Item) visibilities
}

// confirm finishes a write. An item whose outcome is unknown becomes a success
// if reading back shows it. For metadata, all brokers then have until the
// deadline to show every success, so that the caller's next read finds it.
func (c *Client) confirm(ctx context.Context, out *outcomes, read readBack) {
	inDoubt := out.inDoubt()
	if read.atOwner != nil {
		if len(inDoubt) > 0 {
			out.acceptWritten(read.atOwner(ctx, inDoubt))
		}
		return
	}
	// Through the controllers no broker can be asked, and a reply means that the write is committed.
	if c.opts.validateOnly || c.throughControllers() {
		return
	}
	before := maps.Clone(out.byItem)
	toAwait := func() []resolver.Item {
		return filter(out.succeeded(), func(item resolver.Item) bool {
			return !c.opts.noWait || before[item].err != nil
		})
	}
	if len(inDoubt) == 0 && len(toAwait()) == 0 {
		return
	}
	// Another caller may cache what a slow broker shows meanwhile.
	defer c.shared.metadata.clear()
	live, early, err := c.listAndPollBrokers(ctx, toAwait(), read)
	if err != nil {
		cause := resolver.Failures(err)[0]
		for _, item := range toAwait() {
			out.addFailure(item, cause.Broker, fmt.Errorf("%w: reading it back failed: %w", ErrNotVisible, cause.Err))
		}
		return
	}
	short, cancel := context.WithTimeout(ctx, readBackBudget)
	defer cancel()
	for _, poll := range pollBrokers(short, live, inDoubt, read) {
		out.acceptWritten(poll.seen)
	}
	awaited := toAwait()
	late := filter(live, func(broker int32) bool { return !showsAll(early[broker], awaited) })
	polls := pollBrokers(ctx, late, awaited, read)
	for _, broker := range exceptBrokers(live, late) {
		polls = append(polls, brokerPoll{broker: broker, seen: early[broker]})
	}
	for _, f := range unconfirmed(awaited, polls) {
		if doubt := before[f.Item].err; doubt != nil {
			// The broker that seemed to show the write may be the one that is behind.
			out.set(f.Item, doubt)
			continue
		}
		out.addFailure(f.Item, f.Broker, fmt.Errorf("%w: %w", ErrNotVisible, f.Err))
	}
}

// listAndPollBrokers lists the live brokers. Meanwhile it has a first look at the
// brokers that are cached, which mostly is enough.
func (c *Client) listAndPollBrokers(
	ctx context.Context, items []resolver.Item, read readBack,
) (live []int32, seen map[int32]visibilities, err error) {
	look, cancel := context.WithCancel(ctx)
	defer cancel()
	err = steps.Parallel(ctx,
		func(ctx context.Context) error {
			m, err := c.metadata(ctx, noTopics())
			live = m.Brokers.NodeIDs()
			time.AfterFunc(firstLookGrace, cancel)
			return err
		},
		func(ctx context.Context) error {
			if read.alongside == nil {
				return nil
			}
			return read.alongside(ctx)
		},
		func(ctx context.Context) error {
			if len(items) == 0 {
				return nil
			}
			cached := convertEach(c.r.Snapshot().Brokers(), func(b *resolver.Broker) int32 { return b.ID })
			seen, _ = askEach(look, cached, func(ctx context.Context, broker int32) (visibilities, bool, error) {
				shown, err := read.atBroker(ctx, broker, items)
				return shown, err == nil, nil // A broker that fails is polled again.
			})
			return nil
		})
	return live, seen, err
}

// showsAll reports whether a broker was seen to have every item.
func showsAll(seen visibilities, items []resolver.Item) bool {
	return !slices.ContainsFunc(items, func(item resolver.Item) bool { return seen[item] == notWritten })
}

// acceptWritten makes a success of each item that was seen to be written.
func (o *outcomes) acceptWritten(seen visibilities) {
	for item, v := range seen {
		if v == written {
			o.set(item, nil)
		}
	}
}

// A brokerPoll is what one broker last showed of a write.
type brokerPoll struct {
	broker int32
	seen   visibilities
	// unread are the items that the broker could not be asked about.
	unread []resolver.Item
	// err says why items are unread, and stopped why others are still not written.
	err, stopped error
}

// unconfirmed gives a failure for each broker that still lacks an item, and for
// each item that could not be read back. A silent broker is not held against an
// item that another broker shows, as it must catch up before it serves again.
func unconfirmed(items []resolver.Item, polls []brokerPoll) []*resolver.ItemError {
	var failed []*resolver.ItemError
	answered := make(map[resolver.Item]bool, len(items))
	for _, poll := range polls {
		for item, v := range poll.seen {
			answered[item] = true
			if v == notWritten {
				err := fmt.Errorf("this broker does not show it yet: %w", poll.stopped)
				failed = append(failed, &resolver.ItemError{Item: item, Broker: poll.broker, Err: err})
			}
		}
	}
	reported := make(map[resolver.Item]bool)
	for _, poll := range polls {
		for _, item := range poll.unread {
			if reported[item] || answered[item] && isSilence(poll.err) {
				continue
			}
			reported[item] = true
			err := fmt.Errorf("reading it back failed: %w", poll.err)
			failed = append(failed, &resolver.ItemError{Item: item, Broker: poll.broker, Err: err})
		}
	}
	return failed
}

func pollBrokers(ctx context.Context, brokers []int32, items []resolver.Item, read readBack) []brokerPoll {
	if len(items) == 0 {
		return nil
	}
	polls := make([]brokerPoll, len(brokers))
	for _, budget := range []time.Duration{pollBudget, secondPollBudget} {
		var running sync.WaitGroup
		for i, broker := range brokers {
			running.Go(func() { polls[i] = pollBroker(ctx, broker, items, read, budget) })
		}
		running.Wait()
		// If the write was answered and no poll is, the connections are the likelier cause.
		answered := slices.ContainsFunc(polls, func(poll brokerPoll) bool { return len(poll.seen) > 0 })
		timedOut := slices.ContainsFunc(polls, func(poll brokerPoll) bool {
			return errors.Is(poll.err, context.DeadlineExceeded)
		})
		if answered || !timedOut || ctx.Err() != nil {
			break
		}
	}
	return polls
}

// pollBroker asks a broker until it shows all items, stops answering, or ctx ends.
func pollBroker(
	ctx context.Context, broker int32, pending []resolver.Item, read readBack, budget time.Duration,
) brokerPoll {
	poll := brokerPoll{broker: broker, seen: visibilities{}}
	for range attempts(ctx) {
		step, cancel := context.WithTimeout(ctx, budget)
		seen, err := read.atBroker(step, broker, pending)
		cancel()
		if err != nil && ctx.Err() != nil && len(poll.seen) > 0 {
			break // A poll that the deadline cut short says less than the one before it.
		}
		var lacking []resolver.Item
		for _, item := range pending {
			v, answered := seen[item]
			delete(poll.seen, item)
			if answered {
				poll.seen[item] = v
			}
			if answered && v == notWritten {
				lacking = append(lacking, item)
			}
			if !answered && err != nil {
				poll.unread = append(poll.unread, item)
				poll.err = resolver.Failures(err)[0].Err
			}
		}
		pending = lacking
		if len(pending) == 0 {
			break
		}
	}
	poll.stopped = ctx.Err()
	return poll
}

// topicReadBack polls with Metadata requests that name only the items' topics.
// shows reports whether a topic is as the write of item leaves it.
func (c *Client) topicReadBack(shows func(item resolver.Item, topic kadm.TopicDetail) bool) readBack {
	return readBack{atBroker: func(ctx context.Context, broker int32, items []resolver.Item) (visibilities, error) {
		m, _ := c.metadata(ctx, topicItems(namesOf(items)), resolver.ToBroker(broker)) // Each topic has its error.
		seen := make(visibilities, len(items))
		var err error
		for _, item := range items {
			topic := m.Topics[item.Name]
			if topic.Err != nil && !isAbsent(topic) && !isStarting(topic) {
				err = topic.Err
				continue
			}
			seen[item] = writtenIf(shows(item, topic))
		}
		return seen, err
	}}
}
