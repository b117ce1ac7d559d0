package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

func TestApacheCommandsAdministerTheLab(t *testing.T) {
	tools := distribution(t)
	lab := labtest.Start(t, brokerlab.Config{})
	if err := lab.MoveController(2); err != nil {
		t.Fatal(err)
	}
	// run fails unless the command's output holds every wanted text.
	run := func(command string, wanted ...string) {
		t.Helper()
		args := strings.Fields(command)
		out, err := tools.Tool(patientContext(t), args[0], append(args[1:], "--bootstrap-server", lab.Addr(1))...)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range wanted {
			if !strings.Contains(out, want) {
				t.Fatalf("%s printed no %q:\n%s", command, want, out)
			}
		}
	}
	plan := filepath.Join(t.TempDir(), "plan.json")
	err := os.WriteFile(plan,
		[]byte(`{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[3,1]}]}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}

	run("kafka-topics --create --topic orders --replica-assignment 1:2,2:3 --config cleanup.policy=delete",
		"Created topic orders")
	produceRecords(t, lab.Addrs(), "orders", 100, 1)
	run("kafka-configs --alter --topic orders --add-config retention.ms=3600000", "Completed updating")
	run("kafka-configs --describe --topic orders", "retention.ms=3600000", "DEFAULT_CONFIG:log.cleanup.policy=delete")

	run("kafka-reassign-partitions --execute --throttle 1000000 --reassignment-json-file "+plan, "Successfully started")
	adm := newKadm(t, lab.Addrs())
	eventually(t, "the reassignment", func() error {
		moves, err := adm.ListPartitionReassignments(t.Context(), map[string]map[int32]struct{}{"orders": {0: {}}})
		if len(moves["orders"]) > 0 {
			return fmt.Errorf("still moving: %v", moves)
		}
		return err
	})
	lab.Settle()
	run("kafka-reassign-partitions --verify --reassignment-json-file "+plan,
		"orders-0 is completed", "Clearing broker-level throttles")
	run("kafka-leader-election --election-type preferred --all-topic-partitions", "Successfully completed", "orders-0")
	run("kafka-topics --describe --topic orders", "Partition: 0\tLeader: 3\tReplicas: 3,1", "retention.ms=3600000")
	run("kafka-topics --delete --topic orders")
	if _, exists := lab.Topic("orders"); exists {
		t.Error("the deleted topic is still there")
	}
}
