package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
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
			"describe-topics --offsets": "orders", "describe-balance --sample 0": "BROKER",
			"describe-producers": "orders",
		} {
			code, stdout, stderr := c.interruptAfter(1300*time.Millisecond, line)
			_, last, _ := strings.Cut(stderr, "kroute: ")
			blamesOnlyIt := strings.Contains(last, "broker 3") &&
				!strings.Contains(last, "broker 1") && !strings.Contains(last, "broker 2")
			if code != app.ExitInterrupted || !strings.Contains(stdout, want) || !blamesOnlyIt {
				c.t.Errorf("%s: exit %d\n%s%q", line, code, stdout, stderr)
			}
		}
	})
}

func TestAnInterruptedWaitPrintsItsLastSample(t *testing.T) {
	onSampleCluster(t, brokerlab.Config{}, func(c *sampleCluster) {
		code, stdout, stderr := c.interruptAfter(5*time.Second, "lag reports --wait")
		if code != app.ExitInterrupted || !strings.Contains(stdout, "reports: no-members") {
			c.t.Errorf("exit %d\n%s%q", code, stdout, stderr)
		}
	})
}

func TestNoCommandWaitsForARight(t *testing.T) {
	onSampleCluster(t, brokerlab.Config{}, func(c *sampleCluster) {
		c.do("create-acls --deny-principal User:ANONYMOUS --operation all --group billing --topic audit")
		c.Settle()
		for line, want := range map[string]int{
			"lag billing --wait": app.ExitFailed, "lag reports --topic audit --wait": app.ExitFailed,
			"health --wait": app.ExitPartial,
		} {
			code, _, stderr := c.interruptAfter(time.Second, line)
			if code != want || !strings.Contains(stderr, "AUTHORIZATION_FAILED") {
				c.t.Errorf("%s: exit %d, %q", line, code, stderr)
			}
		}
	})
}

func TestNoCommandKeepsTryingAWrongPassword(t *testing.T) {
	file := filepath.Join(t.TempDir(), "client.properties")
	const properties = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=app\nsasl.password=typo\n"
	if err := os.WriteFile(file, []byte(properties), 0o600); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		lab := labtest.Start(t, brokerlab.Config{InMemory: true, Users: map[string]string{"app": "secret"}})
		c := &sampleCluster{bench: &bench{Lab: lab, t: t, ctx: t.Context(), seeds: lab.Addr(1)}}
		for _, line := range []string{"lag billing --wait", "lag --watch", "health --wait"} {
			code, _, stderr := c.interruptAfter(time.Second, line+" --command-config "+file)
			if code != app.ExitFailed || !strings.Contains(stderr, "refused the credentials") {
				t.Errorf("%s: exit %d, %q", line, code, stderr)
			}
		}
	})
}
