package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// A specCluster runs commands that must succeed.
type specCluster struct {
	*testing.T
	bootstrap string
}

func emptyLab(t *testing.T) specCluster {
	settings := map[string]string{"super.users": "User:ANONYMOUS"}
	lab := labtest.Start(t, brokerlab.Config{KRaft: true, Settings: settings})
	return specCluster{t, strings.Join(lab.Addrs(), ",")}
}

func (c specCluster) kroute(args ...string) string {
	c.Helper()
	run := runKroute(c.T, append(args, "-b", c.bootstrap, "--timeout", "60s")...)
	if run.Exit != 0 {
		c.Fatalf("%q: %+v", args, run)
	}
	return run.Stdout
}

func (c specCluster) save(spec string) (path string) {
	path = filepath.Join(c.TempDir(), "spec.yaml")
	if err := os.WriteFile(path, []byte(spec), 0o600); err != nil {
		c.Fatal(err)
	}
	return path
}

// copyTo applies the cluster's export to an empty one, after which neither may differ from it.
func (c specCluster) copyTo(empty specCluster) {
	c.Helper()
	exported := c.kroute("export-spec")
	path := c.save(exported)
	empty.kroute("apply-spec", path)
	for _, cluster := range []specCluster{c, empty} {
		cluster.kroute("check-spec", path)
		if written := cluster.kroute("apply-spec", path, "-o", "tsv"); written != "" {
			c.Errorf("another apply wrote:\n%s", written)
		}
	}
	if copied := empty.kroute("export-spec"); copied != exported {
		c.Errorf("the export was:\n%s\nand that of its copy is:\n%s", exported, copied)
	}
}

// The spec goes from a lab to an empty Kafka, and from there to an empty lab. The script specs.txtar has the undo.
func TestASpecMakesAnEmptyKafkaTheSame(t *testing.T) {
	source := emptyLab(t)
	source.kroute("apply-spec", source.save(`version: 1
topics:
  - name: "007"
    partitions: 2
    replication_factor: 1
    configs: {retention.ms: 30d, cleanup.policy: "compact,delete", min.cleanable.dirty.ratio: 0.25}
acls:
  - {resource: group, name: bill, pattern: prefixed, rules: [{deny: "User:bob", host: 10.0.0.7, operations: [read]}]}
quotas:
  - {user: "CN=bob,O=acme", client_defaults: true, limits: {request_percentage: 12.5}}
`))
	c := ownCluster(t, kafka.Config{Nodes: 1, Authorizer: true})
	target := specCluster{t, c.Bootstrap()}
	source.copyTo(target)
	target.copyTo(emptyLab(t))

	for words, command := range map[string][]string{
		"retention.ms=2592000000": {"kafka-topics", "--describe", "--topic", "007"},
		"principal=User:bob, host=10.0.0.7, operation=READ, permissionType=DENY": {"kafka-acls", "--list"},
		"request_percentage=12.5": {
			"kafka-configs", "--describe", "--entity-type", "users", "--entity-type", "clients",
		},
	} {
		said, err := c.Tool(patientContext(t), command[0], append(command[1:], "--bootstrap-server", c.Addr(1))...)
		if err != nil || !strings.Contains(said, words) {
			t.Errorf("%s does not show %s: %v\n%s", command[0], words, err, said)
		}
	}
}
