package cli

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/cli/internal/app"
)

// interruptAfter runs a line as on a terminal, and presses Ctrl-C after a while.
func (c *sampleCluster) interruptAfter(d time.Duration, line string) (code int, stdout, stderr string) {
	ctx, interrupt := context.WithCancel(c.ctx)
	defer time.AfterFunc(d, interrupt).Stop()
	terminal := app.Program{Commands: commands, Dial: c.Dial}
	terminal.Interactive = true
	var out, errs strings.Builder
	streams := app.Streams{In: strings.NewReader(c.stdin), Out: &out, Err: &errs}
	code = terminal.Run(ctx, strings.Fields(line+" -b "+c.seeds), streams)
	return code, out.String(), errs.String()
}

func TestEveryReadNamesTheBrokerThatItWaitsFor(t *testing.T) {
	onSampleCluster(t, brokerlab.Config{}, func(c *sampleCluster) {
		c.check(c.HangBroker(3))
		for _, read := range readCases() {
			c.stdin = read.stdin
			code, _, stderr := c.interruptAfter(1300*time.Millisecond, read.line)
			named := strings.Contains(stderr, "Waiting 1s for ") && strings.Contains(stderr, c.Addr(3))
			if code == app.ExitInterrupted && !named {
				c.t.Errorf("%s shows %q", read.line, stderr)
			}
		}
	})
}

func TestAnInterruptedReadPrintsWhatItHasAndNamesWhatItLacks(t *testing.T) {
	onSampleCluster(t, brokerlab.Config{}, func(c *sampleCluster) {
		c.check(c.HangBroker(3))
		for line, want := range map[string]string{
			"list-groups": "reports", "lag": "reports", "describe-groups": "reports", "export-offsets": "reports",
			"list-offsets orders": "20", "describe-log-dirs": "/a", "list-topics --sizes": "orders",
			"describe-topics --offsets": "orders", "describe-balance --sample 0": "BROKER", "describe-producers": "orders",
		} {
			code, stdout, stderr := c.interruptAfter(1300*time.Millisecond, line)
			_, last, _ := strings.Cut(stderr, "kroute: ")
			if code != app.ExitInterrupted || !strings.Contains(stdout, want) || !strings.Contains(last, "broker 3") {
				c.t.Errorf("%s: exit %d\n%s%q", line, code, stdout, stderr)
			}
		}
	})
}
