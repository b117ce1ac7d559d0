package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// franzGoTests are those of franz-go's integration tests that use only the
// cluster in KGO_SEEDS. Some of the others dial fixed addresses.
const franzGoTests = `UnknownGroupOffsetFetchPinned Ping
	Issue1034 Issue325 Issue337 Issue434 Issue523 Issue648 Issue810 Issue865 Issue769 Issue831
	IssueFetchLargerThanBrokerMaxReadBytes IssueProduceBrokerTooOldFailsRecords
	IssueProduceSyncManualPartitionNegativeDoesNotPanic
	ConsumeTopicRetrieval ConsumeTopicRetrieval_Many ConsumeRegex ConsumeRegexShareSkipsInternal
	ConsumeMaxDecompressBatchBytes 848RegexBrokerResolves DirectPartitionPurge AddRemovePartitions
	PauseIssue489 PauseIssueOct2023 Pooling GroupSimple HookPollStart Client_Produce Client_ProduceLargeMessages
	GroupETL TxnEtl ShareGroup ShareGroupETL ShareGroupAckOnClose ShareGroupOffsetsAdmin`

// TestFranzGoPassesOnTheLab runs franz-go's own tests from the module cache. None may skip.
func TestFranzGoPassesOnTheLab(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	// TestIssueProduceBrokerTooOldFailsRecords skips where Produce v2 is advertised.
	floor := map[kmsg.Key]int16{kmsg.Produce: 3}
	lab := labtest.Start(t, brokerlab.Config{KRaft: true, MinVersions: floor, Settings: map[string]string{
		"group.initial.rebalance.delay.ms":         "0",
		"group.consumer.heartbeat.interval.ms":     "100",
		"group.consumer.min.heartbeat.interval.ms": "100",
	}})
	hideOffsetRecords(t, lab)

	names := strings.Fields(franzGoTests)
	cmd := exec.CommandContext(ctx, "go", "test", "-json", "-count=1", "-vet=off", "-parallel=8", "-timeout=5m",
		"-run", "^Test("+strings.Join(names, "|")+")$", "github.com/twmb/franz-go/pkg/kgo")
	cmd.Env = append(os.Environ(), "KGO_SEEDS="+strings.Join(lab.Addrs(), ","),
		"KGO_TEST_RF=3", "KGO_TEST_RECORDS=5000", "KGO_LOG_LEVEL=none")
	cmd.Stderr = t.Output()
	out, runErr := cmd.Output()

	outcomes, printed := map[string]string{}, map[string]string{}
	for events := json.NewDecoder(bytes.NewReader(out)); events.More(); {
		var e struct {
			Action, Test, Output string
			Elapsed              float64
		}
		if err := events.Decode(&e); err != nil {
			t.Fatal(err)
		}
		if printed[e.Test] += e.Output; e.Action == "pass" || e.Action == "fail" || e.Action == "skip" {
			outcomes[e.Test] = e.Action
			t.Logf("%s %s in %.1f s", e.Action, e.Test, e.Elapsed)
		}
	}
	for _, name := range names {
		if outcomes["Test"+name] == "" {
			t.Errorf("Test%s did not finish:\n%.4000s", name, printed["Test"+name])
		}
	}
	for name, outcome := range outcomes {
		if outcome != "pass" {
			t.Errorf("%s %s:\n%.4000s", outcome, name, printed[name])
		}
	}
	if runErr != nil {
		t.Error(runErr)
	}
}

// hideOffsetRecords lets clients describe __consumer_offsets, but not read it.
// Test848RegexBrokerResolves subscribes to that topic and two others, and stops
// polling once any two topics have given records. So on a cluster that stores
// groups in the topic, Kafka included, it passes only if the other two are first.
func hideOffsetRecords(t *testing.T, lab *brokerlab.Lab) {
	acl := kadm.NewACLs().Topics("__consumer_offsets").ResourcePatternType(kadm.ACLPatternLiteral).
		Allow("User:*").AllowHosts("*").Operations(kadm.OpDescribe)
	results, err := newKadm(t, lab.Addrs()).CreateACLs(patientContext(t), acl)
	if err != nil || len(results) != 1 || results[0].Err != nil {
		t.Fatal(results, err)
	}
}
