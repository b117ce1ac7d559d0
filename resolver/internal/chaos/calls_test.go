package chaos

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	callers   = 3
	callsEach = 6
)

// A typedCall is one admin call that is worked out before the storm.
type typedCall struct {
	call
	run func(context.Context, subject) error
	// applied says, once the storm is over, whether a write took effect.
	applied func() bool
	// once is the API of a write that must not be applied twice, and target what it names.
	once   kmsg.Key
	target string
}

// typedCalls is the simulation in which a client makes single admin calls.
func typedCalls(connect func(*world) subject) simulation {
	return func(t *testing.T, stream func(int) *rand.Rand) (judged []*call) {
		setup := stream(0)
		w := newWorld(t, setup, false)
		var calls []*typedCall
		for i := range callers * callsEach {
			calls = append(calls, w.newCall(setup, fmt.Sprint("own-", i)))
		}
		w.must(w.lab.AwaitReplication(t.Context()))
		s := connect(w)

		var work []func()
		for caller := range callers {
			work = append(work, func() {
				rng := stream(2 + caller)
				for _, c := range calls[caller*callsEach:][:callsEach] {
					idle(rng, 3*time.Second)
					w.perform(&c.call, func(ctx context.Context) error { return c.run(ctx, s) })
				}
			})
		}
		writes := []kmsg.Key{kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.DeleteGroups, kmsg.OffsetCommit}
		w.inStorm(stream(1), weather{writes: writes}, work...)
		for _, c := range calls {
			if c.applied != nil {
				w.judgeWrite(c, s)
			}
			judged = append(judged, &c.call)
		}
		return judged
	}
}

// agree holds what a call claims against the truth.
func agree[K, V comparable](c *typedCall, got, want map[K]V, err error) {
	for key, value := range got {
		if truth, ok := want[key]; !ok || truth != value {
			c.fault(wrong, "%v is %v, want %v", key, value, want)
		}
	}
	if len(got) < len(want) && err == nil {
		c.fault(missing, "got %v, want %v", got, want)
	}
}

func (w *world) newCall(rng *rand.Rand, unique string) *typedCall {
	c := new(typedCall)
	if kind := rng.IntN(12); kind < 8 {
		w.read(c, kind, rng)
	} else {
		w.write(c, kind-8, unique)
	}
	return c
}

func (w *world) read(c *typedCall, kind int, rng *rand.Rand) {
	group, broker := steadyGroup(rng.IntN(steadyCount)), 1+rng.Int32N(brokers)
	switch kind {
	case 0:
		c.name, c.run = "ListTopics", func(ctx context.Context, s subject) error {
			topics, err := s.ListTopics(ctx, steadyTopics()...)
			got := map[string]int{}
			for name, topic := range topics {
				err = cmp.Or(err, topic.Err)
				if topic.Err == nil {
					got[name] = len(topic.Partitions)
				}
			}
			agree(c, got, map[string]int{"replicated": partitions, "single": partitions}, err)
			return err
		}
	case 1:
		c.name, c.run = "ListGroups", func(ctx context.Context, s subject) error {
			groups, err := s.ListGroups(ctx)
			got, want := map[string]string{}, map[string]string{}
			for name := range w.commits {
				want[name] = "Empty"
				if groups[name].Group != "" {
					got[name] = groups[name].State
				}
			}
			agree(c, got, want, err)
			return err
		}
	case 2:
		c.name, c.run = "ListEndOffsets", func(ctx context.Context, s subject) error {
			listed, err := s.ListEndOffsets(ctx, steadyTopics()...)
			got := map[partition]int64{}
			listed.Each(func(o kadm.ListedOffset) {
				err = cmp.Or(err, o.Err)
				if o.Err == nil {
					got[partition{o.Topic, o.Partition}] = o.Offset
				}
			})
			agree(c, got, w.ends, err)
			return err
		}
	case 3:
		c.name, c.run = "FetchOffsets "+group, func(ctx context.Context, s subject) error {
			fetched, err := s.FetchOffsets(ctx, group)
			got := map[partition]int64{}
			fetched.Each(func(o kadm.OffsetResponse) {
				err = cmp.Or(err, o.Err)
				if o.Err == nil {
					got[partition{o.Topic, o.Partition}] = o.At
				}
			})
			agree(c, got, w.commits[group], err)
			return err
		}
	case 4:
		c.name, c.run = fmt.Sprint("DescribeBrokerConfigs ", broker), func(ctx context.Context, s subject) error {
			resources, err := s.DescribeBrokerConfigs(ctx, broker)
			got := map[string]string{}
			for _, r := range resources {
				err = cmp.Or(err, r.Err)
				i := slices.IndexFunc(r.Configs, func(c kadm.Config) bool { return c.Key == "num.io.threads" })
				if i >= 0 {
					got[r.Name] = r.Configs[i].MaybeValue()
				}
			}
			id := strconv.Itoa(int(broker))
			agree(c, got, map[string]string{id: id}, err)
			return err
		}
	case 5:
		w.readLag(c, []string{group}, group)
	case 6:
		w.readDisks(c)
	default:
		w.readLag(c, slices.Sorted(maps.Keys(w.commits)))
	}
}

