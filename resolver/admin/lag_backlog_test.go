package admin_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

func many(age time.Duration) []time.Duration { return slices.Repeat([]time.Duration{age}, 50) }

// holds reports whether got is what a test wants: an estimate close to an exact
// age, or else a range with bounds close to the wanted ones.
func holds(got, want admin.Age) bool {
	near := func(got, want time.Duration, share float64) bool {
		return got == want || want < admin.Forever && (got-want).Abs() <= max(time.Second, scale(want, share))
	}
	estimate, ok := got.Estimate()
	if want.Min == want.Max {
		return ok && near(estimate, want.Min, 0.05)
	}
	return !ok && near(got.Min, want.Min, 0.1) && near(got.Max, want.Max, 0.1)
}

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

func exactly(d time.Duration) admin.Age { return admin.Age{Min: d, Max: d} }

// Each scene is read in three ways: for a named group, for all groups, and with only Describe.
func TestAgesWhereTheSearchMisleads(t *testing.T) {
	unknown := admin.Age{Max: admin.Forever}
	for name, tc := range map[string]struct {
		configs              map[string]string
		scene                func(l *groupLab) (commit int64)
		named, all, describe admin.Age
	}{
		"in a burst": {
			scene: func(l *groupLab) int64 {
				l.produceAged("t", 0, slices.Concat(many(5*time.Hour), many(time.Hour), many(time.Minute))...)
				return 75
			},
			named: exactly(time.Hour), all: exactly(time.Hour), describe: exactly(time.Hour),
		},
		"before a last marker": {
			scene: func(l *groupLab) int64 {
				l.transact("x", "t", 5)()
				time.Sleep(time.Hour)
				return 5
			},
			describe: admin.Age{Max: time.Hour},
		},
		"before an old marker and new records": {
			scene: func(l *groupLab) int64 {
				l.transact("x", "t", 5)()
				time.Sleep(time.Hour)
				l.transact("y", "t", 5)()
				time.Sleep(time.Minute)
				return 5
			},
			named: exactly(time.Minute), all: exactly(time.Minute), describe: admin.Age{Max: time.Hour},
		},
		"before an open transaction": {
			scene: func(l *groupLab) int64 {
				l.transact("x", "t", 50)
				time.Sleep(time.Minute)
				return 0
			},
			named: exactly(time.Minute), all: exactly(time.Minute), describe: exactly(time.Minute),
		},
		"before the last record": {
			scene: func(l *groupLab) int64 {
				l.produceAged("t", 0, many(time.Hour)...)
				return 49
			},
			named: exactly(time.Hour), all: exactly(time.Hour), describe: admin.Age{Max: time.Hour},
		},
		"old events written late": {
			scene: func(l *groupLab) int64 {
				l.produceAged("t", 0, slices.Concat(many(time.Minute), many(time.Hour))...)
				return 60
			},
			named: exactly(time.Hour), all: exactly(time.Minute), describe: exactly(time.Minute),
		},
		"timestamps in the future": {
			scene: func(l *groupLab) int64 {
				l.produceAged("t", 0, many(-10*time.Minute)...)
				return 10
			},
			named: unknown, all: unknown, describe: unknown,
		},
		"no timestamps": {
			scene: func(l *groupLab) int64 {
				l.produceAged("t", 0, many(time.Since(time.UnixMilli(-1)))...)
				return 10
			},
			configs: map[string]string{"retention.ms": "-1"},
			named:   unknown, all: unknown, describe: unknown,
		},
	} {
		t.Run(name, func(t *testing.T) {
			withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
				l.must(l.CreateTopic("t", 1, 3, tc.configs))
				l.commit("g", "t", tc.scene(l))
				check := func(how string, want admin.Age, groups ...string) {
					if got := l.sample(inspect.LagQuery{Groups: groups, Behind: true}).Backlog.Age; !holds(got, want) {
						t.Errorf("%s: got %v, want %v", how, got, want)
					}
				}
				check("named", tc.named, "g")
				check("all", tc.all)
				l.describeOnly("t")
				check("with only Describe", tc.describe, "g")
			})
		})
	}
}

