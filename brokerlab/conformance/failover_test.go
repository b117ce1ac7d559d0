package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/routing"
)

// A restingCluster holds groups and records that nothing changes, so that the
// right answer to every read is known whatever happens to the nodes.
type restingCluster struct {
	*kafka.Cluster
	admin  *admin.Client
	topic  string
	groups []string // groups[i] has committed i in every partition.
}

// Every partition of a restingCluster's topic ends at restingEnd.
const restingPartitions, restingEnd = 3, 50

// TestFailover has its steps share one cluster, as starting one is slow.
func TestFailover(t *testing.T) {
	// A killed node keeps its roles until its session expires, and the short
	// deadline below must pass well before that.
	c := restingCluster{Cluster: ownCluster(t, kafka.Config{Properties: map[string]string{
		"broker.session.timeout.ms": "12000", "zookeeper.session.timeout.ms": "12000",
	}})}
	if err := c.AwaitCoordinators(patientContext(t)); err != nil {
		t.Fatal(err)
	}
	c.admin = admin.New(newResolver(t, resolver.Config{Seeds: c.Addrs()}))
	c.topic = newTopic(t, c.Cluster, restingPartitions, 3)
	produceRecords(t, c.Addrs(), c.topic, restingEnd, restingEnd, restingEnd)
	for i := range 9 {
		c.groups = append(c.groups, idCoordinatedBy(t, c.Cluster, routing.Group, int32(i%3+1)))
		commitPositions(t, c.Cluster, c.groups[i], c.topic, int64(i), int64(i), int64(i))
	}
	if t.Run("KilledCoordinator", c.killCoordinator) {
		t.Run("RollingRestart", c.rollUnderLoad)
	}
}

// killCoordinator leaves node 1 down.
func (c restingCluster) killCoordinator(t *testing.T) {
	const victim = 1
	orphan, healthy := c.groups[0], c.groups[1]
	describe := func(timeout string) krouteRun {
		return runKroute(t, "describe-groups", orphan, healthy, "-b", c.Bootstrap(), "-o", "json", "--timeout", timeout)
	}
	if run := describe("60s"); run.Exit != 0 {
		t.Fatalf("before the kill: %+v", run)
	}
	lags, err := c.admin.Lag(patientContext(t), orphan)
	if err := errors.Join(err, c.checkLag(lags, []string{orphan}, nil)); err != nil || lags[0].Coordinator != victim {
		t.Fatalf("before the kill: %+v, %v", lags, err)
	}

	c.Kill(victim)
	var warm errgroup.Group
	ctx := patientContext(t)
	warm.Go(func() (err error) {
		lags, err = c.admin.Lag(ctx, orphan)
		return err
	})

	run := describe("3s")
	report := decodeReport[printedGroup](t, run)
	named := false
	for _, e := range report.Errors {
		named = named || e.Item == orphan && e.Broker != nil && *e.Broker == victim
	}
	if run.Exit != 3 || report.Complete || !named {
		t.Errorf("with a short deadline, want exit 3 and an error naming %s and broker %d: %+v", orphan, victim, run)
	}
	// The dead node may lead one partition of the healthy group.
	known := 0
	for _, g := range report.Results {
		for _, p := range g.Partitions {
			if g.Group == healthy && p.Lag != nil && *p.Lag == restingEnd-1 {
				known++
			} else if p.Lag != nil {
				t.Errorf("with a short deadline, %s has a lag of %d in partition %d", g.Group, *p.Lag, p.Partition)
			}
		}
	}
	if known < restingPartitions-1 {
		t.Errorf("with a short deadline, the healthy part is missing: %s", run.Stdout)
	}

	if err := warm.Wait(); err != nil {
		t.Fatalf("the warm client's one call did not outlast the failover: %v", err)
	}
	if err := c.checkLag(lags, []string{orphan}, nil); err != nil || lags[0].Coordinator == victim {
		t.Errorf("after the failover: %+v, %v", lags, err)
	}
	if run := describe("60s"); run.Exit != 0 {
		t.Errorf("after the failover: %+v", run)
	}
}

