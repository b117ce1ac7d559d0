package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/cli/internal/app"
)

// A writeCase is one way to use a write command on the sample cluster.
type writeCase struct {
	line, stdin string
	// before prepares the cluster, and meanwhile is someone else's change to what the plan is about.
	before, meanwhile func(c *sampleCluster)
	// risks are those of the plan. undo says whether the write can be undone.
	risks string
	undo  bool
}

func lines(lines ...string) func(*sampleCluster) { return func(c *sampleCluster) { c.do(lines...) } }

func moveAudit(to int) string {
	return fmt.Sprintf(`{"partitions":[{"topic":"audit","partition":0,"replicas":[%d]}]}`, to)
}

func reassignAudit(to int, flags string) func(*sampleCluster) {
	return func(c *sampleCluster) {
		c.stdin = moveAudit(to)
		c.do("reassign-partitions - " + flags)
	}
}

func writeCases() []writeCase {
	const rule = " --allow-principal User:alice --topic orders --operation "
	recreateAudit := lines("delete-topics audit", "create-topics audit --replica-assignment 3")
	commit := lines("reset-offsets billing --topic audit --to-offset 7")
	return []writeCase{
		{line: "create-topics new --partitions 2", meanwhile: lines("create-topics new --partitions 1")},
		{line: "delete-topics audit", risks: "deletes-records", meanwhile: recreateAudit},
		{line: "create-partitions audit --partitions 4", meanwhile: lines("create-partitions audit --partitions 2")},
		{line: "create-partitions audit --partitions 4", meanwhile: recreateAudit},
		{line: "delete-records audit --offset 5", risks: "deletes-records", meanwhile: func(c *sampleCluster) {
			recreateAudit(c)
			c.produce("audit", 0, nil)
		}},
		{
			line: "alter-configs --topic orders --set retention.ms=1h --set segment.ms=1d", risks: "deletes-records",
			meanwhile: lines("alter-configs --topic orders --set retention.ms=30d --set segment.ms=2d"), undo: true,
		},
		{
			line: "apply-spec -", stdin: "version: 1\ntopics: [{name: audit, configs: {retention.ms: 1h}}]",
			risks: "deletes-records", meanwhile: recreateAudit, undo: true,
		},
		{line: "alter-configs --topic audit --set retention.ms=30d", meanwhile: recreateAudit, undo: true},
		{
			line:      "alter-configs --broker-defaults --set log.retention.ms=30d",
			meanwhile: lines("alter-configs --broker-defaults --set log.retention.ms=60d"), undo: true,
		},
		{line: "reset-offsets billing --all-topics --to-latest", risks: "skips-or-replays", meanwhile: commit,
			undo: true},
		{line: "delete-offsets billing --topic audit", risks: "deletes-offsets", meanwhile: commit, undo: true},
		{line: "delete-groups billing", risks: "deletes-offsets", meanwhile: commit, undo: true},
		{
			line: "delete-groups billing", risks: "deletes-offsets", undo: true,
			meanwhile: func(c *sampleCluster) { c.join("billing") },
		},
		{line: "remove-members workers --all", meanwhile: func(c *sampleCluster) { c.join("workers") }},
		{line: "create-acls" + rule + "write", meanwhile: lines("create-acls" + rule + "write"), undo: true},
		{
			line: "delete-acls" + rule + "read --operation write", risks: "locks-out", undo: true,
			meanwhile: lines("delete-acls"+rule+"read", "create-acls"+rule+"write"),
		},
		{
			line:      "alter-quotas --user alice --set producer_byte_rate=5",
			meanwhile: lines("alter-quotas --user alice --delete producer_byte_rate"), undo: true,
		},
		{
			line: "alter-users alice --password-file -", stdin: "secret", risks: "locks-out",
			meanwhile: lines("alter-users alice --password-file - --iterations 5000"),
		},
		{
			line: "abort-transaction orders:0 --start-offset 10 --force", risks: "irreversible",
			// The producer starts again, which ends its transaction, and opens another.
			meanwhile: func(c *sampleCluster) { c.produce("orders", 0, c.beginTransaction("checkout")) },
		},
		{
			line: "terminate-transaction checkout", risks: "irreversible",
			meanwhile: func(c *sampleCluster) { c.produce("orders", 0, c.beginTransaction("checkout")) },
		},
		{
			line: "unregister-broker 4", risks: "irreversible",
			before: func(c *sampleCluster) {
				id, err := c.AddBroker()
				c.check(errors.Join(err, c.StopBroker(id)))
			},
			meanwhile: func(c *sampleCluster) { c.check(c.StartBroker(4)) },
		},
		{
			line: "update-features --feature group.version=0 --downgrade", risks: "locks-out",
			meanwhile: lines("update-features --feature group.version=0 --downgrade"),
		},
		{
			line:   "elect-leaders orders:0",
			before: func(c *sampleCluster) { c.check(c.MoveLeader("orders", 0, 2)) },
			meanwhile: func(c *sampleCluster) {
				c.stdin = `{"partitions":[{"topic":"orders","partition":0,"replicas":[3,2,1]}]}`
				c.do("reassign-partitions - --wait")
			},
		},
		{
			line:   "alter-log-dirs audit --broker 3 --dir /b --wait",
			before: lines("alter-log-dirs audit --broker 3 --dir /a --wait"), undo: true,
			meanwhile: func(c *sampleCluster) {
				recreateAudit(c)
				c.do("alter-log-dirs audit --broker 3 --dir /a --wait")
			},
		},
		{line: "reassign-partitions - --wait", stdin: moveAudit(2), meanwhile: reassignAudit(1, "--wait"), undo: true},
		{
			line: "undo", before: lines("alter-quotas --user alice --set producer_byte_rate=5"), undo: true,
			meanwhile: lines("alter-quotas --user alice --set producer_byte_rate=6"),
		},
	}
}

