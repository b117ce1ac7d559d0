package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/cli/internal/app"
)

func TestAnInterruptedWriteSaysThatItsOutcomeIsUnknown(t *testing.T) {
	onBench(t, nil, func(t *testing.T, b *bench) {
		ctx, interrupt := context.WithCancel(t.Context())
		b.ctx = ctx
		b.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Delay: time.Minute})
		time.AfterFunc(time.Second, interrupt)
		if stderr := b.want("create-topics t", "130 unknown"); !strings.Contains(stderr, "outcome unknown") {
			t.Error(stderr)
		}
	})
}

func TestALostReplyIsReadBack(t *testing.T) {
	onBench(t, nil, func(_ *testing.T, b *bench) {
		b.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.CreateTopics, kmsg.DeleteTopics}, Drop: true, AfterApply: true})
		b.want("create-topics t1 t2", "0 created created")
		b.want("delete-topics t2 --yes", "0 deleted")
	})
}

// Exit code 1 would say that nothing was done.
func TestAWriteThatABrokerDoesNotShowYetIsStillDone(t *testing.T) {
	onBench(t, map[string]string{"super.users": "User:ANONYMOUS"}, func(_ *testing.T, b *bench) {
		b.stdin = "hunter2"
		b.want("alter-users old --password-file - --mechanism SCRAM-SHA-256", "0 created")
		b.want("alter-users old --password-file - --mechanism SCRAM-SHA-512", "0 created")
		b.check(b.DelayMetadata(3, time.Hour))
		b.want("create-topics t", "3 created")
		b.want("create-acls --allow-principal User:a --topic t --operation read", "3 created")
		b.want("alter-quotas --user a --set producer_byte_rate=10", "3 changed")
		b.want("alter-users new --password-file -", "3 created")
		b.want("alter-users old --delete --yes", "3 deleted failed") // the first takes all of the time
	})
}

func TestARefusedWriteShowsItsItems(t *testing.T) {
	onBench(t, map[string]string{"super.users": "User:ANONYMOUS"}, func(_ *testing.T, b *bench) {
		b.want("create-topics t --partitions 1", "0 created")
		b.want("reset-offsets g --topic t --to-earliest --create --yes", "0 changed")
		b.want("delete-groups g --dry-run", "0 planned")
		b.refuse(kmsg.DeleteGroups, kerr.GroupAuthorizationFailed)
		b.want("delete-groups g --yes", "1 failed")

		const rule = " --allow-principal User:a --topic t --operation read"
		b.want("create-acls --dry-run"+rule, "0 planned")
		remove := b.refuse(kmsg.CreateACLs, kerr.ClusterAuthorizationFailed)
		b.want("create-acls"+rule, "1 failed")
		remove()
		b.want("create-acls"+rule, "0 created")
		b.refuse(kmsg.DeleteACLs, kerr.RequestTimedOut)
		b.want("delete-acls --yes"+rule, "1 unknown")
	})
}

// onMove has t/0 on broker 1, and on stdin a plan for broker 2, which copies nothing.
func onMove(t *testing.T, test func(t *testing.T, b *bench)) {
	onBench(t, nil, func(t *testing.T, b *bench) {
		b.want("create-topics t --replica-assignment 1", "0 created")
		b.check(b.client().ProduceSync(t.Context(), &kgo.Record{Topic: "t"}).FirstErr())
		b.check(b.PauseReplication(2))
		b.stdin = `{"partitions":[{"topic":"t","partition":0,"replicas":[2]}]}`
		test(t, b)
	})
}

func TestACancelThatWasNeverSentIsNotCancelled(t *testing.T) {
	onMove(t, func(_ *testing.T, b *bench) {
		b.want("reassign-partitions - --yes", "0 moving")
		var listings atomic.Int32
		b.Inject(brokerlab.Fault{
			Keys: []kmsg.Key{kmsg.ListPartitionReassignments}, Code: kerr.ClusterAuthorizationFailed.Code,
			Match: func(kmsg.Request) bool { return listings.Add(1) > 1 }, // the first is the plan's
		})
		b.want("reassign-partitions - --cancel --yes", "1 failed")
	})
}

func TestACancelThatABrokerDoesNotShowYetIsCancelled(t *testing.T) {
	onMove(t, func(_ *testing.T, b *bench) {
		b.want("reassign-partitions - --yes", "0 moving")
		b.check(b.DelayMetadata(3, time.Hour))
		b.want("reassign-partitions - --cancel --yes", "3 cancelled")
	})
}

func TestTheThrottleStaysForAMoveThatMayStillStart(t *testing.T) {
	onMove(t, func(t *testing.T, b *bench) {
		remove := b.refuse(kmsg.AlterPartitionAssignments, kerr.RequestTimedOut)
		b.want("reassign-partitions - --throttle 1000 --yes", "1 unknown")
		remove()
		if _, configs, _ := b.run("describe-configs", "--broker", "1"); !strings.Contains(configs, "throttled.rate") {
			t.Error("the throttle is gone")
		}
		b.want("reassign-partitions - --verify", "1 differs")
		if _, configs, _ := b.run("describe-configs"); strings.Contains(configs, "throttled") {
			t.Errorf("--verify left:\n%s", configs)
		}
	})
}

func TestASecondRollbackPlanSaysWhatItLacks(t *testing.T) {
	onMove(t, func(t *testing.T, b *bench) {
		first := b.want("reassign-partitions - --yes", "0 moving")
		second := b.want("reassign-partitions - --yes", "0 moving")
		if strings.Contains(first, "first run") || !strings.Contains(second, "first run") {
			t.Errorf("the first run says:\n%sand the second:\n%s", first, second)
		}
	})
}

