//go:build unix

package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// The steps share four brokers, of which the fourth is no voter. The last two steps damage it for good.
func TestHealthNamesEachFailure(t *testing.T) {
	// A node that is frozen for a few seconds must stay listed, and stay the active controller.
	c := sickCluster{ownCluster(t, kafka.Config{Nodes: 4, Properties: map[string]string{
		"broker.session.timeout.ms":                     "10000",
		"zookeeper.session.timeout.ms":                  "10000",
		"controller.quorum.fetch.timeout.ms":            "30000",
		"replica.high.watermark.checkpoint.interval.ms": "500",
	}})}
	if err := c.AwaitCoordinators(patientContext(t)); err != nil {
		t.Fatal(err)
	}
	topic := newTopic(t, c.Cluster, 12, 3)
	produceRecords(t, c.Addrs(), topic, 5, 5, 5)
	commitPositions(t, c.Cluster, "billing", topic, 1, 2, 3)

	_ = t.Run("under load", func(t *testing.T) { c.underLoad(t, topic) }) &&
		t.Run("throttle", func(t *testing.T) { c.throttleLeft(t, topic) }) &&
		t.Run("frozen broker", func(t *testing.T) { c.frozen(t, 4, "broker-silent broker 4") }) &&
		t.Run("frozen controller", c.frozenController) &&
		t.Run("failed log directory", c.failedDirectory) &&
		t.Run("killed broker", c.killed)
}

type sickCluster struct{ *kafka.Cluster }

// check runs health once, and compares its findings, each as "cause subject".
func (c sickCluster) check(t *testing.T, want ...string) error {
	start := time.Now()
	run := runKroute(t, "health", "-b", c.Bootstrap(), "-o", "json")
	var got []string
	for _, f := range decodeReport[struct{ Cause, Subject string }](t, run).Results {
		// The logs are on this machine's disk, which may well be that full.
		if f.Cause != "disk-filling" {
			got = append(got, f.Cause+" "+f.Subject)
		}
	}
	if !slices.Equal(got, want) || (want == nil && strings.Contains(run.Stdout, `"complete":false`)) {
		return fmt.Errorf("got %q, want %q: %+v", got, want, run)
	}
	if want != nil {
		t.Logf("after %v: %s", time.Since(start).Round(10*time.Millisecond), run.Stdout)
	}
	return nil
}

func (c sickCluster) await(t *testing.T, want ...string) {
	t.Helper()
	eventually(t, fmt.Sprintf("the findings %q", want), func() error { return c.check(t, want...) })
}

// underLoad keeps transactions open and ending while health looks.
func (c sickCluster) underLoad(t *testing.T, topic string) {
	c.await(t)
	ctx, stop := context.WithCancel(patientContext(t))
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	producer := newKgo(t, c.Addrs(), kgo.TransactionalID(uniqueName("load")), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	transact := func() error {
		records := make([]*kgo.Record, 200)
		for i := range records {
			records[i] = kgo.SliceRecord(make([]byte, 100))
		}
		return errors.Join(
			producer.BeginTransaction(),
			producer.ProduceSync(t.Context(), records...).FirstErr(),
			producer.EndTransaction(t.Context(), kgo.TryCommit),
		)
	}
	if err := transact(); err != nil {
		t.Fatal(err)
	}
	load.Go(func() {
		for ctx.Err() == nil {
			if err := transact(); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 10 {
		if err := c.check(t); err != nil {
			t.Error(err)
		}
	}
}

func (c sickCluster) throttleLeft(t *testing.T, topic string) {
	adm := newKadm(t, c.Addrs())
	rate := []kadm.AlterConfig{{Name: "leader.replication.throttled.rate", Value: new("50000000")}}
	replicas := []kadm.AlterConfig{{Name: "leader.replication.throttled.replicas", Value: new("0:1")}}
	_, rateErr := adm.AlterBrokerConfigs(patientContext(t), rate, 1)
	_, replicasErr := adm.AlterTopicConfigs(patientContext(t), replicas, topic)
	if err := errors.Join(rateErr, replicasErr); err != nil {
		t.Fatal(err)
	}
	c.await(t, "throttle-left cluster")
	rate[0].Op = kadm.DeleteConfig
	if _, err := adm.AlterBrokerConfigs(patientContext(t), rate, 1); err != nil {
		t.Fatal(err)
	}
	c.await(t)
}

func (c sickCluster) frozen(t *testing.T, id int32, want ...string) {
	if err := c.Freeze(id); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(c.check(t, want...), c.Thaw(id)); err != nil {
		t.Fatal(err)
	}
	c.await(t)
}

func (c sickCluster) frozenController(t *testing.T) {
	if c.ZooKeeper() {
		t.Skip("there is no quorum")
	}
	quorum, err := admin.New(newResolver(t, resolver.Config{Seeds: c.Addrs()})).DescribeQuorum(patientContext(t))
	if err != nil {
		t.Fatal(err)
	}
	c.frozen(t, quorum.Leader, "quorum-at-risk cluster", fmt.Sprint("broker-silent broker ", quorum.Leader))
}

// failedDirectory takes the second directory away, since the first holds the metadata log. The broker
// notices when it next writes a checkpoint there.
func (c sickCluster) failedDirectory(t *testing.T) {
	dir := c.LogDirs(4)[1]
	if err := breakDirectory(dir); err != nil {
		t.Fatal(err)
	}
	c.await(t, "disk-failed broker 4")
	run := runKroute(t, "check-stop", "1", "-b", c.Bootstrap())
	if !strings.Contains(run.Stdout, "broker 4: disk-failed") {
		t.Errorf("check-stop does not mention the disk: %+v", run)
	}
}

func (c sickCluster) killed(t *testing.T) {
	only := uniqueName("only")
	if run := runKroute(t, "create-topics", only, "--replica-assignment", "4", "-b", c.Bootstrap()); run.Exit != 0 {
		t.Fatalf("%+v", run)
	}
	c.Kill(4)
	if err := c.check(t, "broker-silent broker 4"); err != nil {
		t.Error(err)
	}
	c.await(t, "broker-down broker 4")

	// The offline partition gets a first replica that is alive and has never had its records.
	move := kadm.AlterPartitionAssignmentsReq{only: {0: {1, 4}}}
	if _, err := newKadm(t, c.Addrs()[:3]).AlterPartitionAssignments(patientContext(t), move); err != nil {
		t.Fatal(err)
	}
	for _, read := range []struct {
		line, says string
		exit       int // -1 for any
	}{
		{"describe-topics -o json " + only, `"replicas":[1,4]`, 0},
		{"list-offsets " + only, only + "/0: broker 4: ", 1},
		{"describe-log-dirs", "kroute: broker 4: ", 3},
		{"describe-configs --key num.io.threads", "kroute: broker 4: ", 3},
		{"check-stop 1", "broker 4: broker-down", -1},
	} {
		eventually(t, read.line, func() error {
			run := runKroute(t, append(strings.Fields(read.line), "-b", c.Bootstrap())...)
			if !strings.Contains(run.Stdout+run.Stderr, read.says) || read.exit >= 0 && run.Exit != read.exit {
				return fmt.Errorf("got %+v", run)
			}
			return nil
		})
	}
}