func TestEveryWriteHasACase(t *testing.T) {
	for _, command := range commands() {
		covered := slices.ContainsFunc(writeCases(), func(w writeCase) bool { return w.command() == command.Name })
		covered = covered || needsDynamicQuorum(command)
		if command.Writes() && !command.Offline && !covered && !needsLogin(command) {
			t.Errorf("writeCases has no line for %s", command.Name)
		}
	}
}

func (w writeCase) command() string { return strings.Fields(w.line)[0] }

func forEveryWrite(t *testing.T, test func(c *sampleCluster, w writeCase)) {
	for _, w := range writeCases() {
		t.Run(w.command(), func(t *testing.T) {
			onSampleCluster(t, brokerlab.Config{KRaft: true}, func(c *sampleCluster) {
				if w.before != nil {
					w.before(c)
				}
				c.stdin = w.stdin
				test(c, w)
			})
		})
	}
}

func TestEveryDryRunChangesNothingAndNamesItsRisks(t *testing.T) {
	forEveryWrite(t, func(c *sampleCluster, w writeCase) {
		before := c.snapshot()
		code, stdout, stderr := c.run(strings.Fields(w.line + " --dry-run")...)
		c.wantSnapshot(before)

		var risks []string
		for line := range strings.Lines(stdout) {
			if risk, ok := strings.CutPrefix(line, "Risk: "); ok {
				risks = append(risks, strings.TrimSpace(risk))
			}
		}
		if code != 0 || strings.Join(risks, " ") != w.risks || strings.Contains(stdout, "No undo: ") == w.undo {
			c.t.Errorf("exit %d, want the risks %q and undo %v:\n%s%s", code, w.risks, w.undo, stdout, stderr)
		}
	})
}

func TestEveryDryRunFailsWhereTheWriteWouldForWantOfARight(t *testing.T) {
	forEveryWrite(t, func(c *sampleCluster, w writeCase) {
		// Everyone keeps only the right to look.
		const everything = " --allow-principal User:* --topic * --group * --transactional-id * --cluster"
		c.do("create-acls --operation describe" + everything)
		c.do("create-acls --operation describe_configs --allow-principal User:* --topic * --group * --cluster")
		c.do("delete-acls --operation all" + everything)
		flags := []string{" --dry-run", " --yes"}
		if w.command() == "terminate-transaction" {
			flags = flags[1:] // No API tells a user's rights on a transactional id.
		}
		for _, flag := range flags {
			code, stdout, stderr := c.run(strings.Fields(w.line + flag + " -o json")...)
			if code == 0 || !strings.Contains(stdout, "AUTHORIZATION_FAILED") {
				c.t.Errorf("%s: exit %d\n%s%s", flag, code, stdout, stderr)
			}
		}
	})
}

