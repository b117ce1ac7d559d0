package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

// startTimeout covers a download as well as a start on a busy machine.
const startTimeout = 8 * time.Minute

// suite holds what the tests share. Each part is made on first use.
var suite struct {
	dir string

	clusterOnce sync.Once
	cluster     *kafka.Cluster
	clusterErr  error

	binaryOnce sync.Once
	binaryErr  error
}

func TestMain(m *testing.M) {
	var err error
	if suite.dir, err = os.MkdirTemp("", "kroute-conformance-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if suite.cluster != nil {
		err = suite.cluster.Close()
	}
	if err = errors.Join(err, os.RemoveAll(suite.dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// sharedCluster returns the cluster that tests have in common: nodes 1 to 3,
// ACLs on, coordinators loaded. It holds other tests' topics and groups, so use
// unique names, undo changes to broker settings, and never stop a node of it.
func sharedCluster(t testing.TB) *kafka.Cluster {
	t.Helper()
	suite.clusterOnce.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
		defer cancel()
		// Long timeouts, so that a busy machine is not taken for a failure.
		suite.cluster, suite.clusterErr = kafka.Start(ctx, kafka.Config{Authorizer: true, Properties: map[string]string{
			"broker.session.timeout.ms":          "60000",
			"controller.quorum.fetch.timeout.ms": "30000",
			"zookeeper.session.timeout.ms":       "60000",
		}})
		if suite.clusterErr == nil {
			suite.clusterErr = suite.cluster.AwaitCoordinators(ctx)
		}
	})
	if suite.clusterErr != nil {
		t.Fatal(suite.clusterErr)
	}
	return suite.cluster
}

// ownCluster starts a cluster that ends with the test. It is for tests that
// stop nodes or need other settings: each node costs seconds.
func ownCluster(t testing.TB, cfg kafka.Config) *kafka.Cluster {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	c, err := kafka.Start(ctx, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// distribution returns Apache's tools and clients without starting a cluster.
func distribution(t testing.TB, artifacts ...string) *kafka.Distribution {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	d, err := kafka.Install(ctx, "", artifacts...)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// krouteBinary returns the path of the kroute binary, built from this checkout.
func krouteBinary(t testing.TB) string {
	t.Helper()
	path := filepath.Join(suite.dir, "kroute")
	suite.binaryOnce.Do(func() {
		out, err := exec.Command("go", "build", "-o", path,
			"github.com/kroute/kroute/cli/kroute").CombinedOutput()
		if err != nil {
			suite.binaryErr = fmt.Errorf("building kroute: %w\n%s", err, out)
		}
	})
	if suite.binaryErr != nil {
		t.Fatal(suite.binaryErr)
	}
	return path
}
