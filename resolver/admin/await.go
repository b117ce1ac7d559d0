package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
)

// ErrNotVisible says that a write was applied, but that a broker still showed
// the old state when the deadline came. The item's own result has no error.
var ErrNotVisible = errors.New("applied, but this broker does not show it yet")

const (
	// readBackBudget is how long a write whose reply was lost may take to appear.
	readBackBudget = 3 * time.Second
	// pollBudget is how long a broker may take over a poll before it is taken
	// for down and no longer waited for.
	pollBudget = 2 * time.Second

	firstPause, longestPause = 5 * time.Millisecond, 250 * time.Millisecond
)

// A probe asks one broker whether it shows the write of each of items. It
// leaves out the items on which that broker has no say.
type probe func(ctx context.Context, broker int32, items []resolver.Item) (shown map[resolver.Item]bool, err error)

// settle finishes a write. An item whose outcome is unknown becomes a success
// if some broker shows it. Then all brokers are given until the deadline to
// show every success, so that the caller's next read finds it. If one does not,
// the item is unknown again, for the broker that showed it may be the one behind.
func (c *Client) settle(ctx context.Context, l *outcomes, ask probe) {
	unknown := l.where(isUnknown)
	if len(unknown) == 0 && len(l.where(isSuccess)) == 0 {
		return
	}
	brokers, err := c.ListBrokers(ctx)
	if err != nil {
		return
	}
	short, cancel := context.WithTimeout(ctx, readBackBudget)
	defer cancel()
	doubts := maps.Clone(l.byItem)
	for _, seen := range pollBrokers(short, brokers.NodeIDs(), unknown, ask) {
		for _, item := range seen.shown {
			l.set(item, nil)
		}
	}
	for _, seen := range pollBrokers(ctx, brokers.NodeIDs(), l.where(isSuccess), ask) {
		for _, item := range seen.lacking {
			if doubt := doubts[item].err; doubt != nil {
				l.set(item, doubt)
				continue
			}
			l.others = append(l.others, &resolver.ItemError{Item: item, Broker: seen.broker, Err: fmt.Errorf("%w: %w", ErrNotVisible, ctx.Err())})
		}
	}
}

func isSuccess(err error) bool { return err == nil }

func isUnknown(err error) bool { return errors.Is(err, resolver.ErrOutcomeUnknown) }

// A sighting is what one broker showed of a write, and what it still lacked
// when time ran out.
type sighting struct {
	broker         int32
	shown, lacking []resolver.Item
}

// pollBrokers polls each broker until it shows all items or ctx ends. A broker
// that stops answering lacks nothing: it must catch up before it serves again.
func pollBrokers(ctx context.Context, brokers []int32, items []resolver.Item, ask probe) []sighting {
	if len(items) == 0 {
		return nil
	}
	var wg sync.WaitGroup
	sightings := make([]sighting, len(brokers))
	for i, broker := range brokers {
		wg.Go(func() { sightings[i] = pollBroker(ctx, broker, items, ask) })
	}
	wg.Wait()
	return sightings
}

func pollBroker(ctx context.Context, broker int32, pending []resolver.Item, ask probe) sighting {
	seen := sighting{broker: broker}
	for range attempts(ctx) {
		poll, cancel := context.WithTimeout(ctx, pollBudget)
		answers, err := ask(poll, broker, pending)
		cancel()
		if err != nil && ctx.Err() != nil {
			break
		}
		seen.lacking = nil
		for _, item := range pending {
			if shown, hasSay := answers[item]; shown {
				seen.shown = append(seen.shown, item)
			} else if hasSay {
				seen.lacking = append(seen.lacking, item)
			}
		}
		if pending = seen.lacking; len(pending) == 0 {
			break
		}
	}
	return seen
}

// attempts yields at once, and again after growing pauses until ctx ends.
func attempts(ctx context.Context) func(yield func() bool) {
	return func(yield func() bool) {
		for pause := firstPause; yield(); pause = min(2*pause, longestPause) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	}
}

// topicProbe polls with Metadata requests that name only the items' topics.
func (c *Client) topicProbe(shows func(resolver.Item, kadm.TopicDetail) bool) probe {
	return func(ctx context.Context, broker int32, items []resolver.Item) (map[resolver.Item]bool, error) {
		m, _ := c.metadata(ctx, nameItems(resolver.KindTopic, namesOf(items)), resolver.ToBroker(broker))
		shown := make(map[resolver.Item]bool, len(items))
		var err error
		for _, item := range items {
			if topic := m.Topics[item.Name]; topic.Err == nil || isAbsent(topic) || isStarting(topic) {
				shown[item] = shows(item, topic)
			} else {
				err = topic.Err
			}
		}
		return shown, err
	}
}

// brokerTimeout is how long a broker may work on a write. It leaves time to
// read the state back when the broker gives up.
func brokerTimeout(ctx context.Context) int32 {
	deadline, _ := ctx.Deadline()
	return int32(min(max(time.Until(deadline).Milliseconds()*3/4, 1), math.MaxInt32))
}