// rollUnderLoad restarts every node while calls run without pause. A call may
// fail, but what it returns must be right, and whole unless it says otherwise.
func (c restingCluster) rollUnderLoad(t *testing.T) {
	var committed, created []string // Acknowledged writes.
	calls := c.reads()
	calls["CommitOffsets"] = func(ctx context.Context) (failed, wrong error) {
		var offsets kadm.Offsets
		offsets.AddOffset(c.topic, 0, 1, -1)
		group := uniqueName("written")
		if _, failed = c.admin.CommitOffsets(ctx, group, offsets); failed == nil {
			committed = append(committed, group)
		}
		return failed, nil
	}
	calls["CreateTopics"] = func(ctx context.Context) (failed, wrong error) {
		defer time.Sleep(time.Second) // Each topic slows the next restart.
		topic := uniqueName("written")
		if _, failed = c.admin.CreateTopics(ctx, 1, 2, nil, topic); failed == nil {
			created = append(created, topic)
		} else if errors.Is(failed, kerr.TopicAlreadyExists) {
			wrong = fmt.Errorf("it conflicts with itself: %w", failed)
		}
		return failed, wrong
	}

	var stop atomic.Bool
	var callers errgroup.Group
	for name, call := range calls {
		callers.Go(func() error {
			whole, flagged := 0, 0
			for ; !stop.Load(); time.Sleep(100 * time.Millisecond) {
				ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
				failed, wrong := call(ctx)
				cancel()
				if wrong != nil {
					return fmt.Errorf("%s gave a wrong answer: %w (its error: %w)", name, wrong, failed)
				} else if failed != nil {
					flagged++
					t.Logf("%s: %v", name, failed)
				} else {
					whole++
				}
			}
			t.Logf("%s: %d whole answers, %d with an error", name, whole, flagged)
			if whole <= flagged {
				return fmt.Errorf("%s failed %d times and succeeded %d", name, flagged, whole)
			}
			return nil
		})
	}
	var rollErr error
	for _, id := range c.IDs() {
		ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
		defer cancel()
		if rollErr = c.Restart(ctx, id); rollErr == nil {
			rollErr = c.Settle(ctx, c.topic, "__consumer_offsets")
		}
		if rollErr != nil {
			break
		}
	}
	stop.Store(true)
	if err := errors.Join(rollErr, callers.Wait()); err != nil {
		t.Fatal(err)
	}

	for name, read := range c.reads() {
		eventually(t, "a whole answer from "+name, func() error { return errors.Join(read(patientContext(t))) })
	}
	eventually(t, "the acknowledged writes", func() error {
		lags, err := c.admin.Lag(t.Context(), committed...)
		for _, g := range lags {
			// The other partitions have rows too, as they hold records and no commit.
			if len(g.Partitions) != restingPartitions || g.Partitions[0].Committed != 1 {
				err = errors.Join(err, fmt.Errorf("the commit of %s is lost", g.Group))
			}
		}
		req := &kmsg.MetadataRequest{}
		for _, topic := range created {
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
		}
		return errors.Join(err, firstKafkaError(askNode[kmsg.Response](t, c.Cluster, 1, req)))
	})
}

// A checkedCall returns the call's own error, and what was wrong with its answer.
type checkedCall func(context.Context) (failed, wrong error)

func (c restingCluster) reads() map[string]checkedCall {
	return map[string]checkedCall{
		"Lag of all groups": func(ctx context.Context) (error, error) {
			lags, err := c.admin.Lag(ctx)
			lags = slices.DeleteFunc(lags, func(g admin.GroupLag) bool {
				return strings.HasPrefix(g.Group, "written-")
			})
			return err, c.checkLag(lags, c.groups, err)
		},
		"Lag of named groups": func(ctx context.Context) (error, error) {
			lags, err := c.admin.Lag(ctx, c.groups...)
			if errors.Is(err, kerr.GroupIDNotFound) {
				return err, errors.New("a group that exists was not found")
			}
			return err, c.checkLag(lags, c.groups, err)
		},
		"ListGroups": func(ctx context.Context) (error, error) {
			listed, err := c.admin.ListGroups(ctx)
			for _, group := range c.groups {
				if _, ok := listed[group]; !ok && err == nil {
					return nil, fmt.Errorf("%s is missing from %v", group, slices.Sorted(maps.Keys(listed)))
				}
			}
			return err, nil
		},
		"ListEndOffsets": func(ctx context.Context) (error, error) {
			ends, err := c.admin.ListEndOffsets(ctx, c.topic)
			for p := range int32(restingPartitions) {
				end, ok := ends.Lookup(c.topic, p)
				if answered := ok && end.Err == nil; answered && end.Offset != restingEnd || !answered && err == nil {
					return err, fmt.Errorf("partition %d: %+v", p, end)
				}
			}
			return err, nil
		},
		"ListTopics": func(ctx context.Context) (error, error) {
			topics, err := c.admin.ListTopics(ctx)
			if err == nil && len(topics[c.topic].Partitions) != restingPartitions {
				return nil, fmt.Errorf("%s is %+v", c.topic, topics[c.topic])
			}
			return err, nil
		},
	}
}

// checkLag reports a figure that is wrong, or missing although the call returned no error.
func (c restingCluster) checkLag(lags []admin.GroupLag, asked []string, callErr error) error {
	known := 0
	for _, g := range lags {
		commit := int64(slices.Index(c.groups, g.Group))
		if !slices.Contains(asked, g.Group) ||
			g.Err == nil && (g.State != "Empty" || len(g.Partitions) != restingPartitions) {
			return fmt.Errorf("unexpected group %+v", g)
		}
		for _, p := range g.Partitions {
			if p.Committed != commit || p.Err == nil && (p.End != restingEnd || p.Lag != restingEnd-commit) {
				return fmt.Errorf("%s/%d: committed %d, end %d, lag %d",
					g.Group, p.Partition, p.Committed, p.End, p.Lag)
			}
			if p.Err == nil {
				known++
			}
		}
	}
	if want := len(asked) * restingPartitions; callErr == nil && known != want {
		return fmt.Errorf("%d of %d lags, and no error", known, want)
	}
	return nil
}
