package conformance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kroute/kroute/cli/clitest"
)

// These are steps of TestBalanceOnFourBrokers.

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

// runbook runs one block of docs/runbooks.md, once.
func (b balanceCluster) runbook(t *testing.T, heading string, block int, steps clitest.Steps, args ...string) error {
	page := clitest.Runbooks{
		Page: "../../docs/runbooks.md", Binary: krouteBinary(t), Bootstrap: b.Bootstrap(), Home: t.TempDir(),
	}
	output, err := page.Run(t, page.Blocks(t)[heading][block], steps, args...)
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", heading, err, output)
	}
	t.Log("\n" + output)
	return nil
}

// An apachePartition is a row of kafka-topics --describe.
type apachePartition struct {
	leader        string
	replicas, isr []string
}

// racks counts broker 4 as broker 1, whose rack it shares.
func (p apachePartition) racks() int {
	racks := strings.Split(strings.ReplaceAll(strings.Join(p.replicas, ","), "4", "1"), ",")
	return len(slices.Compact(slices.Sorted(slices.Values(racks))))
}

// confirm has Apache's tool show that no throttle is left, and that the topics under load have all their
// replicas in sync and in racks of their own. It returns the partitions of all topics.
func (b balanceCluster) confirm(t *testing.T) (all []apachePartition) {
	t.Helper()
	described, err := b.Tool(patientContext(t), "kafka-topics", "--bootstrap-server", b.Addr(1), "--describe")
	if err != nil || strings.Contains(described, "throttled") {
		t.Fatalf("%v\n%s", err, described)
	}
	row := regexp.MustCompile(`Topic: (\S+)\s+Partition: \d+\s+Leader: (\S+)\s+Replicas: (\S+)\s+Isr: (\S*)`)
	replicas := map[string]int{"clicks": 3, "orders": 3, "payments": 2}
	checked := 0
	for _, cells := range row.FindAllStringSubmatch(described, -1) {
		p := apachePartition{cells[2], strings.Split(cells[3], ","), strings.Split(cells[4], ",")}
		all = append(all, p)
		if want, loaded := replicas[cells[1]]; loaded {
			checked++
			if len(p.replicas) != want || len(p.isr) != want || p.racks() != want {
				t.Errorf("want %d replicas in sync, in as many racks: %s", want, cells[0])
			}
		}
	}
	if checked != 8 {
		t.Fatalf("found %d of 8 partitions in\n%s", checked, described)
	}
	return all
}

func (b balanceCluster) placement(t *testing.T) {
	b.until(t, 0, "rack-shared", "describe-balance", "--sample", "0")
	for _, heading := range []string{"Raise a replication factor", "Repair a rack"} {
		if err := b.runbook(t, heading, 0, nil); err != nil {
			t.Fatal(err)
		}
	}
	b.minISR["orders"] = 2
	b.confirm(t)
}

func (b balanceCluster) restart(t *testing.T) {
	var restarted []int32
	restartNode := func(node string) error {
		all, readErr := b.partitions(t)
		for name, p := range all {
			if len(p.ISR) < len(p.Replicas) {
				t.Errorf("node %s is stopped while %s has only %v in sync", node, name, p.ISR)
			}
		}
		id, err := strconv.Atoi(node)
		restarted = append(restarted, int32(id))
		return errors.Join(readErr, err, b.Restart(patientContext(t), int32(id)))
	}
	err := b.runbook(t, "A rolling restart", 0, clitest.Steps{"restart-node": restartNode}, "1", "2", "3", "4")
	if err != nil || !slices.Equal(restarted, b.IDs()) {
		t.Fatalf("it restarted %v: %v", restarted, err)
	}
	for _, p := range b.confirm(t) {
		if p.leader != p.replicas[0] {
			t.Errorf("the preferred replica does not lead: %+v", p)
		}
	}
}

func (b balanceCluster) decommission(t *testing.T) {
	const heading = "Decommission a broker"
	b.until(t, 1, "too few racks", "plan-balance", "--drain", "3", "--sample", "0")
	if b.AtLeast(4, 4) {
		if err := b.runbook(t, heading, 0, nil); err != nil {
			t.Fatal(err)
		}
		b.wantCordon(t)
	}
	stopped := false
	err := b.runbook(t, heading, 1, clitest.Steps{"stop-node": func(string) error {
		b.wantDrained(t)
		stopped = true
		return b.Stop(patientContext(t), 4)
	}})
	// With ZooKeeper there is no registration to remove, and the last command says so.
	if refused := err != nil && strings.Contains(err.Error(), "ZooKeeper"); !stopped || refused != b.ZooKeeper() ||
		err != nil && !refused {
		t.Fatalf("stopped is %t: %v", stopped, err)
	}
	for _, p := range b.confirm(t) {
		if slices.Contains(p.replicas, "4") {
			t.Errorf("broker 4 still has a replica: %+v", p)
		}
	}
	if b.ZooKeeper() {
		return
	}
	listed, err := b.Tool(patientContext(t), "kafka-cluster", "list-endpoints", "--bootstrap-server", b.Addr(1),
		"--include-fenced-brokers")
	if ids := regexp.MustCompile(`(?m)^\d`).FindAllString(listed, -1); len(ids) != 3 || slices.Contains(ids, "4") {
		t.Error(errors.Join(err, errors.New(listed)))
	}
}

// wantCordon checks that a plan with a replica for broker 4 is refused whole.
func (b balanceCluster) wantCordon(t *testing.T) {
	b.topic(t, "closed", 1, []int32{1}, []int32{1})
	b.until(t, 0, "cordoned", "describe-log-dirs", "--broker", "4")
	plan := filepath.Join(t.TempDir(), "plan.json")
	const moves = `{"partitions":[{"topic":"closed","partition":0,"replicas":[2]},
		{"topic":"closed","partition":1,"replicas":[4]}]}`
	if err := os.WriteFile(plan, []byte(moves), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, flag := range []string{"--dry-run", "--yes"} {
		run := b.kroute(t, "reassign-partitions", plan, flag)
		if run.Exit != 1 || !strings.Contains(run.Stderr, "cordoned") {
			t.Errorf("%s: %+v", flag, run)
		}
	}
	if first := b.awaitHealthy(t)["closed/0"].Replicas; !slices.Equal(first, []int32{1}) {
		t.Errorf("part of the plan moved, to %v", first)
	}
}

// wantDrained checks broker 4 while it is empty and still runs.
func (b balanceCluster) wantDrained(t *testing.T) {
	eventually(t, "describe-balance to show an empty broker", func() error {
		run := b.kroute(t, "describe-balance", "--sample", "0", "-o", "json")
		loads := decodeReport[struct{ Broker, Replicas, Bytes, Groups int }](t, run).Results
		if run.Exit != 0 || len(loads) != 4 || loads[3].Replicas != 0 || loads[0].Bytes == 0 ||
			loads[0].Groups+loads[1].Groups+loads[2].Groups != len(b.groups) {
			return fmt.Errorf("%+v", run)
		}
		return nil
	})
	if !b.ZooKeeper() {
		b.until(t, 1, "broker 4 is alive", "unregister-broker", "4", "--yes")
	}
}
