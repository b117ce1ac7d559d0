package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// A pair is a kroute client and a kadm client, both with default options, on
// the same network. Neither connects before its first call.
type pair struct {
	seeds []string
	dial  dialFunc

	resolver *resolver.Resolver
	kroute   *admin.Client
	kadm     *kadm.Client
}

func newPair(seeds []string, rtt time.Duration) (*pair, error) {
	p := &pair{seeds: seeds, dial: delayedDial(rtt)}
	return p, p.open()
}

func (p *pair) open() (err error) {
	if p.resolver, err = resolver.New(resolver.Config{Seeds: p.seeds, Dial: p.dial}); err != nil {
		return err
	}
	p.kroute = admin.New(p.resolver)
	p.kadm, err = kadm.NewOptClient(kgo.SeedBrokers(p.seeds...), kgo.Dialer(p.dial))
	return err
}

func (p *pair) close() {
	p.resolver.Close()
	p.kadm.Close()
}

// cold makes each call of the entrants start with no connection and no cache.
func (p *pair) cold(entrants []entrant) []entrant {
	for i := range entrants {
		entrants[i].prepare = func(context.Context) error {
			p.close()
			return p.open()
		}
	}
	return entrants
}

// lag returns kroute's and kadm's way to the lag of some groups, or of all.
func (p *pair) lag(groups ...string) []entrant {
	return []entrant{
		{name: "kroute", call: func(ctx context.Context) (outcome, error) {
			return krouteLag(ctx, p.kroute, groups...)
		}},
		{name: "kadm", call: func(ctx context.Context) (outcome, error) {
			lags, err := p.kadm.Lag(ctx, groups...)
			return outcome{answer: func(d *digest) {
				for _, g := range lags {
					for _, partitions := range g.Lag {
						for _, l := range partitions {
							d.addLag(g.Group, l.Topic, l.Partition, l.Commit.At, l.End.Offset, l.Lag)
						}
					}
				}
			}}, err
		}},
	}
}

func krouteLag(ctx context.Context, client *admin.Client, groups ...string) (outcome, error) {
	lags, err := client.Lag(ctx, groups...)
	return outcome{answer: func(d *digest) {
		for _, g := range lags {
			for _, l := range g.Partitions {
				d.addLag(g.Group, l.Topic, l.Partition, l.Committed, l.End, l.Lag)
			}
		}
	}}, err
}

// both returns entrants for a call that has the same result type in both clients.
func both[R any](ours, theirs func(context.Context) (R, error), answer func(*digest, R)) []entrant {
	enter := func(name string, call func(context.Context) (R, error)) entrant {
		return entrant{name: name, call: func(ctx context.Context) (outcome, error) {
			result, err := call(ctx)
			return outcome{answer: func(d *digest) { answer(d, result) }}, err
		}}
	}
	return []entrant{enter("kroute", ours), enter("kadm", theirs)}
}
