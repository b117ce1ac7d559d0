package chaos

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// client is the calls that kroute and kadm share.
type client interface {
	ListTopics(context.Context, ...string) (kadm.TopicDetails, error)
	ListGroups(context.Context, ...string) (kadm.ListedGroups, error)
	ListEndOffsets(context.Context, ...string) (kadm.ListedOffsets, error)
	FetchOffsets(context.Context, string) (kadm.OffsetResponses, error)
	DescribeBrokerConfigs(context.Context, ...int32) (kadm.ResourceConfigs, error)
	DescribeAllLogDirs(context.Context, kadm.TopicsSet) (kadm.DescribedAllLogDirs, error)
	CommitOffsets(context.Context, string, kadm.Offsets) (kadm.OffsetResponses, error)
	DeleteGroups(context.Context, ...string) (kadm.DeleteGroupResponses, error)
	CreateTopics(context.Context, int32, int16, map[string]*string, ...string) (kadm.CreateTopicResponses, error)
	DeleteTopics(context.Context, ...string) (kadm.DeleteTopicResponses, error)
}

// lags holds the lags that a client claims to know.
type lags map[string]map[partition]int64

// subject is a client on trial. An error counts wherever the client reports it,
// for the call or inside the result.
type subject struct {
	client
	lag func(ctx context.Context, groups ...string) (lags, error)
	// refused reports whether a write's error says that it was not applied.
	refused func(error) bool
}

func krouteSubject(w *world) subject {
	c := w.kroute(subjectID, superUser)
	return subject{
		client: c,
		lag: func(ctx context.Context, groups ...string) (lags, error) {
			found, err := c.Lag(ctx, groups...)
			known := lags{}
			for _, g := range found {
				known[g.Group] = map[partition]int64{}
				for _, p := range g.Partitions {
					if p.Lag >= 0 {
						known[g.Group][partition{p.Topic, p.Partition}] = p.Lag
					}
				}
			}
			return known, err
		},
		refused: func(err error) bool {
			return !errors.Is(err, resolver.ErrOutcomeUnknown) && !errors.Is(err, admin.ErrNotVisible)
		},
	}
}

func kadmSubject(w *world) subject {
	transport, err := kgo.NewClient(
		kgo.SeedBrokers(w.lab.Addrs()...), kgo.Dialer(w.network.Dial), kgo.ClientID(subjectID))
	w.must(err)
	w.Cleanup(transport.Close)
	c := kadm.NewClient(transport)
	return subject{
		client: c,
		lag: func(ctx context.Context, groups ...string) (lags, error) {
			found, err := c.Lag(ctx, groups...)
			known := lags{}
			for name, g := range found {
				known[name] = map[partition]int64{}
				err = cmp.Or(err, g.Error())
				for _, p := range g.Lag.Sorted() {
					err = cmp.Or(err, p.Err)
					if p.Err == nil && p.Commit.At >= 0 {
						known[name][partition{p.Topic, p.Partition}] = p.Lag
					}
				}
			}
			return known, err
		},
		// kadm makes no promise about its errors, so only a plain refusal is held against it.
		refused: func(err error) bool {
			return errors.Is(err, kerr.TopicAlreadyExists) || errors.Is(err, kerr.UnknownTopicOrPartition) ||
				errors.Is(err, kerr.GroupIDNotFound)
		},
	}
}
