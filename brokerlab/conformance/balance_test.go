package conformance

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

// The steps share four brokers, of which 1 and 4 are in one rack. The runbooks of the docs change the cluster
// while a producer and a consumer group are at work, and Apache's tools confirm what they did.
func TestBalanceOnFourBrokers(t *testing.T) {
	exporters := newExporters(t)
	c := ownCluster(t, kafka.Config{Nodes: 4, Racks: []string{"a", "b", "c"}, JVMArgs: exporters.jvmArgs})
	if err := c.AwaitCoordinators(patientContext(t)); err != nil {
		t.Fatal(err)
	}
	b := balanceCluster{Cluster: c, adm: newKadm(t, c.Addrs()), minISR: map[string]int{}}
	b.topic(t, "clicks", 2, []int32{1, 2, 3}, []int32{2, 3, 4}, []int32{3, 1, 2}, []int32{4, 2, 3})
	b.topic(t, "orders", 1, []int32{1}, []int32{2}, []int32{4})
	b.topic(t, "payments", 1, []int32{1, 4})
	produceRecords(t, c.Addrs(), "clicks", 800, 600, 400, 200)
	for i := range 24 {
		b.groups = append(b.groups, fmt.Sprint("group-", i))
		var offsets kadm.Offsets
		offsets.AddOffset("clicks", 0, 1, -1)
		eventually(t, "a commit", func() error { return b.adm.CommitAllOffsets(t.Context(), b.groups[i], offsets) })
	}
	b.awaitHealthy(t)

	t.Run("latency", func(t *testing.T) { exporters.check(t, c, "clicks") })
	load := startLiveLoad(t, c, "clicks", "orders", "payments")
	b.groups = append(b.groups, liveGroup)
	step := func(name string, run func(*testing.T)) bool {
		return t.Run(name, func(t *testing.T) {
			run(t)
			load.awaitProgress(t)
		})
	}
	_ = step("placement", b.placement) &&
		step("restart", b.restart) &&
		step("decommission", b.decommission) &&
		t.Run("no write failed", load.stop) &&
		t.Run("check-stop", b.checkStop)
}

type balanceCluster struct {
	*kafka.Cluster
	adm    *kadm.Client
	minISR map[string]int
	groups []string
}

// topic places the replicas itself, so that every step has something to find.
func (b balanceCluster) topic(t *testing.T, name string, minISR int, assignment ...[]int32) {
	topic := kmsg.CreateTopicsRequestTopic{
		Topic: name, NumPartitions: -1, ReplicationFactor: -1,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: new(fmt.Sprint(minISR))}},
	}
	for p, replicas := range assignment {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{
			Partition: int32(p), Replicas: replicas,
		})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = append(req.Topics, topic)
	resp, err := req.RequestWith(patientContext(t), newKgo(t, b.Addrs()))
	if err != nil || resp.Topics[0].ErrorCode != 0 {
		t.Fatalf("creating %s: %+v, %v", name, resp, err)
	}
	if err := b.Settle(patientContext(t), name); err != nil {
		t.Fatal(err)
	}
	b.minISR[name] = minISR
}

func (b balanceCluster) kroute(t *testing.T, args ...string) krouteRun {
	return runKroute(t, append(args, "-b", b.Bootstrap(), "--timeout", "60s")...)
}

// partitions asks franz-go, and keys the answer by "topic/partition".
func (b balanceCluster) partitions(t *testing.T) (map[string]kadm.PartitionDetail, error) {
	m, err := b.adm.Metadata(t.Context())
	all := map[string]kadm.PartitionDetail{}
	m.Topics.EachPartition(func(p kadm.PartitionDetail) { all[fmt.Sprint(p.Topic, "/", p.Partition)] = p })
	return all, err
}

func (b balanceCluster) awaitHealthy(t *testing.T) (all map[string]kadm.PartitionDetail) {
	eventually(t, "every replica to be in sync", func() (err error) {
		if err := b.Settle(patientContext(t)); err != nil {
			return err
		}
		all, err = b.partitions(t)
		for name, p := range all {
			if len(p.ISR) < len(p.Replicas) {
				return fmt.Errorf("%s has %v in sync, of %v", name, p.ISR, p.Replicas)
			}
		}
		return err
	})
	return all
}