// A share group's start offset can stay far behind what it has acknowledged.
func TestAnAgeBehindAcknowledgedRecordsIsOnlyAnUpperBound(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.must(l.CreateTopic("t", 1, 3, nil))
		l.produceAged("t", 0, slices.Concat(many(time.Hour), many(time.Minute))...)
		l.commit("g", "t", 10)
		groups, err := l.client.Lag(t.Context(), "g")
		l.must(err)
		groups[0].Partitions[0].Lag = 1
		backlogs, err := l.client.NewBacklogReader().Read(t.Context(), groups, admin.BacklogOptions{Exact: true})
		l.must(err)
		if got, want := backlogs.Groups[0].Age, (admin.Age{Max: time.Hour}); !holds(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestAnAgeBeforeAllThatCompactionHasLeft(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.must(l.CreateTopic("t", 1, 3, map[string]string{"cleanup.policy": "compact", "segment.ms": "1000"}))
		for range 2 {
			l.produceAged("t", 0, many(0)...)
			time.Sleep(30 * time.Minute)
		}
		l.commit("g", "t", 10)
		l.deny(kadm.NewACLs().Topics("t"), kadm.OpRead)
		got := l.sample(inspect.LagQuery{Behind: true}).Backlog.Age
		if want := (admin.Age{Min: time.Hour, Max: admin.Forever}); !holds(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestAMarkerDoesNotHideTheOldestPartition(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.must(l.CreateTopic("t", 2, 3, nil))
		l.abort("t", 50)
		time.Sleep(time.Hour)
		l.produceAged("t", 1, slices.Concat(many(20*time.Minute), many(10*time.Minute))...)
		l.commit("g", "t", 0, 60)
		topic := l.sample(inspect.LagQuery{Behind: true}).Backlog.Topics[0]
		if topic.Partition != 1 || !holds(topic.Age, exactly(10*time.Minute)) ||
			!holds(topic.RetentionAge, exactly(10*time.Minute)) {
			t.Errorf("got %+v", topic)
		}
	})
}

func TestExpiring(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		for topic, configs := range map[string]map[string]string{
			"t":       {"retention.ms": "36000000"},
			"replay":  {"retention.ms": "36000000"},
			"forever": {"retention.ms": "-1"},
			"table":   {"retention.ms": "36000000", "cleanup.policy": "compact"},
		} {
			l.must(l.CreateTopic(topic, 1, 3, configs))
			if topic == "replay" {
				l.produceAged(topic, 0, time.Minute)
			}
			l.produceAged(topic, 0, slices.Concat(many(9*time.Hour), many(2*time.Hour))...)
			l.commit("safe", topic, 60)
			if topic != "t" {
				l.commit("safe", topic, 10)
			}
		}
		l.ResetJournal()
		findings, err := inspect.Expiring(t.Context(), l.client)
		if listings := len(l.sent(kmsg.ListOffsets)); err != nil || len(findings) != 0 || listings > 3*3 {
			t.Fatalf("got %+v, %v, with %d ListOffsets", findings, err, listings)
		}
		r := l.sample(inspect.LagQuery{Groups: []string{"safe"}, Behind: true})
		if causesOf(r.Findings) != "no-members" {
			t.Errorf("got %+v", r.Findings)
		}

		l.commit("idle", "t", 10)
		l.join("live", "t", 0).commit("t", 10)
		findings, err = inspect.Expiring(t.Context(), l.client)
		if err != nil || causesOf(findings) != "expiring expiring" ||
			!strings.HasSuffix(findings[0].Summary, "in 1h.") ||
			findings[0].Subject.Name != "live" || findings[0].Severity != diagnose.Critical {
			t.Errorf("got %+v, %v", findings, err)
		}

		l.describeOnly("t")
		findings, err = inspect.Expiring(t.Context(), l.client)
		wantCodes(t, err, "topic t TOPIC_AUTHORIZATION_FAILED")
		_, known := l.sample(inspect.LagQuery{Groups: []string{"idle"}, Behind: true}).Backlog.ExpiresIn()
		if known || len(findings) > 0 {
			t.Errorf("without the retention, the expiry is known or there are %+v", findings)
		}
	})
}

func TestALiveGroupThatHasLostRecordsIsNotHealthy(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 100)
		l.join("stuck", "t", 0).commit("t", 10)
		l.join("before-a-marker", "t", 0).commit("t", 99)
		l.commit("idle", "t", 10)
		l.truncate("t", 0, 100)
		report, err := inspect.Health(t.Context(), l.client, inspect.HealthOptions{})
		l.must(err)
		metrics, err := inspect.NewMetricsCollector(l.client, inspect.MetricsQuery{}).Collect(t.Context())
		l.must(err)
		for _, findings := range [][]diagnose.Finding{report.Findings, metrics.Findings} {
			if causesOf(findings) != "expired" || findings[0].Subject.Name != "stuck" {
				t.Errorf("got %+v", findings)
			}
		}
	})
}

func TestASamplerDoesNotAskAgainForWhatItWasDenied(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 100)
		l.join("g", "t", 0).commit("t", 10)
		l.describeOnly("t")
		sampler := inspect.NewLagSampler(l.client, inspect.LagQuery{Behind: true})
		for range 5 {
			_, err := sampler.Sample(t.Context())
			l.must(err)
			time.Sleep(30 * time.Second)
		}
		if denied := len(l.sent(kmsg.Fetch, kmsg.DescribeConfigs)); denied != 2 {
			t.Errorf("%d requests were denied, want one of each kind", denied)
		}
	})
}

func TestASilentLeaderCostsOnlyItsOwnAges(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		for broker, topic := range []string{"a", "b"} {
			l.must(l.CreateTopic(topic, 1, 3, nil), l.MoveLeader(topic, 0, int32(broker+1)))
			l.produceAged(topic, 0, slices.Concat(many(3*time.Hour), many(2*time.Hour))...)
			l.commit(topic, topic, 60)
		}
		groups, err := l.client.Lag(t.Context())
		l.must(err)
		l.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.ListOffsets, kmsg.Fetch}, Broker: 2, Delay: time.Hour})
		backlogs, err := l.client.NewBacklogReader().Read(t.Context(), groups, admin.BacklogOptions{})
		wantCodes(t, err, "b/0 TIMEOUT")
		a, b := backlogs.Groups[0].Age, backlogs.Groups[1].Age
		if !holds(a, exactly(2*time.Hour)) || b.Max < admin.Forever {
			t.Errorf("got %v and %v", a, b)
		}
	})
}
