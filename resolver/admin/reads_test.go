package admin_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

func resourceNames(resources kadm.ResourceConfigs) (names []string) {
	for _, r := range resources {
		names = append(names, r.Name)
	}
	return names
}

func TestAllClear_AReadWithNoNamesCoversEverything(t *testing.T) {
	onRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
		r.topic("t1", []int32{1})
		for _, group := range []string{"g1", "g2"} {
			r.must(errOnly(r.CommitOffsets(r.ctx, group, kadm.Offsets{"t1": {0: {At: 3}}})))
		}
		resources, err := r.DescribeTopicConfigs(r.ctx)
		r.must(err)
		same(r, "topics with configs", resourceNames(resources), []string{"__consumer_offsets", "t1"})
		resources, err = r.DescribeConfigs(r.ctx, kadm.ConfigResourceBroker)
		r.must(err)
		same(r, "brokers with configs", resourceNames(resources), []string{"1", "2", "3"})
		minimums, err := r.MinISR(r.ctx)
		r.must(err)
		same(r, "minimums", minimums, map[string]int{"__consumer_offsets": 1, "t1": 1})
		fetched, err := r.FetchManyOffsets(r.ctx)
		r.must(err)
		same(r, "commits", []int64{fetched["g1"].Fetched["t1"][0].At, fetched["g2"].Fetched["t1"][0].At}, []int64{3, 3})
		dirs, err := r.DescribeLogDirs(r.ctx, nil)
		r.must(err)
		same(r, "brokers with log dirs", len(dirs), 3)
	})
}

func TestAllClear_EveryBrokerIncludesOneThatIsDown(t *testing.T) {
	onRig(t, brokerlab.Config{Brokers: 4}, func(r *rig) {
		r.topic("t1", []int32{1, 3})
		r.topic("t2", []int32{1, 2})
		// Broker 4 holds nothing, and so may be gone for good.
		r.must(errors.Join(r.lab.StopBroker(3), r.lab.StopBroker(4)))
		wantOnlyBroker3 := func(answers int, err error) {
			r.Helper()
			failed := resolver.Failures(err)
			if answers != 2 || len(failed) != 1 || failed[0].Broker != 3 || !errors.Is(err, resolver.ErrUnreachable) {
				r.Errorf("got %d answers and %v", answers, err)
			}
		}
		for _, s := range []kadm.TopicsSet{nil, partitionSet("t1"), partitionSet("t1", 0)} {
			dirs, err := r.DescribeAllLogDirs(r.ctx, s)
			wantOnlyBroker3(len(dirs), err)
		}
		apis, err := r.ApiVersions(r.ctx)
		wantOnlyBroker3(len(apis), err)
		r.failures(errOnly(r.DescribeConfigs(r.ctx, kadm.ConfigResourceBroker)), "broker 3 UNREACHABLE")
		r.must(errOnly(r.DescribeAllLogDirs(r.ctx, partitionSet("t2"))))
	})
}

func TestTopicsAreListedByID(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1})
		r.topic("t2", []int32{1})
		topics, err := r.ListTopicsByID(r.ctx, r.topicID("t2"), kadm.TopicID{1})
		r.failures(err, "AQAAAAAAAAAAAAAAAAAAAA UNKNOWN_TOPIC_ID")
		same(r, "topics", topics.Names(), []string{"t2"})
	})
}

func TestOtherHash_AServerIsNotTakenForZooKeeper(t *testing.T) {
	noSignOfEither := brokerlab.Config{
		RemovedAPIs: []kmsg.Key{kmsg.DescribeQuorum}, MaxVersions: map[kmsg.Key]int16{kmsg.ApiVersions: 2},
	}
	onRig(t, noSignOfEither, func(r *rig) {
		cluster, err := r.DescribeCluster(r.ctx)
		r.must(err)
		same(r, "KRaft and ZooKeeper", []bool{cluster.KRaft, cluster.ZooKeeper}, []bool{false, false})
	})
}

func TestUnregisterBrokerWaitsForTheOthers(t *testing.T) {
	onRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
		r.must(r.lab.StopBroker(3))
		r.must(r.lab.DelayMetadata(2, time.Second))
		start := time.Now()
		r.must(r.UnregisterBroker(r.ctx, 3))
		same(r, "waited for broker 2", time.Since(start) >= time.Second, true)
		cluster, err := r.DescribeCluster(r.ctx)
		r.must(err)
		same(r, "brokers", len(cluster.Brokers), 2)
	})
}
