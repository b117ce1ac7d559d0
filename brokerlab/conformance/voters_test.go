package conformance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver/admin"
)

// voterCommands takes a standby out of a quorum of three and puts it back. It then
// freezes that one, after which the other standby may not go.
func voterCommands(t *testing.T, c *kafka.Cluster, client *admin.Client) {
	b := balanceCluster{Cluster: c}
	quorum, err := client.DescribeQuorum(patientContext(t))
	if err != nil {
		t.Fatal(err)
	}
	standbys := slices.DeleteFunc(quorum.Voters, func(v admin.QuorumReplica) bool { return v.ID == quorum.Leader })
	id, other := fmt.Sprint(standbys[0].ID), fmt.Sprint(standbys[1].ID)
	at := standbys[0].Listeners[0]
	listener := fmt.Sprintf("%s://%s:%d", at.Name, at.Host, at.Port)

	b.until(t, 1, "is no voter", "remove-voter", "77", "--yes")
	b.until(t, 1, "does not observe", "add-voter", "77", "--listener", listener, "--yes")
	b.until(t, 0, "removed", "remove-voter", id, "--yes")
	b.until(t, 0, "added", "add-voter", id, "--listener", listener, "--yes")
	b.until(t, 0, "unchanged", "add-voter", id, "--listener", listener, "--yes")

	if err := c.Freeze(standbys[0].ID); err != nil {
		t.Fatal(err)
	}
	b.until(t, 1, "the quorum would be lost", "remove-voter", other, "--dry-run")
	if err := c.Thaw(standbys[0].ID); err != nil {
		t.Fatal(err)
	}
	b.until(t, 0, "planned", "remove-voter", other, "--dry-run")
}
