package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/cli/clitest"
	"github.com/kroute/kroute/cli/internal/app"
)

// A bench runs command lines against a lab in a synctest bubble, for what a
// script cannot arrange: a deadline that passes, or a fault at an exact moment.
type bench struct {
	*brokerlab.Lab
	t     *testing.T
	ctx   context.Context
	seeds string
	stdin string
	// dial, if set, stands in for the lab's network.
	dial func(ctx context.Context, network, addr string) (net.Conn, error)
}

func onBench(t *testing.T, settings map[string]string, test func(t *testing.T, b *bench)) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		lab := labtest.Start(t, brokerlab.Config{InMemory: true, Settings: settings})
		test(t, &bench{Lab: lab, t: t, ctx: t.Context(), seeds: lab.Addr(1)})
	})
}

func (b *bench) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) client() *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addrs()...), kgo.Dialer(b.Dial))
	b.check(err)
	b.t.Cleanup(client.Close)
	return client
}

func (b *bench) run(args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	streams := app.Streams{In: strings.NewReader(b.stdin), Out: &out, Err: &errs}
	dial := b.dial
	if dial == nil {
		dial = b.Dial
	}
	code = app.Program{Commands: commands, Dial: dial}.Run(b.ctx, append([]string{"-b", b.seeds}, args...), streams)
	b.checkSpelling(args, out.String())
	return code, out.String(), errs.String()
}

// checkSpelling sees the JSON of every read and every write, since their tables cover the list of commands.
func (b *bench) checkSpelling(args []string, stdout string) {
	if err := clitest.CheckSpelling(stdout); err != nil {
		b.t.Errorf("%q: %v", args, err)
	}
}

// want runs a line and checks its exit code and the status of each result, as
// in "3 created failed". It returns stderr.
func (b *bench) want(line, outcome string) string {
	b.t.Helper()
	code, stdout, stderr := b.run(strings.Fields(line + " -o json")...)
	var report struct{ Results []struct{ Status string } }
	b.check(json.Unmarshal([]byte(stdout), &report))
	got := fmt.Sprint(code)
	for _, r := range report.Results {
		got += " " + r.Status
	}
	if got != outcome {
		b.t.Errorf("%s: got %q, want %q\n%s", line, got, outcome, stderr)
	}
	return stderr
}

func (b *bench) refuse(key kmsg.Key, code *kerr.Error) (remove func()) {
	return b.Inject(brokerlab.Fault{Keys: []kmsg.Key{key}, Code: code.Code})
}

func TestANameCannotDriveTheTerminal(t *testing.T) {
	const name, escaped = "red\x1b[31m\nrow", `red\x1b[31m\nrow`
	onBench(t, nil, func(t *testing.T, b *bench) {
		b.check(b.CreateTopic("t", 1, 1, nil))
		b.check(kadm.NewClient(b.client()).CommitAllOffsets(t.Context(), name,
			kadm.Offsets{"t": {0: {Topic: "t", LeaderEpoch: -1}}}))
		for _, args := range [][]string{
			{"list-groups"}, {"describe-groups"}, {"lag", "-o", "tsv"}, {"route", "DescribeGroups", name, "--explain"},
			{"describe-groups", name + "-absent"}, {"delete-groups", name}, {name},
		} {
			_, stdout, stderr := b.run(args...)
			all := stdout + stderr
			if !strings.Contains(all, escaped) || strings.Contains(all, "\x1b") || strings.Contains(all, "\nrow") {
				t.Errorf("%q prints %q", args, all)
			}
		}
		var listed struct{ Results []struct{ Group string } }
		_, stdout, _ := b.run("list-groups", "-o", "json")
		err := json.Unmarshal([]byte(stdout), &listed)
		if err != nil || len(listed.Results) != 1 || listed.Results[0].Group != name {
			t.Errorf("the JSON is %s, %v", stdout, err)
		}
	})
}

func TestAHungBrokerCostsOnlyItsOwnSizes(t *testing.T) {
	onBench(t, nil, func(t *testing.T, b *bench) {
		b.want("create-topics t1 --replica-assignment 3", "0 created")
		b.want("create-topics t2 --replica-assignment 1:2:3", "0 created")
		b.check(b.HangBroker(2))
		code, stdout, _ := b.run("list-topics", "t1", "t2", "--sizes", "-o", "json")
		var report struct {
			Results []struct{ Size *int64 }
			Errors  []struct{ Broker int32 }
		}
		b.check(json.Unmarshal([]byte(stdout), &report))
		if code != app.ExitPartial || len(report.Results) != 2 || report.Results[0].Size == nil ||
			report.Results[1].Size != nil || fmt.Sprint(report.Errors) != "[{2}]" {
			t.Errorf("exit %d with %s", code, stdout)
		}
	})
}

func TestAnUnreachableClusterNamesEachAddress(t *testing.T) {
	onBench(t, nil, func(t *testing.T, b *bench) {
		b.seeds = b.Addr(1) + "," + b.Addr(2)
		b.check(errors.Join(b.StopBroker(1), b.StopBroker(2)))
		code, stdout, stderr := b.run("list-groups", "-o", "json")
		for seed := range strings.SplitSeq(b.seeds, ",") {
			if !regexp.MustCompile(seed + ` \(a seed\): TCP: .*refused`).MatchString(stderr) {
				t.Errorf("%s is not named in: %s", seed, stderr)
			}
		}
		if code != app.ExitFailed || !strings.Contains(stdout, `"code":"UNREACHABLE"`) {
			t.Errorf("exit %d with %s", code, stdout)
		}
	})
}

func TestANilStdinIsEmpty(t *testing.T) {
	var out strings.Builder
	code := Run(t.Context(), []string{"check-spec", "-", "--lab"}, Streams{Out: &out, Err: &out})
	if code != app.ExitUsage || !strings.Contains(out.String(), "empty") {
		t.Errorf("exit %d: %s", code, &out)
	}
}