// readDisks shows whether one broker is taken for another, as its reply does not say who sent it.
func (w *world) readDisks(c *typedCall) {
	c.name, c.run = "DescribeAllLogDirs", func(ctx context.Context, s subject) error {
		var single kadm.TopicsSet
		single.Add("single", slices.Collect(maps.Keys(w.holders))...)
		brokers, err := s.DescribeAllLogDirs(ctx, single)
		got := map[int32]int32{}
		brokers.Each(func(dir kadm.DescribedLogDir) {
			err = cmp.Or(err, dir.Err)
			for number := range dir.Topics["single"] {
				got[number] = dir.Broker
			}
		})
		agree(c, got, w.holders, err)
		return err
	}
}

func (w *world) readLag(c *typedCall, expected []string, named ...string) {
	c.name, c.run = "Lag "+strings.Join(named, ""), func(ctx context.Context, s subject) error {
		got, err := s.lag(ctx, named...)
		for _, group := range expected {
			want := map[partition]int64{}
			for p, at := range w.commits[group] {
				want[p] = w.ends[p] - at
			}
			agree(c, got[group], want, err)
		}
		return err
	}
}

// write makes a write to a topic or group that no other call touches.
func (w *world) write(c *typedCall, kind int, name string) {
	c.target = name
	topicExists := func() bool {
		_, ok := w.lab.Topic(name)
		return ok
	}
	hasCommit := func() bool {
		offsets, err := w.referee.FetchOffsets(w.Context(), name)
		w.must(err)
		return len(offsets) > 0
	}
	switch kind {
	case 0:
		c.name, c.once, c.applied = "CreateTopics "+name, kmsg.CreateTopics, topicExists
		c.run = func(ctx context.Context, s subject) error {
			created, err := s.CreateTopics(ctx, 2, 2, nil, name)
			return cmp.Or(created[name].Err, err)
		}
	case 1:
		w.must(w.lab.CreateTopic(name, 1, 2, nil))
		c.name, c.once, c.applied = "DeleteTopics "+name, kmsg.DeleteTopics, func() bool { return !topicExists() }
		c.run = func(ctx context.Context, s subject) error {
			deleted, err := s.DeleteTopics(ctx, name)
			return cmp.Or(deleted[name].Err, err)
		}
	case 2:
		c.name, c.applied = "CommitOffsets "+name, hasCommit
		c.run = func(ctx context.Context, s subject) error {
			committed, err := s.CommitOffsets(ctx, name, offsetsOf(oneCommit()))
			return cmp.Or(err, committed.Error())
		}
	default:
		w.commit(name, oneCommit())
		c.name, c.once, c.applied = "DeleteGroups "+name, kmsg.DeleteGroups, func() bool { return !hasCommit() }
		c.run = func(ctx context.Context, s subject) error {
			deleted, err := s.DeleteGroups(ctx, name)
			return cmp.Or(deleted[name].Err, err)
		}
	}
}

// judgeWrite holds what a write reported against what it did.
func (w *world) judgeWrite(c *typedCall, s subject) {
	if applied := c.applied(); c.err == nil && !applied {
		c.fault(wrong, "reported as done, and was not")
	} else if c.err != nil && s.refused(c.err) && applied {
		c.fault(wrong, "was done, and reported as refused: %v", c.err)
	}
	executions := 0
	for _, e := range w.lab.Journal() {
		if e.ClientID != subjectID || e.Key != c.once || !e.Answered || e.Misrouted {
			continue
		}
		var named string
		switch req := e.Request.(type) {
		case *kmsg.CreateTopicsRequest:
			named = req.Topics[0].Topic
		case *kmsg.DeleteTopicsRequest:
			if len(req.Topics) > 0 && req.Topics[0].Topic != nil {
				named = *req.Topics[0].Topic
			}
		case *kmsg.DeleteGroupsRequest:
			named = req.Groups[0]
		}
		notOwner := []int16{
			kerr.NotController.Code, kerr.NotCoordinator.Code,
			kerr.CoordinatorNotAvailable.Code, kerr.CoordinatorLoadInProgress.Code,
		}
		if named == c.target && !slices.Contains(notOwner, e.Code) {
			executions++
		}
	}
	if executions > 1 {
		c.fault(repeated, "its owner carried it out %d times", executions)
	}
}
