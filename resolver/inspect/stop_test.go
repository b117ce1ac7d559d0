package inspect_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

// noQuorum leaves the partitions as the only reason not to stop a second of three brokers.
func noQuorum() []kmsg.Key { return []kmsg.Key{kmsg.DescribeQuorum} }

func TestCheckStopSaysWhatIsWrongAlready(t *testing.T) {
	for cause, harm := range map[string]func(*site) error{
		"broker-down": func(s *site) error { return s.StopBroker(3) },
		"disk-failed": func(s *site) error { return s.FailDisk(3, "/a") },
	} {
		onSite(t, brokerlab.Config{Settings: twoDisks(), RemovedAPIs: noQuorum()}, func(s *site) {
			s.topic("orders", 1, on(1, 2, 3))
			s.must(harm(s))
			check, err := inspect.CheckStop(s.t.Context(), s.inspector(), inspect.StopOptions{}, 2)
			s.must(err)
			if check.Safe != diagnose.Yes || len(check.OneCopy) != 1 {
				t.Errorf("with %s: %+v", cause, check)
			}
			want := []string{"warning would-leave-one-copy broker 2", "critical " + cause + " broker 3"}
			s.wantFindings(check.Warnings, want, "orders: 0", "orders/0")
		})
	}
}

func TestCheckStopTakesNoCachedMetadata(t *testing.T) {
	onSite(t, brokerlab.Config{RemovedAPIs: noQuorum()}, func(s *site) {
		client := s.inspector().With(admin.MetadataMaxAge(time.Hour))
		_, err := client.Metadata(s.t.Context())
		s.must(err)
		s.topic("orders", 1, on(2))
		check, err := inspect.CheckStop(s.t.Context(), client, inspect.StopOptions{}, 2)
		if err != nil || check.Safe != diagnose.No {
			t.Errorf("got %+v, %v", check, err)
		}
	})
}

func TestCheckStopCannotTellWhileABrokerIsSilent(t *testing.T) {
	onSite(t, brokerlab.Config{RemovedAPIs: noQuorum()}, func(s *site) {
		s.topic("orders", 2, on(1, 2, 3))
		s.must(s.HangBroker(3))
		start := time.Now()
		check, err := inspect.CheckStop(s.t.Context(), s.inspector(), inspect.StopOptions{}, 2)
		if err == nil || check.Safe != diagnose.CannotTell || time.Since(start) > 3*time.Second {
			t.Errorf("after %v: %+v, %v", time.Since(start), check, err)
		}
		s.wantFindings(check.Warnings, []string{"critical broker-silent broker 3"})
	})
}

func TestCheckStopSaysWhyAControllerMayBeUnknown(t *testing.T) {
	onSite(t, brokerlab.Config{KRaft: true}, func(s *site) {
		s.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.DescribeQuorum}, Code: kerr.ClusterAuthorizationFailed.Code})
		check, err := inspect.CheckStop(s.t.Context(), s.inspector(), inspect.StopOptions{}, 100)
		if check != nil || !errors.Is(err, kerr.ClusterAuthorizationFailed) {
			t.Errorf("got %+v, %v", check, err)
		}
		_, err = inspect.CheckStop(s.t.Context(), s.inspector(), inspect.StopOptions{})
		if !errors.Is(err, resolver.ErrInvalidArgument) {
			t.Errorf("with no broker: %v", err)
		}
	})
}