type stopPrediction struct {
	Safe         *bool
	Findings     []struct{ Cause string }
	Offline      []stoppedPartition
	UnderMinISR  []stoppedPartition `json:"under_min_isr"`
	Coordinators []stoppedPartition
}

type stoppedPartition struct {
	Topic     string
	Partition int32
	NewLeader int32 `json:"new_leader"`
	Groups    []string
}

func (b balanceCluster) predict(t *testing.T, brokers ...string) (prediction stopPrediction) {
	eventually(t, "a whole prediction", func() error {
		run := b.kroute(t, append([]string{"check-stop", "-o", "json"}, brokers...)...)
		report := decodeReport[stopPrediction](t, run)
		if !report.Complete {
			return errors.New(run.Stderr)
		}
		if prediction = report.Results[0]; *prediction.Safe != (run.Exit == 0) {
			t.Fatalf("%+v", run)
		}
		return nil
	})
	return prediction
}

func (b balanceCluster) checkStop(t *testing.T) {
	b.topic(t, "pairs", 2, []int32{1, 2}, []int32{2, 3}, []int32{3, 1})
	b.topic(t, "singles", 1, []int32{1}, []int32{2}, []int32{3})
	b.awaitHealthy(t)
	losesQuorum := slices.Contains(b.predict(t, "1", "2").Findings, struct{ Cause string }{"would-lose-quorum"})
	if losesQuorum == b.ZooKeeper() {
		t.Errorf("stopping two voters of three loses the quorum: %t", losesQuorum)
	}

	p := b.predict(t, "3")
	predicted := map[string]string{}
	effects := map[string][]stoppedPartition{"offline": p.Offline, "under min ISR": p.UnderMinISR}
	for effect, partitions := range effects {
		for _, e := range partitions {
			predicted[fmt.Sprint(e.Topic, "/", e.Partition)] = effect
		}
	}
	for _, e := range p.Coordinators {
		for _, group := range e.Groups {
			predicted[group] = fmt.Sprint("moves to ", e.NewLeader)
		}
	}
	if len(p.Offline) == 0 || len(p.UnderMinISR) == 0 || len(predicted) == len(p.Offline)+len(p.UnderMinISR) {
		t.Fatalf("the prediction does not cover each kind of effect: %v", predicted)
	}
	coordinators := b.coordinators(t)
	if err := b.Stop(patientContext(t), 3); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the prediction to come true", func() error {
		all, err := b.partitions(t)
		seen := map[string]string{}
		for name, p := range all {
			if p.Leader < 0 {
				seen[name] = "offline"
			} else if len(p.ISR) < b.minISR[p.Topic] {
				seen[name] = "under min ISR"
			}
		}
		for group, id := range b.coordinators(t) {
			if id != coordinators[group] {
				seen[group] = fmt.Sprint("moves to ", id)
			}
		}
		if !maps.Equal(predicted, seen) {
			return errors.Join(err, errors.New(cmp.Diff(predicted, seen)))
		}
		return err
	})
	t.Logf("predicted and seen: %v", predicted)
	wantRefusalSeen(t, b.Addrs(), "pairs", 1)

	b.until(t, 3, "broker 3", "describe-log-dirs")
	if !b.ZooKeeper() {
		b.until(t, 1, "broker 3 still holds", "unregister-broker", "3", "--yes")
	}
}

// coordinators asks a new client, which has nothing cached, through a broker that stays up.
func (b balanceCluster) coordinators(t *testing.T) map[string]int32 {
	client := newKgo(t, []string{b.Addr(1)})
	defer client.Close()
	ids := map[string]int32{}
	eventually(t, "the coordinators", func() error {
		found := kadm.NewClient(client).FindGroupCoordinators(t.Context(), b.groups...)
		for group, c := range found {
			ids[group] = c.NodeID
		}
		return found.Error()
	})
	return ids
}
