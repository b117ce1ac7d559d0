package conformance

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

// The steps share four brokers, and the last two stop one of them each.
func TestBalanceOnFourBrokers(t *testing.T) {
	exporters := newExporters(t)
	c := ownCluster(t, kafka.Config{Nodes: 4, Racks: []string{"a", "b", "c"}, JVMArgs: exporters.jvmArgs})
	if err := c.AwaitCoordinators(patientContext(t)); err != nil {
		t.Fatal(err)
	}
	b := balanceCluster{Cluster: c, adm: newKadm(t, c.Addrs()), minISR: map[string]int{}}
	orders := b.topic(t, 2, []int32{1, 2, 3}, []int32{2, 3, 4}, []int32{3, 1, 2}, []int32{4, 2, 3})
	b.topic(t, 2, []int32{1, 2}, []int32{2, 3}, []int32{3, 4}, []int32{4, 2})
	b.topic(t, 1, []int32{1}, []int32{2}, []int32{3}, []int32{4})
	produceRecords(t, c.Addrs(), orders, 800, 600, 400, 200)
	for i := range 24 {
		b.groups = append(b.groups, fmt.Sprint("group-", i))
		var offsets kadm.Offsets
		offsets.AddOffset(orders, 0, 1, -1)
		eventually(t, "a commit", func() error { return b.adm.CommitAllOffsets(t.Context(), b.groups[i], offsets) })
	}
	b.awaitHealthy(t)

	_ = t.Run("latency", func(t *testing.T) { exporters.check(t, c, orders) }) &&
		t.Run("placement", b.placement) &&
		t.Run("drain", b.drain) &&
		t.Run("check-stop", b.checkStop) &&
		t.Run("unregister", b.unregister)
}

type balanceCluster struct {
	*kafka.Cluster
	adm    *kadm.Client
	minISR map[string]int
	groups []string
}

// topic places the replicas itself, so that every step has something to find.
func (b balanceCluster) topic(t *testing.T, minISR int, assignment ...[]int32) string {
	name := uniqueName("balance")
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
	return name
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

func (b balanceCluster) drain(t *testing.T) {
	run := b.kroute(t, "plan-balance", "--drain", "3", "--sample", "0")
	if run.Exit != 1 || !strings.Contains(run.Stderr, "too few racks") {
		t.Errorf("draining the only broker of a rack: %+v", run)
	}
	t.Run("cordon", b.cordon)
	before := b.awaitHealthy(t)
	var plan krouteRun
	eventually(t, "a plan from whole facts", func() error {
		if plan = b.kroute(t, "plan-balance", "--drain", "4", "--sample", "200ms"); plan.Exit != 0 {
			return errors.New(plan.Stderr)
		}
		return nil
	})
	t.Log("\n" + plan.Stderr)
	file := planFile(t, plan.Stdout)
	if run := b.kroute(t, "reassign-partitions", "--reassignment-json-file", file, "--yes", "--wait"); run.Exit != 0 {
		t.Fatalf("%+v", run)
	}
	racks := func(replicas []int32) int {
		seen := map[int32]bool{}
		for _, id := range replicas {
			seen[(id-1)%3] = true
		}
		return len(seen)
	}
	eventually(t, "broker 4 to be empty", func() error {
		after, err := b.partitions(t)
		for name, was := range before {
			now := after[name].Replicas
			if slices.Contains(now, 4) || len(now) != len(was.Replicas) || racks(now) < racks(was.Replicas) {
				return fmt.Errorf("%s went from %v to %v", name, was.Replicas, now)
			}
		}
		return err
	})
	eventually(t, "describe-balance to show that", func() error {
		run := b.kroute(t, "describe-balance", "--sample", "0", "-o", "json")
		loads := decodeReport[struct{ Broker, Replicas, Bytes, Groups int }](t, run).Results
		if run.Exit != 0 || len(loads) != 4 || loads[3].Replicas != 0 || loads[0].Bytes == 0 ||
			loads[0].Groups+loads[1].Groups+loads[2].Groups != len(b.groups) {
			return fmt.Errorf("%+v", run)
		}
		return nil
	})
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
	b.awaitHealthy(t)
	if p := b.predict(t, "4"); !*p.Safe {
		t.Errorf("the drained broker is not safe to stop: %+v", p)
	}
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
