package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kroute/kroute/cli/internal/app"
)

func TestEveryListedDirectoryCanBeMovedTo(t *testing.T) {
	onBench(t, map[string]string{"log.dirs": `/plain,/with space,/a:b=c,D:\kafka`}, func(t *testing.T, b *bench) {
		b.want("create-topics t --replica-assignment 1", "0 created")
		var listed struct{ Results []struct{ Dir string } }
		_, stdout, _ := b.run("describe-log-dirs", "--broker", "1", "-o", "json")
		b.check(json.Unmarshal([]byte(stdout), &listed))
		if len(listed.Results) != 4 {
			t.Fatal(stdout)
		}
		for _, r := range listed.Results {
			b.stdin = fmt.Sprintf(`{"partitions":[{"topic":"t","partition":0,"replicas":[1],"log_dirs":[%q]}]}`, r.Dir)
			if code, _, stderr := b.run("alter-log-dirs", "t", "--broker", "1", "--dir", r.Dir, "--wait"); code != 0 {
				t.Errorf("%s: %s", r.Dir, stderr)
			}
			b.want("reassign-partitions - --verify", "0 moved")
		}
	})
}

func TestBatchesThatAreCutShortSayHowToCarryOn(t *testing.T) {
	onMove(t, func(t *testing.T, b *bench) {
		b.want("create-topics u --replica-assignment 1", "0 created")
		b.stdin = `{"partitions":[{"topic":"t","partition":0,"replicas":[2]},
			{"topic":"u","partition":0,"replicas":[3]}]}`
		const line = "reassign-partitions - --max-moves 1 --throttle 9000000 --wait-timeout 1m --yes"
		if stderr := b.want(line, "3 moving queued"); !strings.Contains(stderr, "Not started: 1 partition") {
			t.Error(stderr)
		}
		b.check(b.ResumeReplication(2))
		time.Sleep(time.Minute)
		if stderr := b.want(line, "0 unchanged moved"); !strings.Contains(stderr, "The throttle was removed") {
			t.Error(stderr)
		}
	})
}

// needsDynamicQuorum is true of the commands that neither the lab nor the scripts' Kafka
// can carry out. The conformance tests run them on a cluster with dedicated controllers.
func needsDynamicQuorum(c *app.Command) bool { return strings.HasSuffix(c.Name, "-voter") }

// A runbook that is run again gets an empty plan, and must go on.
func TestAnEmptyPlanTouchesNoMove(t *testing.T) {
	onMove(t, func(t *testing.T, b *bench) {
		const plan = `{"partitions":[{"topic":"t","partition":0,"replicas":[2]}]}`
		b.stdin = plan
		b.want("reassign-partitions - --throttle 100 --yes", "0 moving")
		b.stdin = `{"version":1,"partitions":[]}`
		for _, flags := range []string{"--throttle 50MB --max-moves 10", "--verify", "--cancel --yes"} {
			code, _, stderr := b.run(strings.Fields("reassign-partitions - " + flags)...)
			if code != 0 || !strings.Contains(stderr, "The plan is empty") {
				t.Errorf("%s: exit %d, %s", flags, code, stderr)
			}
		}
		b.stdin = plan
		if stderr := b.want("reassign-partitions - --verify", "1 moving"); !strings.Contains(stderr, "throttle stays") {
			t.Error(stderr)
		}
	})
}

func TestAnUndoRemovesTheThrottleOfAnotherMachineOrNamesIt(t *testing.T) {
	onMove(t, func(t *testing.T, b *bench) {
		b.stdin = `{"partitions":[{"topic":"t","partition":0,"replicas":[2]}]}`
		here, there := t.TempDir(), t.TempDir()
		on := func(machine, line, want string) string {
			t.Helper()
			t.Setenv("XDG_STATE_HOME", machine)
			time.Sleep(time.Millisecond) // Undo files are ordered by time, which stands still here.
			return b.want(line, want)
		}
		on(here, "reassign-partitions - --throttle 100 --yes", "0 moving")
		on(there, "reassign-partitions - --throttle 200 --yes", "0 moving")
		if stderr := on(here, "undo --yes", "0 reverted"); !strings.Contains(stderr, "rate=200, as someone has") {
			t.Errorf("the rate that stays is not named: %s", stderr)
		}
		stderr := on(there, "reassign-partitions - --throttle 300 --yes", "0 moving")
		if strings.Contains(stderr, "its rate of 100") {
			t.Errorf("the first rate is long gone: %s", stderr)
		}

		// This run sets no throttle, and its undo cancels the move that has one.
		on(here, "reassign-partitions - --yes", "0 moving")
		on(here, "undo --yes", "0 reverted")
		_, stdout, _ := b.run("describe-configs", "--topic", "t", "--broker", "1,2")
		if strings.Contains(stdout, "throttled") {
			t.Error(stdout)
		}
	})
}
