package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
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

// sessionOnOrders starts three brokers with one partition on all of them.
func sessionOnOrders(t *testing.T, settings map[string]string) (*brokerlab.Lab, *session, *strings.Builder) {
	lab := labtest.Start(t, brokerlab.Config{Brokers: 3, InMemory: true, Settings: settings})
	if err := lab.CreateTopic("orders", 1, 3, nil); err != nil {
		t.Fatal(err)
	}
	s, stdout := sessionOn(t, lab)
	return lab, s, stdout
}

func sessionOn(t *testing.T, lab *brokerlab.Lab) (*session, *strings.Builder) {
	r, err := resolver.New(resolver.Config{Seeds: lab.Addrs()[:1], Dial: lab.Dial})
	if err != nil {
		t.Fatal(err)
	}
	s, stdout, _ := bareSession(t.Context(), 0)
	s.resolver, s.admin = r, admin.New(r)
	t.Cleanup(func() {
		s.close()
		r.Close()
	})
	return s, stdout
}

// Broker 3 coordinates nothing, and the cluster still lists it as in sync.
func TestCheckStopSeesACrashBeforeTheClusterDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lab, s, stdout := sessionOnOrders(t, map[string]string{"offsets.topic.num.partitions": "1", "broker.session.timeout.ms": "600000"})
		if err := errors.Join(lab.MoveCoordinator("billing", 1), lab.MoveController(1), lab.KillBroker(3)); err != nil {
			t.Fatal(err)
		}
		s.args = []string{"2"}
		if code := s.finish(runCheckStop(s.startClock(), s)); code != exitPartial || !strings.Contains(stdout.String(), `"safe":null`) {
			t.Errorf("exit %d: %s", code, stdout)
		}
	})
}

func TestCensusSeesAReassignmentThatBeginsMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lab, s, _ := sessionOnOrders(t, nil)
		if err := errors.Join(lab.StopBroker(3), lab.CreateTopic("audit", 1, 1, nil)); err != nil {
			t.Fatal(err)
		}
		remove := lab.Inject(brokerlab.Fault{Delay: 2 * time.Second, Match: func(req kmsg.Request) bool {
			m, ok := req.(*kmsg.MetadataRequest)
			return ok && m.Topics == nil
		}})
		other, _ := sessionOn(t, lab)
		var v *census
		err := gather(t.Context(),
			func(ctx context.Context) (err error) { v, err = s.censusWithReassignments(ctx); return err },
			func(ctx context.Context) error {
				time.Sleep(100 * time.Millisecond)
				remove()
				_, err := other.admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{"audit": {0: {3}}})
				return err
			})
		if err != nil {
			t.Fatal(err)
		}
		if p := v.Partitions[0]; len(p.Replicas) != 2 || !p.Reassigning {
			t.Errorf("got %+v", p)
		}
	})
}

// The race detector misses a clash between two reads that start together, as their requests order them.
// The fake clock orders them without its knowledge.
func TestCensusReadsMayStartLate(t *testing.T) {
	for late := range 3 {
		synctest.Test(t, func(t *testing.T) {
			_, s, _ := sessionOnOrders(t, nil)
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
