package conformance

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver"
)

// patience bounds every wait. Only a failing test sits it out.
const patience = 90 * time.Second

// patientContext returns a context that ends with the test, or after patience.
func patientContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// uniqueName returns a topic or group name that no other test or run uses.
func uniqueName(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }

// eventually polls until check passes, and fails the test with its last error
// if that takes too long.
func eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// newResolver returns a resolver that closes with the test.
func newResolver(t testing.TB, cfg resolver.Config) *resolver.Resolver {
	t.Helper()
	r, err := resolver.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

// newKgo returns a franz-go client that closes with the test.
func newKgo(t testing.TB, seeds []string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	cl, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.DisableClientMetrics(), kgo.MetadataMinAge(100 * time.Millisecond),
	}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cl.Close)
	return cl
}

// newKadm returns franz-go's admin client, as a second opinion.
func newKadm(t testing.TB, seeds []string) *kadm.Client {
	t.Helper()
	return kadm.NewClient(newKgo(t, seeds))
}

// newTopic creates a topic with a unique name, and returns the name once every
// node knows the topic and its leaders serve it.
func newTopic(t testing.TB, c *kafka.Cluster, partitions int32, replicas int16) string {
	t.Helper()
	ctx, topic, adm := patientContext(t), uniqueName("topic"), newKadm(t, c.Addrs())
	if _, err := adm.CreateTopic(ctx, partitions, replicas, nil, topic); err != nil {
		t.Fatal(err)
	}
	if err := c.Settle(ctx, topic); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the leaders of "+topic, func() error {
		ends, err := adm.ListEndOffsets(ctx, topic)
		return errors.Join(err, ends.Error())
	})
	return topic
}

// produceRecords appends counts[p] records to each partition p of a topic.
func produceRecords(t testing.TB, seeds []string, topic string, counts ...int) {
	t.Helper()
	var records []*kgo.Record
	for p, n := range counts {
		for range n {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(p), Value: []byte("v")})
		}
	}
	cl := newKgo(t, seeds, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer cl.Close()
	if err := cl.ProduceSync(patientContext(t), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

// commitPositions commits offsets[p] in each partition p for a group with no members.
func commitPositions(t *testing.T, c *kafka.Cluster, group, topic string, offsets ...int64) {
	t.Helper()
	var commit kadm.Offsets
	for p, at := range offsets {
		commit.AddOffset(topic, int32(p), at, -1)
	}
	adm := newKadm(t, c.Addrs())
	defer adm.Close()
	eventually(t, "a commit for "+group, func() error { return adm.CommitAllOffsets(t.Context(), group, commit) })
}

// setShareStarts does the same for a share group, and creates the group.
func setShareStarts(t *testing.T, c *kafka.Cluster, group, topic string, offsets ...int64) {
	req := &kmsg.AlterShareGroupOffsetsRequest{
		GroupID: group, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{Topic: topic}},
	}
	for p, at := range offsets {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: int32(p), StartOffset: at})
	}
	cl := newKgo(t, c.Addrs())
	eventually(t, "the start offsets of "+group, func() error {
		resp, err := req.RequestWith(t.Context(), cl)
		if err != nil {
			return err
		}
		return firstKafkaError(resp)
	})
}

// A krouteRun is what one run of the binary left behind.
type krouteRun struct {
	Stdout, Stderr string
	Exit           int
}

// runKroute runs the binary with no terminal and an empty environment.
func runKroute(t testing.TB, args ...string) krouteRun {
	t.Helper()
	return runKrouteWith(t, nil, args...)
}

// runKrouteWith is runKroute with more variables in the environment.
func runKrouteWith(t testing.TB, env []string, args ...string) krouteRun {
	t.Helper()
	binary := krouteBinary(t)
	cmd := exec.CommandContext(patientContext(t), binary, args...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, append([]string{"HOME=" + suite.dir}, env...)
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		t.Fatal(err)
	}
	return krouteRun{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// A krouteReport is the JSON that every command prints.
type krouteReport[R any] struct {
	Complete bool
	Results  []R
	Errors   []struct {
		Item, Code, Message string
		Broker              *int32
	}
}

// decodeReport reads the output of a run with "-o json".
func decodeReport[R any](t testing.TB, run krouteRun) krouteReport[R] {
	t.Helper()
	var report krouteReport[R]
	if err := json.Unmarshal([]byte(run.Stdout), &report); err != nil {
		t.Fatalf("kroute printed no JSON report: %v\n%+v", err, run)
	}
	return report
}
