package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// ListBrokerIDs returns every broker, sorted: those that are live, and those that
// are down and hold a replica, or may. It reads the metadata of all topics.
func (c *Client) ListBrokerIDs(ctx context.Context) ([]int32, error) {
	live, holders, err := c.replicaHolders(ctx, nil)
	return sortedSet(append(live, holders...)), err
}

// errBrokerDown is the failure of a broker that a read of every broker cannot ask.
var errBrokerDown = fmt.Errorf("%w: it holds replicas, and is not among the live brokers", resolver.ErrUnreachable)

// askEach calls ask for each broker side by side, and returns the answers that it
// found, by broker. An answer may come with an error, for a part of it.
func askEach[T any](
	ctx context.Context, brokers []int32, ask func(ctx context.Context, broker int32) (answer T, found bool, err error),
) (map[int32]T, error) {
	if err := refuseUnknownBroker(brokers...); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	answers := make(map[int32]T, len(brokers))
	var asks []func(context.Context) error
	for _, broker := range sortedSet(brokers) {
		asks = append(asks, func(ctx context.Context) error {
			answer, found, err := ask(ctx, broker)
			mu.Lock()
			defer mu.Unlock()
			if found {
				answers[broker] = answer
			}
			return err
		})
	}
	return answers, steps.Parallel(ctx, asks...)
}

// VersionRange is the versions of one API that a broker serves.
type VersionRange struct{ Min, Max int16 }

// BrokerAPIs holds the versions of each API that a broker serves.
type BrokerAPIs map[kmsg.Key]VersionRange

// ApiVersions asks the named brokers, or every broker, which APIs they serve. A
// broker that does not answer is missing from the result and named in the error.
func (c *Client) ApiVersions(ctx context.Context, brokers ...int32) (map[int32]BrokerAPIs, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	if len(brokers) == 0 {
		var err error
		if brokers, err = c.ListBrokerIDs(ctx); err != nil {
			return nil, err
		}
	}
	return askEach(ctx, brokers, func(ctx context.Context, broker int32) (BrokerAPIs, bool, error) {
		resp, err := c.apiVersions(ctx, resolver.ToBroker(broker))
		return apisOf(resp), err == nil, err
	})
}

func apisOf(resp *kmsg.ApiVersionsResponse) BrokerAPIs {
	apis := make(BrokerAPIs, len(resp.ApiKeys))
	for _, api := range resp.ApiKeys {
		apis[kmsg.Key(api.ApiKey)] = VersionRange{Min: api.MinVersion, Max: api.MaxVersion}
	}
	return apis
}

// apiVersions returns a broker's reply, which is empty beside an error.
func (c *Client) apiVersions(ctx context.Context, opts ...resolver.Option) (*kmsg.ApiVersionsResponse, error) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName = "kroute"
	req.ClientSoftwareVersion = "1"
	reply := kmsg.NewPtrApiVersionsResponse()
	out := exchange(ctx, c, req, nil, func(out *outcomes, resp *kmsg.ApiVersionsResponse) {
		if out.recordAll(resp.ErrorCode, nil) {
			reply = resp
		}
	}, opts...)
	return reply, out.err()
}

// UnregisterBroker makes a KRaft cluster forget a broker that has gone for good,
// and waits until the others show it. It does not check that the broker is stopped
// or holds no replicas. An unknown id is kerr.BrokerIDNotRegistered.
func (c *Client) UnregisterBroker(ctx context.Context, id int32) error {
	if err := refuseUnknownBroker(id); err != nil {
		return err
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	item := nodeItem(id)
	req := &kmsg.UnregisterBrokerRequest{BrokerID: id}
	out := exchange(ctx, c, req, []resolver.Item{item}, func(out *outcomes, resp *kmsg.UnregisterBrokerResponse) {
		out.record(item, resp.ErrorCode, resp.ErrorMessage)
	})
	c.confirm(ctx, out, c.unregisteredReadBack(id))
	return out.err()
}

func (c *Client) unregisteredReadBack(id int32) readBack {
	return readBack{atBroker: func(ctx context.Context, broker int32, items []resolver.Item) (visibilities, error) {
		if broker == id {
			return nil, nil
		}
		registered, err := c.registeredBrokers(ctx, resolver.ToBroker(broker))
		if errors.Is(err, resolver.ErrUnsupported) { // Before Kafka 4.0 no API lists a stopped broker.
			return visibilities{items[0]: looksWritten}, nil
		}
		if err != nil {
			return nil, err
		}
		listed := slices.ContainsFunc(registered, func(b Broker) bool { return b.ID == id })
		return visibilities{items[0]: writtenIf(!listed)}, nil
	}}
}

// nodeItem names a broker or a controller.
func nodeItem(id int32) resolver.Item { return resolver.NamedItem(resolver.KindBroker, brokerName(id)) }
