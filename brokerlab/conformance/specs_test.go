package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

func TestASpecFromKafkaMakesAnEmptyClusterTheSame(t *testing.T) {
	source := sharedCluster(t).Bootstrap()
	settings := map[string]string{"super.users": "User:ANONYMOUS"}
	empty := labtest.Start(t, brokerlab.Config{KRaft: true, Settings: settings})
	target := strings.Join(empty.Addrs(), ",")
	kroute := func(cluster string, args ...string) string {
		t.Helper()
		run := runKroute(t, append(args, "-b", cluster, "--timeout", "60s")...)
		if run.Exit != 0 {
			t.Fatalf("%q: %+v", args, run)
		}
		return run.Stdout
	}

	name := uniqueName("spec")
	kroute(source, "create-topics", name, "--partitions", "2", "--replication-factor", "3",
		"--config", "retention.ms=30d", "--config", "cleanup.policy=compact,delete",
		"--config", "min.cleanable.dirty.ratio=0.0001")
	rule := []string{"--allow-principal", "User:" + name, "--topic", name + "-closed", "--operation", "read", "--yes"}
	kroute(source, append([]string{"create-acls"}, rule...)...)
	defer kroute(source, append([]string{"delete-acls"}, rule...)...)
	exported := kroute(source, "export-spec", "--pattern", name)
	if !strings.Contains(exported, "partitions: 2") || !strings.Contains(exported, "allow: User:"+name) {
		t.Fatalf("the export is:\n%s", exported)
	}
	path := filepath.Join(t.TempDir(), "spec.yaml")
	if err := os.WriteFile(path, []byte(exported), 0o600); err != nil {
		t.Fatal(err)
	}

	kroute(target, "apply-spec", path)
	for _, cluster := range []string{source, target} {
		kroute(cluster, "check-spec", path)
		if written := kroute(cluster, "apply-spec", path, "-o", "tsv"); written != "" {
			t.Errorf("another apply wrote:\n%s", written)
		}
	}
}