func TestABadWaitTimeoutMovesNothing(t *testing.T) {
	onMove(t, func(_ *testing.T, b *bench) {
		b.want("reassign-partitions - --yes --wait --wait-timeout -1s", "2")
		b.want("list-reassignments", "0")
	})
}

func TestVerifyNeedsNoWritableStateDirectory(t *testing.T) {
	onMove(t, func(t *testing.T, b *bench) {
		b.want("reassign-partitions - --verify", "1 differs")
		if _, err := os.Stat(filepath.Join(os.Getenv("XDG_STATE_HOME"), "kroute")); err == nil {
			t.Error("the directory was created")
		}
	})
}

// onDirs has t/0 in /a on broker 2.
func onDirs(t *testing.T, test func(t *testing.T, b *bench)) {
	onBench(t, map[string]string{"log.dirs": "/a,/b"}, func(t *testing.T, b *bench) {
		b.want("create-topics t --replica-assignment 1:2", "0 created")
		code, _, stderr := b.run("alter-log-dirs", "t", "--broker", "2", "--dir", "/a", "--wait")
		if code != app.ExitOK {
			t.Fatal(stderr)
		}
		test(t, b)
	})
}

func TestADirectoryThatCannotBeReadIsNotVerified(t *testing.T) {
	onDirs(t, func(_ *testing.T, b *bench) {
		b.stdin = `{"partitions":[{"topic":"t","partition":0,"replicas":[1,2],"log_dirs":["any","/b"]}]}`
		b.want("reassign-partitions - --verify", "1 differs")
		b.refuse(kmsg.DescribeLogDirs, kerr.ClusterAuthorizationFailed)
		b.want("reassign-partitions - --verify", "1 unknown")
		b.want("reassign-partitions - --cancel --yes", "1 unknown")
	})
}

func TestACopyThatEndsElsewhereHasFailed(t *testing.T) {
	onDirs(t, func(_ *testing.T, b *bench) {
		// Someone moves it back before the first poll is answered.
		var reads atomic.Int32
		b.Inject(brokerlab.Fault{
			Keys: []kmsg.Key{kmsg.DescribeLogDirs}, Delay: 5 * time.Second, Count: 1,
			Match: func(kmsg.Request) bool { return reads.Add(1) == 3 }, // after the plan and its second look
		})
		undone := make(chan struct{})
		time.AfterFunc(2*time.Second, func() {
			defer close(undone)
			b.want("alter-log-dirs t --broker 2 --dir /a --wait", "0 moved")
		})
		b.want("alter-log-dirs t --broker 2 --dir /b --wait", "1 failed")
		<-undone
	})
}

func TestInputThatKafkaWouldNeverMatchIsRefused(t *testing.T) {
	onBench(t, map[string]string{"super.users": "User:ANONYMOUS"}, func(t *testing.T, b *bench) {
		const deny = "create-acls --deny-principal User:a --topic t --operation read --deny-host "
		for host, spelling := range map[string]string{
			"2001:DB8::1": "2001:db8:0:0:0:0:0:1", "::ffff:10.0.0.1": "10.0.0.1",
		} {
			if stderr := b.want(deny+host, "2"); !strings.Contains(stderr, "write "+spelling+"\n") {
				t.Error(stderr)
			}
			b.want(deny+spelling, "0 created")
		}
		b.want(deny+"10.0.0.1/wide", "2")

		b.stdin = "contrase\xf1a" // Latin-1
		b.want("alter-users a --password-file -", "2")
	})
}

func TestAPlugInsSecretIsNotShownInAPlan(t *testing.T) {
	onBench(t, nil, func(t *testing.T, b *bench) {
		b.stdin = "rsm.config.aws.secret.access.key=hunter2"
		code, stdout, stderr := b.run("alter-configs", "--broker", "1", "--add-config-file", "-", "--dry-run",
			"--read-only")
		if code != app.ExitOK || !strings.Contains(stdout, "(hidden)") || strings.Contains(stdout+stderr, "hunter2") {
			t.Errorf("exit %d\n%s%s", code, stdout, stderr)
		}
	})
}

func TestSkippedRowsOfAnOffsetsFileAreNamed(t *testing.T) {
	onBench(t, nil, func(t *testing.T, b *bench) {
		b.want("create-topics t --partitions 2", "0 created")
		b.stdin = "billing,t,0,0\nBilling,t,1,0\n"
		code, _, stderr := b.run("reset-offsets", "billing", "--from-file", "-", "--create", "--dry-run")
		if code != app.ExitOK ||
			!strings.Contains(stderr, `Skipped 1 row of other groups, such as "Billing" on line 2.`) {
			t.Errorf("exit %d\n%s", code, stderr)
		}
	})
}

func TestAWriteSaysWhatItMeans(t *testing.T) {
	onSampleCluster(t, brokerlab.Config{}, func(c *sampleCluster) {
		c.do("create-topics two --partitions 2")
		c.do("reset-offsets new --create --topic two --to-earliest --yes")
		for line, want := range map[string]string{
			"reset-offsets new --topic twoo --to-earliest":             "there is no such topic",
			"reset-offsets new --topic two:9 --to-earliest":            "there is no such topic or partition",
			"alter-configs --topic twoo --set segment.ms=1h":           `there is no topic "twoo"`,
			"delete-offsets new --topic two":                           "two/0, two/1 (each): ",
			"alter-configs --topic two --set segment.ms=1h,a=b":        "give each key by itself",
			"alter-configs --broker-defaults --set log.retention.ms=1": "broker defaults: log.retention.ms",

			"create-acls --allow-principal User:a --topic t --allow-host db --operation read": `"db" to READ`,
		} {
			if _, _, stderr := c.run(strings.Fields(line)...); !strings.Contains(stderr, want) {
				t.Errorf("%s: %q lacks %q", line, stderr, want)
			}
		}
	})
}
