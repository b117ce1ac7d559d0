package cli

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// Broker 3 coordinates nothing, and the cluster still lists it as in sync and as a voter that is caught up.
func TestCheckStopSeesACrashBeforeTheClusterDoes(t *testing.T) {
	settings := map[string]string{"offsets.topic.num.partitions": "1", "broker.session.timeout.ms": "600000"}
	onBench(t, settings, func(t *testing.T, b *bench) {
		b.check(errors.Join(b.CreateTopic("orders", 1, 3, nil), b.MoveCoordinator("billing", 1), b.MoveController(1)))
		b.check(b.KillBroker(3))
		code, stdout, stderr := b.run("check-stop", "2")
		if code != app.ExitFailed || !strings.Contains(stdout, "lose-quorum") || !strings.Contains(stderr, "broker 3") {
			t.Errorf("exit %d: %s%s", code, stdout, stderr)
		}
	})
}

func TestPlanBalanceSeesAReassignmentThatBeginsMeanwhile(t *testing.T) {
	onBench(t, nil, func(t *testing.T, b *bench) {
		b.check(errors.Join(b.StopBroker(3), b.CreateTopic("audit", 1, 1, nil)))
		r, err := resolver.New(resolver.Config{Seeds: b.Addrs()[:1], Dial: b.Dial})
		b.check(err)
		defer r.Close()
		remove := b.Inject(brokerlab.Fault{Delay: 2 * time.Second, Match: func(req kmsg.Request) bool {
			m, ok := req.(*kmsg.MetadataRequest)
			return ok && m.Topics == nil
		}})
		var meanwhile sync.WaitGroup
		defer meanwhile.Wait()
		meanwhile.Go(func() {
			time.Sleep(100 * time.Millisecond)
			remove()
			move := kadm.AlterPartitionAssignmentsReq{"audit": {0: {3}}}
			if _, err := admin.New(r).AlterPartitionAssignments(t.Context(), move); err != nil {
				t.Error(err)
			}
		})
		code, stdout, stderr := b.run("plan-balance", "--drain", "3", "--sample", "0")
		if code != app.ExitFailed || !strings.Contains(stderr, "audit/0 is being reassigned") {
			t.Errorf("exit %d: %s%s", code, stdout, stderr)
		}
	})
}

func TestHealthWaitsThroughARestart(t *testing.T) {
	onBench(t, nil, func(t *testing.T, b *bench) {
		b.check(errors.Join(b.CreateTopic("orders", 3, 3, nil), b.StopBroker(3)))
		code, stdout, stderr := b.run("health", "--wait", "--wait-timeout", "9s")
		if code != app.ExitFailed || !strings.Contains(stdout, "broker-down") || !strings.Contains(stderr, "gave up") {
			t.Errorf("exit %d: %s%s", code, stdout, stderr)
		}

		// For a while, the only seed is down too.
		b.check(b.StopBroker(1))
		time.AfterFunc(20*time.Second, func() { b.check(b.StartBroker(1)) })
		time.AfterFunc(40*time.Second, func() { b.check(b.StartBroker(3)) })
		code, stdout, stderr = b.run("health", "--wait", "--strict")
		if code != app.ExitOK || !strings.HasPrefix(stdout, "Healthy") || strings.Count(stderr, "broker-down") != 1 {
			t.Errorf("exit %d: %s%s", code, stdout, stderr)
		}
	})
}

func TestAnEmptyAnswerSaysThatItCoversOnlyWhatIsVisible(t *testing.T) {
	onSampleCluster(t, brokerlab.Config{}, func(c *sampleCluster) {
		c.do("create-acls --deny-principal User:ANONYMOUS --operation all --topic *")
		c.Settle()
		for _, line := range []string{
			"find-hanging-transactions", "describe-topics --unavailable-partitions", "list-topics", "list-offsets",
			"list-groups --pattern hidden",
		} {
			_, stdout, stderr := c.run(strings.Fields(line)...)
			if !strings.Contains(stdout+stderr, "that this user may describe") {
				t.Errorf("%s: %q, %q", line, stdout, stderr)
			}
		}
	})
}

func TestADenialOrAnAbsenceIsPutPlainly(t *testing.T) {
	onSampleCluster(t, brokerlab.Config{}, func(c *sampleCluster) {
		c.do("create-acls --deny-principal User:ANONYMOUS --operation read --topic orders")
		c.do("create-acls --deny-principal User:ANONYMOUS --operation all --topic order --group biling")
		c.Settle()
		for line, want := range map[string]string{
			"read-records orders":   "this user lacks Read on the topic",
			"read-records audit:99": "there is no such topic or partition",
			"read-records order":    "or the name is mistyped",
			"lag biling":            "or the name is mistyped",
		} {
			if _, _, stderr := c.run(strings.Fields(line)...); !strings.Contains(stderr, want) {
				t.Errorf("%s: %q", line, stderr)
			}
		}
	})
}
