package admin_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

const rigClientID = "under-test"

// A rig is a lab in fake time, and the client under test.
type rig struct {
	*testing.T
	*admin.Client
	ctx context.Context
	lab *brokerlab.Lab
}

func onRig(t *testing.T, cfg brokerlab.Config, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cfg.InMemory = true
		r := &rig{T: t, ctx: t.Context(), lab: labtest.Start(t, cfg)}
		r.Client = r.client(resolver.Config{ClientID: rigClientID})
		test(r)
	})
}

// client returns another client, which shares no cache with the first.
func (r *rig) client(cfg resolver.Config) *admin.Client {
	cfg.Seeds, cfg.Dial = r.lab.Addrs(), r.lab.Dial
	res, err := resolver.New(cfg)
	r.must(err)
	r.Cleanup(res.Close)
	return admin.New(res)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, d)
	r.Cleanup(cancel)
	return ctx
}

// topic creates a topic with a list of replicas for each partition.
func (r *rig) topic(name string, replicas ...[]int32) {
	r.Helper()
	_, err := r.client(resolver.Config{}).CreateTopicsWith(r.ctx, admin.TopicSpec{Replicas: replicas}, name)
	r.must(err)
}

func (r *rig) producer(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts,
		kgo.SeedBrokers(r.lab.Addrs()...), kgo.Dialer(r.lab.Dial), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableClientMetrics())...)
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) produce(topic string, partition int32, count int) {
	r.Helper()
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: []byte("value")}
	}
	r.must(r.producer().ProduceSync(r.ctx, records...).FirstErr())
}

// sent returns the requests of one kind that the client under test has made.
func (r *rig) sent(key kmsg.Key) []brokerlab.Entry {
	return slices.DeleteFunc(r.lab.Journal(), func(e brokerlab.Entry) bool { return e.Key != key || e.ClientID != rigClientID })
}

// lose drops the next request of one kind, or its reply.
func (r *rig) lose(key kmsg.Key, afterApply bool) {
	r.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{key}, ClientID: rigClientID, Count: 1, Drop: true, AfterApply: afterApply})
}

// failures checks that err names just these items, each with its code.
func (r *rig) failures(err error, want ...string) {
	r.Helper()
	var got []string
	if partial, ok := errors.AsType[*resolver.PartialError](err); ok {
		for _, f := range partial.Errors {
			got = append(got, f.Item.String()+" "+resolver.Code(f.Err))
		}
	}
	if !slices.Equal(got, want) || (err == nil) != (len(want) == 0) {
		r.Fatalf("failures are %q, want %q: %v", got, want, err)
	}
}

func same[T any](r *rig, what string, got, want T) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func partitionSet(topic string, partitions ...int32) (s kadm.TopicsSet) {
	s.Add(topic, partitions...)
	return s
}

func setting(key, value string) []kadm.AlterConfig {
	return []kadm.AlterConfig{{Name: key, Value: &value}}
}