func TestEveryWriteSparesAChangeMadeAtItsPrompt(t *testing.T) {
	forEveryWrite(t, func(c *sampleCluster, w writeCase) {
		var theirs []string
		stdout, stderr := c.runAndAsk(w, func() {
			time.Sleep(time.Minute) // This is longer than --timeout.
			w.meanwhile(c)
			theirs = c.snapshot()
		})
		if theirs == nil || strings.Contains(stdout, "TIMEOUT") || strings.Contains(stderr, "To undo") {
			c.t.Fatalf("it did not ask, timed out, or kept an undo:\n%s%s", stdout, stderr)
		}
		c.wantSnapshot(theirs)
	})
}

func TestEveryWriteTakesEffectAndItsUndoLeavesNoTrace(t *testing.T) {
	forEveryWrite(t, func(c *sampleCluster, w writeCase) {
		before := c.snapshot()
		stdout, stderr := c.runAndAsk(w, func() {})
		if slices.Equal(before, c.snapshot()) || strings.Contains(stderr, "To undo: kroute undo") != w.undo {
			c.t.Fatalf("it changed nothing, or undo is not %v:\n%s%s", w.undo, stdout, stderr)
		}
		if w.undo {
			c.do("undo")
			c.wantSnapshot(before)
		}
	})
}

// runAndAsk makes a write ask, even one that has no need to, and answers yes once
// atPrompt has returned.
func (c *sampleCluster) runAndAsk(w writeCase, atPrompt func()) (stdout, stderr string) {
	asking := app.Program{Commands: commands, Dial: c.Dial}
	asking.Interactive = true
	stdin := &promptedInput{Reader: strings.NewReader(w.stdin)}
	asking.Commands = func() []*app.Command {
		all := commands()
		command := all[slices.IndexFunc(all, func(c *app.Command) bool { return c.Name == w.command() })]
		plan := command.Plan
		command.Plan = func(ctx context.Context, s *app.Session) (*app.Write, error) {
			write, err := plan(ctx, s)
			if write != nil {
				write.Ask = true
			}
			stdin.atPrompt = atPrompt
			return write, err
		}
		return all
	}
	var out, errs strings.Builder
	args := strings.Fields(w.line + " -o json -b " + c.seeds)
	asking.Run(c.ctx, args, app.Streams{In: stdin, Out: &out, Err: &errs})
	c.checkSpelling(args, out.String())
	return out.String(), errs.String()
}

// promptedInput is a file until the plan is made, and from then on a person who says yes.
type promptedInput struct {
	io.Reader
	atPrompt func()
}

func (in *promptedInput) Read(p []byte) (int, error) {
	if in.atPrompt == nil {
		return in.Reader.Read(p)
	}
	in.atPrompt()
	return copy(p, "y\n"), nil
}

func (c *sampleCluster) wantSnapshot(want []string) {
	c.t.Helper()
	if diff := cmp.Diff(want, c.snapshot()); diff != "" {
		c.t.Errorf("the cluster differs (-want +got):\n%s", diff)
	}
}

// snapshot lists all that a write can change, once any data has been copied.
func (c *sampleCluster) snapshot() []string {
	time.Sleep(5 * time.Second)
	var facts []string
	for _, read := range []string{
		"describe-configs", "describe-quotas", "list-acls", "list-users", "describe-cluster --features",
		"list-reassignments", "export-offsets", "describe-groups --members", "list-offsets orders audit",
		"describe-topics --exclude-internal", "describe-producers orders",
	} {
		_, stdout, _ := c.run(strings.Fields(read + " -o tsv")...)
		for line := range strings.Lines(stdout) {
			facts = append(facts, read+": "+line)
		}
	}
	cluster, err := c.admin.DescribeCluster(c.ctx)
	c.check(err)
	facts = append(facts, fmt.Sprint("the brokers are ", cluster.Brokers))
	topics, err := c.admin.ListTopics(c.ctx)
	c.check(err)
	for _, topic := range topics.Sorted() {
		facts = append(facts, topic.Topic+" has the id "+topic.ID.String())
	}
	dirs, err := c.admin.DescribeAllLogDirs(c.ctx, topics.TopicsSet())
	c.check(err)
	dirs.Each(func(dir kadm.DescribedLogDir) {
		dir.Topics.Each(func(p kadm.DescribedLogDirPartition) {
			facts = append(facts, fmt.Sprintf("%s/%d is in %s of broker %d", p.Topic, p.Partition, p.Dir, p.Broker))
		})
	})
	slices.Sort(facts)
	return facts
}
