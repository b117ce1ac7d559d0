//go:build unix

package cli

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/cli/clitest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func TestTheRollingRestartOfTheDocs(t *testing.T) {
	t.Parallel()
	lab := labtest.Start(t, brokerlab.Config{KRaft: true, Controllers: 3})
	client, err := admin.Open(resolver.Config{Seeds: lab.Addrs()})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	_, createErr := client.CreateTopics(t.Context(), 6, 3, map[string]*string{"min.insync.replicas": new("2")},
		"orders")
	binary, pathErr := exec.LookPath("kroute") // TestMain has put it on the path.
	if err := errors.Join(createErr, pathErr); err != nil {
		t.Fatal(err)
	}

	var restarted []int32
	runbook := clitest.RollingRestart{
		Page: "../docs/runbooks.md", Binary: binary, Bootstrap: strings.Join(lab.Addrs(), ","),
		Restart: func(node int32) error {
			topics, err := client.With(admin.MetadataMaxAge(0)).ListTopics(t.Context(), "orders")
			topics.EachPartition(func(p kadm.PartitionDetail) {
				if len(p.ISR) != 3 {
					t.Errorf("node %d is stopped while partition %d has only %v in sync", node, p.Partition, p.ISR)
				}
			})
			restarted = append(restarted, node)
			return errors.Join(err, lab.StopBroker(node), lab.StartBroker(node))
		},
	}
	output, err := runbook.Run(t, "1", "2", "3", "1001", "1002", "1003")
	if err != nil || !slices.Equal(restarted, []int32{1, 2, 3, 1001, 1002, 1003}) {
		t.Fatalf("it restarted %v: %v\n%s", restarted, err, output)
	}

	restarted = nil
	output, err = runbook.Run(t, "7", "1")
	if err == nil || len(restarted) > 0 || !strings.Contains(output, "there is no broker 7") {
		t.Errorf("after a node that does not exist, it restarted %v: %v\n%s", restarted, err, output)
	}
}
