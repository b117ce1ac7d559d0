package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/routing"
)

// TestBootstrapController has one broker and three dedicated controllers, of
// which fewer run with each step.
func TestBootstrapController(t *testing.T) {
	if !distribution(t).AtLeast(4, 0) {
		t.Skip("the harness runs earlier releases with ZooKeeper")
	}
	c := ownCluster(t, kafka.Config{Nodes: 1, Controllers: 3, Authorizer: true, Properties: map[string]string{
		"controller.quorum.fetch.timeout.ms": "5000", // A busy machine must not cause elections.
	}})
	client := admin.New(newResolver(t, resolver.Config{Controllers: c.ControllerAddrs()[:1], Timeout: patience}))

	t.Run("the table names each API's listeners", func(t *testing.T) { checkListeners(t, c, client.Resolver()) })
	t.Run("a controller's port is named", func(t *testing.T) {
		r := newResolver(t, resolver.Config{Seeds: c.ControllerAddrs()})
		if _, err := admin.New(r).BrokerMetadata(patientContext(t)); !errors.Is(err, resolver.ErrWrongListener) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("requests above Kafka's limits are split", func(t *testing.T) { checkLimits(t, c) })
	t.Run("a voter is removed and added", func(t *testing.T) { removeAndAddVoter(t, client) })
	t.Run("the voter commands keep a majority", func(t *testing.T) { voterCommands(t, c, client) })

	t.Run("a connection limit is named", func(t *testing.T) { checkConnectionLimit(t, c) })

	c.Kill(1)
	active := activeController(t, c)
	c.Kill(active)
	eventually(t, "a new controller", func() error {
		// This client has the old one cached.
		quorum, err := client.DescribeQuorum(t.Context())
		if err == nil && quorum.Leader == active {
			return fmt.Errorf("node %d still leads", active)
		}
		return err
	})
	if next := activeController(t, c); next == active {
		t.Errorf("describe-cluster names node %d, which is dead", next)
	}
	t.Run("dead nodes are unregistered", func(t *testing.T) { checkUnregistering(adminRig{t, client, c}, 1, active) })
}

func checkListeners(t *testing.T, c *kafka.Cluster, controllers *resolver.Resolver) {
	for kind, r := range map[routing.Listeners]*resolver.Resolver{
		routing.ControllerListener: controllers,
		routing.BrokerListener:     newResolver(t, resolver.Config{Seeds: c.Addrs()}),
	} {
		resp, err := kmsg.NewPtrApiVersionsRequest().RequestWith(patientContext(t), r)
		if err != nil {
			t.Fatal(err)
		}
		for key := range kmsg.Key(kmsg.MaxKey + 1) {
			served := slices.ContainsFunc(resp.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
				return api.ApiKey == key.Int16()
			})
			// These went with ZooKeeper, or need a plug-in.
			absent := key >= kmsg.LeaderAndISR && key <= kmsg.ControlledShutdown ||
				key == kmsg.GetTelemetrySubscriptions || key == kmsg.PushTelemetry
			listed := routing.ListenersOf(key).Has(kind)
			if served && !listed || listed && !served && !absent && c.AtLeast(4, 4) {
				t.Errorf("%s on a %v: served is %t, and listed %t", key.Name(), kind, served, listed)
			}
		}
	}
}

func removeAndAddVoter(t *testing.T, client *admin.Client) {
	voters := func(want int) (quorum *admin.Quorum) {
		eventually(t, fmt.Sprint(want, " voters"), func() (err error) {
			if quorum, err = client.DescribeQuorum(t.Context()); err == nil && len(quorum.Voters) != want {
				return fmt.Errorf("got %+v", quorum.Voters)
			}
			return err
		})
		return quorum
	}
	quorum := voters(3)
	isStandby := func(v admin.QuorumReplica) bool { return v.ID != quorum.Leader }
	standby := quorum.Voters[slices.IndexFunc(quorum.Voters, isStandby)]
	if err := client.RemoveVoter(t.Context(), standby.ID, standby.DirectoryID); err != nil {
		t.Fatal(err)
	}
	voters(2)
	// Kafka refuses until the node has caught up as an observer.
	eventually(t, "the voter's return", func() error {
		voter := admin.Voter{ID: standby.ID, DirectoryID: standby.DirectoryID, Listeners: standby.Listeners}
		return client.AddVoter(t.Context(), voter)
	})
	voters(3)
}

// activeController asks describe-cluster, and checks what it shows of the voters.
func activeController(t *testing.T, c *kafka.Cluster) (active int32) {
	t.Helper()
	run := runKroute(t, "describe-cluster", "--bootstrap-controller", strings.Join(c.ControllerAddrs(), ","),
		"--timeout", patience.String(), "-o", "json")
	voters := 0
	for _, node := range decodeReport[struct {
		Broker      int32
		Roles       []string
		Controller  bool
		DirectoryID string `json:"directory_id"`
		LastFetch   int64  `json:"last_fetch_timestamp"`
	}](t, run).Results {
		if slices.Contains(node.Roles, "voter") && node.DirectoryID != "" {
			voters++
		}
		if node.Controller && node.LastFetch > 0 {
			active = node.Broker
		}
	}
	if run.Exit != 0 || voters != 3 || active == 0 {
		t.Fatalf("got %+v", run)
	}
	return active
}
