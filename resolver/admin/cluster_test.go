package admin_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func TestDescribeClusterNamesTheRealController(t *testing.T) {
	for _, kraft := range []bool{false, true} {
		onRig(t, brokerlab.Config{KRaft: kraft}, func(r *rig) {
			r.must(r.lab.MoveController(2))
			r.must(r.lab.StopBroker(3))
			for range 10 {
				cluster, err := r.DescribeCluster(r.ctx)
				r.must(err)
				same(r, "controller", cluster.Controller, 2)
				same(r, "brokers", len(cluster.Brokers), 3)
				same(r, "broker 3 is fenced", cluster.Brokers[2].Fenced, true)
			}
		})
	}
}

func TestARandomBrokerIsNeverCalledTheController(t *testing.T) {
	for code, cfg := range map[string]brokerlab.Config{
		"UNSUPPORTED":                  {KRaft: true, RemovedAPIs: []kmsg.Key{kmsg.DescribeQuorum}},
		"CLUSTER_AUTHORIZATION_FAILED": {KRaft: true},
	} {
		onRig(t, cfg, func(r *rig) {
			r.lab.Inject(brokerlab.Fault{
				Keys: []kmsg.Key{kmsg.DescribeQuorum}, Code: kerr.ClusterAuthorizationFailed.Code,
			})
			cluster, err := r.DescribeCluster(r.ctx)
			r.failures(err, "__cluster_metadata/0 "+code)
			same(r, "controller", cluster.Controller, -1)
			same(r, "brokers", len(cluster.Brokers), 3)
		})
	}
}

func TestHang_SizesComeFromTheBrokersThatAnswer(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1, 2, 3})
		r.produce("t1", 0, 10)
		r.must(r.lab.HangBroker(3))
		dirs, err := r.DescribeAllLogDirs(r.within(2*time.Second), partitionSet("t1"))
		same(r, "brokers", slices.Sorted(maps.Keys(dirs)), []int32{1, 2})
		if f, ok := errors.AsType[*resolver.ItemError](err); !ok || f.Broker != 3 || dirs[2].Size() == 0 {
			r.Fatalf("broker 2 has %d bytes, and the error is %v", dirs[2].Size(), err)
		}
	})
}

func TestUpdateFeatures(t *testing.T) {
	onRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
		level := func() int16 {
			features, err := r.DescribeFeatures(r.ctx)
			r.must(err)
			return features[slices.IndexFunc(features,
				func(f admin.Feature) bool { return f.Name == "group.version" })].Level
		}
		off := kadm.FeatureUpdate{Feature: "group.version", UpgradeType: admin.FeatureSafeDowngrade}
		r.must(errOnly(r.UpdateFeatures(r.ctx, true, off)))
		r.failures(errOnly(r.UpdateFeatures(r.ctx, false, kadm.FeatureUpdate{Feature: "group.version"})),
			"group.version INVALID_UPDATE_VERSION")
		same(r, "level", level(), 1)
		for id := range int32(3) {
			r.must(r.lab.DelayMetadata(id+1, time.Second))
		}
		r.must(errOnly(r.UpdateFeatures(r.ctx, false, off)))
		same(r, "level", level(), 0)
	})
}

func TestElectLeaders(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.topic("t1", []int32{1, 2}, []int32{2, 1}, []int32{3, 1})
		r.must(r.lab.MoveLeader("t1", 0, 2))
		r.must(r.lab.StopBroker(3))
		results, err := r.ElectLeaders(r.ctx, kadm.ElectPreferredReplica, partitionSet("t1", 0, 1, 2))
		r.failures(err, "t1/2 PREFERRED_LEADER_NOT_AVAILABLE")
		r.must(results["t1"][0].Err)
		same(r, "not needed", errors.Is(results["t1"][1].Err, kerr.ElectionNotNeeded), true)

		for _, applied := range []bool{true, false} {
			r.must(r.lab.MoveLeader("t1", 0, 2))
			r.lose(kmsg.ElectLeaders, applied)
			_, err = r.ElectLeaders(r.ctx, kadm.ElectPreferredReplica, partitionSet("t1", 0))
			same(r, "unknown", errors.Is(err, resolver.ErrOutcomeUnknown), !applied)
		}
	})
}

func TestMoveDirs(t *testing.T) {
	onRig(t, brokerlab.Config{Settings: map[string]string{"log.dirs": "/a,/b"}}, func(r *rig) {
		r.topic("t1", []int32{1})
		r.failures(errOnly(r.PlanDirMoves(r.ctx, []admin.DirMove{{Broker: 1, Topic: "t1", To: "/c"}})),
			"t1/0 LOG_DIR_NOT_FOUND")
		for _, dir := range []string{"/a", "/b/"} {
			moves, err := r.PlanDirMoves(r.ctx, []admin.DirMove{{Broker: 1, Topic: "t1", To: dir}})
			r.must(err)
			r.must(r.MoveDirs(r.ctx, moves))
			time.Sleep(time.Second)
			moves, err = r.PlanDirMoves(r.ctx, moves)
			r.must(err)
			same(r, "directory", moves[0].From, dir[:2])
			same(r, "done", moves[0].Done(), true)
		}
		r.failures(r.MoveDirs(r.ctx, []admin.DirMove{{Broker: 2, Topic: "t1", To: "/a"}}), "t1/0 REPLICA_NOT_AVAILABLE")
	})
}

func TestDescribeClusterDoesNotWaitOutAFrozenController(t *testing.T) {
	onRig(t, brokerlab.Config{KRaft: true, Controllers: 1}, func(r *rig) {
		r.must(r.lab.HangBroker(brokerlab.FirstController))
		start := time.Now()
		cluster, err := r.DescribeCluster(r.ctx)
		same(r, "time", time.Since(start), 5*time.Second)
		same(r, "brokers", len(cluster.Brokers), 3)
		same(r, "controller", cluster.Controller, -1)
		if err == nil || !strings.Contains(err.Error(), "the active controller gave no answer") {
			r.Errorf("got %v", err)
		}
	})
}
