package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// The race detector misses a clash between two reads that start together, as their requests order them.
// The fake clock orders them without its knowledge.
func TestCensusReadsMayStartLate(t *testing.T) {
	for late := range 3 {
		synctest.Test(t, func(t *testing.T) {
			lab := labtest.Start(t, brokerlab.Config{Brokers: 3, InMemory: true})
			r, err := resolver.New(resolver.Config{Seeds: lab.Addrs(), Dial: lab.Dial})
			if err != nil {
				t.Fatal(err)
			}
			defer r.Close()
			s := &session{admin: admin.New(r)}
			if _, err := s.admin.CreateTopics(t.Context(), 1, 3, nil, "orders"); err != nil {
				t.Fatal(err)
			}
			v, err := s.newCensus(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			reads := []func(context.Context) error{v.readSizes, v.countGroups, v.readMinISR}
			read := reads[late]
			reads[late] = func(ctx context.Context) error {
				time.Sleep(time.Millisecond)
				return read(ctx)
			}
			if err := gather(t.Context(), reads...); err != nil {
				t.Fatal(err)
			}
			if p := v.Partitions[0]; !slices.Equal(p.Sizes, []int64{0, 0, 0}) || p.MinISR != 1 || v.Brokers[0].Groups != 0 {
				t.Errorf("with read %d late: %+v", late, v.Cluster)
			}
		})
	}
}

// Broker 3 coordinates nothing, and the cluster still lists it as in sync.
func TestCheckStopSeesACrashBeforeTheClusterDoes(t *testing.T) {
	onBench(t, map[string]string{"offsets.topic.num.partitions": "1", "broker.session.timeout.ms": "600000"}, func(t *testing.T, b *bench) {
		b.check(errors.Join(b.CreateTopic("orders", 1, 3, nil), b.MoveCoordinator("billing", 1), b.MoveController(1), b.KillBroker(3)))
		if code, stdout, stderr := b.run("check-stop", "2"); code != exitPartial || !strings.Contains(stdout, "Cannot tell") || !strings.Contains(stderr, "broker 3") {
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
			if _, err := admin.New(r).AlterPartitionAssignments(t.Context(), kadm.AlterPartitionAssignmentsReq{"audit": {0: {3}}}); err != nil {
				t.Error(err)
			}
		})
		if code, stdout, stderr := b.run("plan-balance", "--drain", "3", "--sample", "0"); code != exitFailed || !strings.Contains(stderr, "audit/0 is being reassigned") {
			t.Errorf("exit %d: %s%s", code, stdout, stderr)
		}
	})
}
