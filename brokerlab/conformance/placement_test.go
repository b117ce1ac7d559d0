package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// These are steps of TestBalanceOnFourBrokers, in which brokers 1 and 4 share a rack.

func planFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "plan.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// until repeats a command until it exits with code and prints words.
func (b balanceCluster) until(t *testing.T, code int, words string, args ...string) (run krouteRun) {
	t.Helper()
	eventually(t, fmt.Sprintf("%v to say %q", args, words), func() error {
		if run = b.kroute(t, args...); run.Exit != code || !strings.Contains(run.Stdout+run.Stderr, words) {
			return fmt.Errorf("%+v", run)
		}
		return nil
	})
	return run
}

// keepBusy writes with acks=all and reads. stop checks that every write was taken and read.
func (b balanceCluster) keepBusy(t *testing.T, topics ...string) (stop func()) {
	client := newKgo(t, b.Addrs(), kgo.ConsumeTopics(topics...), kgo.FetchMaxWait(200*time.Millisecond))
	busy, cancel := context.WithCancel(t.Context())
	written := 0
	failed := make(chan error, 1)
	go func() {
		var err error
		for ; busy.Err() == nil && err == nil; written++ {
			err = client.ProduceSync(t.Context(), &kgo.Record{Topic: topics[written%len(topics)]}).FirstErr()
			time.Sleep(20 * time.Millisecond)
		}
		failed <- err
	}()
	return func() {
		cancel()
		if err := <-failed; err != nil {
			t.Fatalf("write %d: %v", written, err)
		}
		ctx := patientContext(t)
		for read := 0; read < written; read += client.PollFetches(ctx).NumRecords() {
			if ctx.Err() != nil {
				t.Fatalf("read %d of %d records", read, written)
			}
		}
	}
}

// placement raises one topic to three replicas and parts the racks of another, while both are written to.
func (b balanceCluster) placement(t *testing.T) {
	single := b.topic(t, 1, []int32{1}, []int32{2}, []int32{4})
	shared := b.topic(t, 1, []int32{1, 4})
	stop := b.keepBusy(t, single, shared)
	b.until(t, 0, "rack-shared", "describe-balance", "--sample", "0")
	for _, options := range [][]string{{"--topic", single, "--replication-factor", "3"}, {"--topic", shared}} {
		plan := b.until(t, 0, "Replicas to copy", append([]string{"plan-balance", "--sample", "0"}, options...)...)
		file := planFile(t, plan.Stdout)
		run := b.kroute(t, "reassign-partitions", file, "--max-moves", "2", "--throttle", "9000000", "-y")
		if run.Exit != 0 || !strings.Contains(run.Stderr, "The throttle was removed") {
			t.Fatalf("%+v", run)
		}
	}
	stop()

	described, err := b.Tool(patientContext(t), "kafka-topics", "--bootstrap-server", b.Bootstrap(),
		"--describe", "--topic", single+"|"+shared)
	rows := regexp.MustCompile(`Topic: (\S+)\s+Partition: \d+.*Replicas: (\S+)`).FindAllStringSubmatch(described, -1)
	if err != nil || len(rows) != 4 || strings.Contains(described, "throttled") {
		t.Fatalf("%v\n%s", err, described)
	}
	for _, row := range rows {
		racks := strings.Split(strings.ReplaceAll(row[2], "4", "1"), ",")
		slices.Sort(racks)
		want := map[string]int{single: 3, shared: 2}[row[1]]
		if len(racks) != want || len(slices.Compact(racks)) != want {
			t.Errorf("%s is on %s", row[1], row[2])
		}
	}
}

// cordon closes broker 4 for good, as the first step of decommissioning it.
func (b balanceCluster) cordon(t *testing.T) {
	if !b.AtLeast(4, 4) {
		t.Skip("cordons need a later release")
	}
	topic := b.topic(t, 1, []int32{1}, []int32{1})
	b.until(t, 0, "", "alter-configs", "--broker", "4", "--set", "cordoned.log.dirs=*", "--yes")
	b.until(t, 0, "cordoned", "describe-log-dirs", "--broker", "4")
	plan := planFile(t, fmt.Sprintf(`{"partitions":[{"topic":%[1]q,"partition":0,"replicas":[2]},
		{"topic":%[1]q,"partition":1,"replicas":[4]}]}`, topic))
	for _, flag := range []string{"--dry-run", "--yes"} {
		run := b.kroute(t, "reassign-partitions", plan, flag)
		if run.Exit != 1 || !strings.Contains(run.Stderr, "cordoned") {
			t.Errorf("%s: %+v", flag, run)
		}
	}
	if first := b.awaitHealthy(t)[topic+"/0"].Replicas; !slices.Equal(first, []int32{1}) {
		t.Errorf("part of the plan moved, to %v", first)
	}
}

// unregister comes after broker 4 is drained and broker 3 is stopped.
func (b balanceCluster) unregister(t *testing.T) {
	b.until(t, 3, "broker 3", "describe-log-dirs")
	if b.ZooKeeper() {
		b.until(t, 1, "ZooKeeper", "unregister-broker", "4", "--yes")
		return
	}
	b.until(t, 1, "broker 4 is alive", "unregister-broker", "4", "--yes")
	b.until(t, 1, "broker 3 still holds", "unregister-broker", "3", "--yes")
	if err := b.Stop(patientContext(t), 4); err != nil {
		t.Fatal(err)
	}
	b.until(t, 0, "planned", "unregister-broker", "4", "--dry-run")
	if run := b.kroute(t, "unregister-broker", "4", "--yes"); run.Exit != 0 {
		t.Fatalf("%+v", run)
	}
	listed, err := b.Tool(patientContext(t), "kafka-cluster", "list-endpoints", "--bootstrap-server", b.Addr(1),
		"--include-fenced-brokers")
	lists := regexp.MustCompile(`(?m)^\d`).FindAllString(listed, -1)
	if len(lists) != 3 || slices.Contains(lists, "4") {
		t.Error(errors.Join(err, errors.New(listed)))
	}
}
