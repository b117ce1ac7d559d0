package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/cli/internal/app"
)

func onControllers(t *testing.T, test func(c *sampleCluster, controllers string)) {
	onSampleCluster(t, brokerlab.Config{KRaft: true, Controllers: 3}, func(c *sampleCluster) {
		test(c, strings.Join(c.ControllerAddrs(), ","))
	})
}

// runBare runs a line that names its own cluster.
func (c *sampleCluster) runBare(line string) (code int, output string) {
	var out strings.Builder
	program := app.Program{Commands: commands, Dial: c.Dial}
	code = program.Run(c.ctx, strings.Fields(line), app.Streams{In: strings.NewReader(c.stdin), Out: &out, Err: &out})
	return code, out.String()
}

func TestEveryReadIsServedOrRefusedThroughTheControllers(t *testing.T) {
	onControllers(t, func(c *sampleCluster, controllers string) {
		for _, read := range readCases() {
			c.stdin = read.stdin
			code, output := c.runBare(read.line + " --bootstrap-controller " + controllers)
			refused := strings.Contains(output, "unsupported") || strings.Contains(output, "controllers do not list")
			if code != 0 && !refused {
				c.t.Errorf("%s: exit %d\n%s", read.line, code, output)
			}
		}
	})
}

func TestTheControllersAreNamedByAFlagOrAFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "client.properties")
	onControllers(t, func(c *sampleCluster, controllers string) {
		c.check(os.WriteFile(file, []byte("bootstrap.controllers="+controllers), 0o600))
		flag := " --bootstrap-controller " + controllers
		for _, test := range []struct {
			line string
			code int
			says string
		}{
			{"describe-cluster" + flag, 0, "the controller is node 1001"},
			{"describe-cluster --command-config " + file, 0, "LAST FETCH"},
			{"list-topics --command-config " + file + " -b " + c.seeds, 0, "orders"},
			{"route DescribeQuorum" + flag, 0, "active controller"},
			{"list-topics" + flag, 1, "only brokers serve it"},
			{"describe-cluster -b " + c.seeds + flag, 2, "give one"},
			{"describe-cluster --lab" + flag, 2, "--bootstrap-controller"},
			{"describe-cluster --bootstrap-controller " + c.seeds, 1, "a broker's port"},
			{"doctor -b " + c.ControllerAddrs()[0], 1, "It is a KRaft controller's port"},
		} {
			if code, output := c.runBare(test.line); code != test.code || !strings.Contains(output, test.says) {
				c.t.Errorf("%s: exit %d\n%s", test.line, code, output)
			}
		}
	})
}
