package resolver_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
)

// rig is a lab in a synctest bubble, and a resolver on it.
type rig struct {
	*testing.T
	lab *brokerlab.Lab
	r   *resolver.Resolver

	mu       sync.Mutex
	attempts []resolver.Attempt
}

func onLab(t *testing.T, cfg brokerlab.Config, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cfg.InMemory = true
		g := &rig{T: t, lab: labtest.Start(t, cfg)}
		g.connect(resolver.Config{})
		test(g)
	})
}

// connect replaces the resolver with a cold one. Its default seed is broker 1.
func (g *rig) connect(cfg resolver.Config) {
	g.Helper()
	if cfg.Seeds == nil && cfg.Controllers == nil {
		cfg.Seeds = g.lab.Addrs()[:1]
	}
	if cfg.Dial == nil {
		cfg.Dial = g.lab.Dial
	}
	cfg.OnAttempt = func(a resolver.Attempt) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.attempts = append(g.attempts, a)
	}
	var err error
	g.r, err = resolver.New(cfg)
	g.must(err)
	g.Cleanup(g.r.Close)
}

func (g *rig) must(errs ...error) {
	g.Helper()
	if err := errors.Join(errs...); err != nil {
		g.Fatal(err)
	}
}

// forget clears the journal and the attempts.
func (g *rig) forget() {
	synctest.Wait()
	g.lab.ResetJournal()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.attempts = nil
}

func (g *rig) seen() []resolver.Attempt {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.attempts)
}

func (g *rig) do(req kmsg.Request, opts ...resolver.Option) resolver.Result {
	g.Helper()
	result, err := g.r.Do(g.Context(), req, opts...)
	g.must(err)
	return result
}

func (g *rig) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(g.Context(), d)
	g.Cleanup(cancel)
	return ctx
}

func (g *rig) fails(ctx context.Context, target error, req kmsg.Request, opts ...resolver.Option) {
	g.Helper()
	_ = g.failure(ctx, target, req, opts...)
}

// failure runs a request that must fail with target, and returns the error.
func (g *rig) failure(ctx context.Context, target error, req kmsg.Request, opts ...resolver.Option) error {
	g.Helper()
	_, err := g.r.Do(ctx, req, opts...)
	if !errors.Is(err, target) {
		g.Fatalf("%s: got %v, want %v", kmsg.NameForKey(req.Key()), err, target)
	}
	return err
}

// asked lists the brokers that got an API's requests, in order of arrival.
func (g *rig) asked(key kmsg.Key) (brokers []int32) {
	for _, e := range g.lab.Journal() {
		if e.Key == key {
			brokers = append(brokers, e.Broker)
		}
	}
	return brokers
}

func (g *rig) wantAsked(key kmsg.Key, want ...int32) {
	g.Helper()
	if got := g.asked(key); !slices.Equal(got, want) {
		g.Errorf("%s went to brokers %v, want %v", key.Name(), got, want)
	}
}

func (g *rig) wantNoMisroutes() {
	g.Helper()
	if wrong := g.lab.Misroutes(); len(wrong) > 0 {
		g.Errorf("misroutes: %+v", wrong)
	}
}

// took is the time that fn takes on the bubble's clock, which stands still
// unless something sleeps.
func took(fn func()) time.Duration {
	start := time.Now()
	fn()
	return time.Since(start)
}

// spread creates a topic whose partition i is led by broker i+1.
func (g *rig) spread(topic string, replicas int16) {
	g.Helper()
	g.must(g.lab.CreateTopic(topic, 3, replicas, nil))
	for p := range int32(3) {
		if state, _ := g.lab.Topic(topic); state.Partitions[p].Leader != p+1 {
			g.must(g.lab.MoveLeader(topic, p, p+1))
		}
	}
}

// group creates a group on a broker, with offset 7 committed on t/0.
func (g *rig) group(name string, coordinator int32) {
	g.Helper()
	g.must(g.lab.MoveCoordinator(name, coordinator))
	g.do(commit(name, 7), resolver.ToBroker(coordinator))
}

func metadata(topics ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation, req.Topics = false, []kmsg.MetadataRequestTopic{}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return req
}

func endOffsets(topic string, partitions ...int32) *kmsg.ListOffsetsRequest {
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic}}
	for _, partition := range partitions {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = partition, -1
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	return req
}

func answeredPartitions(resp kmsg.Response) (partitions []int32) {
	for _, t := range resp.(*kmsg.ListOffsetsResponse).Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 {
				partitions = append(partitions, p.Partition)
			}
		}
	}
	slices.Sort(partitions)
	return partitions
}

func commit(group string, offset int64) *kmsg.OffsetCommitRequest {
	req, p := kmsg.NewPtrOffsetCommitRequest(), kmsg.NewOffsetCommitRequestTopicPartition()
	req.Group, p.Offset = group, offset
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{p}}}
	return req
}

func fetchOffsets(groups ...string) *kmsg.OffsetFetchRequest {
	req := kmsg.NewPtrOffsetFetchRequest()
	for _, name := range groups {
		group := kmsg.NewOffsetFetchRequestGroup()
		group.Group = name
		req.Groups = append(req.Groups, group)
	}
	return req
}

// wantOffsets checks that each group is answered with the commit that rig.group made.
func (g *rig) wantOffsets(groups ...string) {
	g.Helper()
	var got []string
	for _, group := range g.do(fetchOffsets(groups...)).Response.(*kmsg.OffsetFetchResponse).Groups {
		if len(group.Topics) == 1 && group.Topics[0].Topic == "t" && group.Topics[0].Partitions[0].Offset == 7 {
			got = append(got, group.Group)
		}
	}
	if slices.Sort(got); !slices.Equal(got, groups) {
		g.Errorf("offsets came for %v, want %v", got, groups)
	}
}

func createTopics(names ...string) *kmsg.CreateTopicsRequest {
	req := kmsg.NewPtrCreateTopicsRequest()
	for _, name := range names {
		topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: 1}
		req.Topics = append(req.Topics, topic)
	}
	return req
}

func listedGroups(resp kmsg.Response) (names []string) {
	for _, group := range resp.(*kmsg.ListGroupsResponse).Groups {
		names = append(names, group.Group)
	}
	slices.Sort(names)
	return names
}
