package admin_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// wantTotals checks each group's lag, written ">=N" where it is incomplete.
func (l *groupLab) wantTotals(groups []admin.GroupLag, want ...string) {
	l.t.Helper()
	var got []string
	for _, g := range groups {
		lag, complete := g.Total()
		got = append(got, map[bool]string{false: ">="}[complete]+fmt.Sprint(lag))
	}
	if !slices.Equal(got, want) {
		l.t.Fatalf("the lags are %q, want %q, in %+v", got, want, groups)
	}
}

func TestLagAgreesWithKadmFromEverySeed(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("a", 3, 10, 20, 30)
		l.topic("b", 1, 5, 6, 7, 8)
		for i := range int64(12) {
			l.commit(fmt.Sprint("g", i), "b", i%5, 6, -1, 0)
			l.commit(fmt.Sprint("g", i), "a", 10, i, 2*i)
		}
		want, err := kadm.NewClient(l.others).Lag(t.Context())
		l.must(err)
		l.ResetJournal()
		for _, seed := range l.Addrs() {
			groups, err := l.newClient(resolver.Config{Seeds: []string{seed}}).Lag(t.Context())
			if err != nil || len(groups) != 12 {
				t.Fatalf("got %d groups, %v", len(groups), err)
			}
			for _, g := range groups {
				var names []string
				for _, p := range g.Partitions {
					names = append(names, fmt.Sprint(p.Topic, p.Partition))
					w := want[g.Group].Lag[p.Topic][p.Partition]
					if w.Commit.At < 0 {
						w.Lag = -1 // kadm takes the whole log for unread.
					}
					if p.Lag != w.Lag || p.Committed != w.Commit.At || p.End != w.End.Offset {
						t.Errorf("%s has %+v, and kadm %+v", g.Group, p, w)
					}
				}
				if !slices.Equal(names, []string{"a0", "a1", "a2", "b0", "b1", "b2", "b3"}) {
					t.Errorf("%s has the partitions %q", g.Group, names)
				}
			}
		}
		wrong, describes := l.Misroutes(), len(l.sent(kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe))
		if len(wrong) > 0 || describes != 3*3*2 { // seeds, brokers, probes
			t.Errorf("%d describes, where the listings' probes would do, and the misroutes %+v", describes, wrong)
		}
	})
}

func TestLagRoundTrips(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		groups := l.threeGroups()
		l.topic("wide", 3, 1, 1, 1)
		l.join(groups[2], "wide", 0, 1, 2)
		for _, tc := range []struct {
			groups     []string
			cold, warm float64
		}{{groups[2:], 8, 2}, {nil, 8, 3}} {
			client := l.newClient(resolver.Config{Seeds: l.Addrs()[:1], Dial: l.dialFar})
			lag := func() {
				_, err := client.Lag(t.Context(), tc.groups...)
				l.must(err)
			}
			if cold, warm := tripsOf(lag), tripsOf(lag); cold > tc.cold || warm != tc.warm {
				t.Errorf("the lag of %q takes %v round trips cold and %v warm, want at most %v and %v",
					tc.groups, cold, warm, tc.cold, tc.warm)
			}
		}

		client := l.newClient(resolver.Config{Dial: l.dialFar})
		for name, read := range map[string]func() error{
			"ListGroups":     func() error { _, err := client.ListGroups(t.Context()); return err },
			"ListEndOffsets": func() error { _, err := client.ListEndOffsets(t.Context(), "wide"); return err },
			"DescribeGroups": func() error { _, err := client.DescribeGroups(t.Context(), groups...); return err },
		} {
			l.must(read())
			if trips := tripsOf(func() { l.must(read()) }); trips != 1 {
				t.Errorf("a warm %s takes %v round trips", name, trips)
			}
		}
	})
}

func TestLagReadsCommitsBeforeEnds(t *testing.T) {
	// A coordinator that is too slow to be waited for needs a reading of its own.
	for _, delay := range []time.Duration{100 * time.Millisecond, time.Second} {
		withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
			l.topic("t", 3, 100)
			fast, slow := l.groupOn(1, "fast"), l.groupOn(2, "slow")
			l.commit(fast, "t", 100)
			l.commit(slow, "t", 100)
			l.must(l.MoveLeader("t", 0, 3))
			l.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Broker: 2, Delay: delay})
			time.AfterFunc(delay/2, func() {
				l.produce(l.others, "t", 10)
				caughtUp := kadm.Offsets{"t": {0: {Topic: "t", At: 110}}}
				_, _ = kadm.NewClient(l.newKgo()).CommitOffsets(t.Context(), slow, caughtUp)
			})
			groups, err := l.client.Lag(t.Context())
			if p := groups[1].Partitions[0]; err != nil || p.Committed != 110 || p.End != 110 || p.Lag != 0 {
				t.Errorf("after %v: committed %d, end %d, %v", delay, p.Committed, p.End, err)
			}
		})
	}
}

func TestLagReadsEachLogOnceThoughCoordinatorsAreSlow(t *testing.T) {
	// The leader answers before the slow coordinators do, or after them.
	for _, leaderDelay := range []time.Duration{0, 400 * time.Millisecond} {
		withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
			l.topic("t", 3, 100)
			l.must(l.MoveLeader("t", 0, 1))
			for broker := int32(1); broker <= 3; broker++ {
				l.commit(l.groupOn(broker, "g"), "t", 90)
				delay := time.Duration(broker-1) * 300 * time.Millisecond
				l.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Broker: broker, Delay: delay})
			}
			l.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Delay: leaderDelay})
			groups, err := l.client.Lag(t.Context())
			l.must(err)
			l.wantTotals(groups, "10", "10", "10")
			if sent := len(l.sent(kmsg.ListOffsets)); sent != 2 {
				t.Errorf("with %v: %d ListOffsets, want one for the start and one for the end", leaderDelay, sent)
			}
		})
	}
}

func TestLagAfterRetentionEmptiedTheLog(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t1", 3, 1000)
		l.commit("g1", "t1", 10)
		l.truncate("t1", 0, 1000)
		groups, err := l.client.Lag(t.Context(), "g1")
		if p := groups[0].Partitions[0]; err != nil || p.Lag != 0 || p.Expired() != 990 {
			t.Errorf("lag %d, expired %d, %v", p.Lag, p.Expired(), err)
		}
	})
}

func TestLagWithAnOfflinePartition(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t1", 1, 10, 10, 10)
		l.topic("t2", 3, 10)
		l.commit("g1", "t1", 5, 5, 5)
		l.commit("g2", "t2", 3)
		lost := l.ledBy("t1", 3)
		l.must(l.StopBroker(3))
		groups, err := l.client.Lag(t.Context())
		l.wantTotals(groups, ">=10", "7")
		l.wantFailures(err, fmt.Sprintf("t1/%d@3 LEADER_NOT_AVAILABLE", lost))
		p := groups[0].Partitions[lost]
		if p.Committed != 5 || p.End != -1 || p.Lag != -1 || p.Expired() != -1 || p.Err == nil {
			t.Errorf("got %+v, %+v", p, p.PartitionLog)
		}
		groups, err = l.client.TopicLag(t.Context(), []string{"t2"})
		l.wantTotals(groups, ">=0", "7")
		l.must(err)
	})
}

func TestLagWhenOneBrokerFailsListGroups(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.threeGroups()
		l.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.ListGroups}, Broker: 2, Code: kerr.UnknownServerError.Code})
		groups, err := l.client.Lag(t.Context())
		l.wantTotals(groups, "9", "9")
		l.wantFailures(err, "@2 UNKNOWN_SERVER_ERROR")
	})
}

func TestLagWhenOneGroupIsDenied(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 10)
		denied := l.groupOn(1, "secret")
		l.commit(denied, "t", 1)
		for i := range 29 {
			l.commit(fmt.Sprint("g", i), "t", 1)
		}
		l.deny(kadm.NewACLs().Groups(denied), kadm.OpAll)
		groups, err := l.client.Lag(t.Context())
		l.wantTotals(groups, append(slices.Repeat([]string{"9"}, 29), ">=0")...)
		l.wantFailures(err, denied+"@1 GROUP_AUTHORIZATION_FAILED")
	})
}

func TestLagHasTheHealthyPartWholeAtTheDeadline(t *testing.T) {
	for name, strike := range map[string]func(*brokerlab.Lab, int32) error{
		"hung": (*brokerlab.Lab).HangBroker, "killed": (*brokerlab.Lab).KillBroker,
	} {
		t.Run(name, func(t *testing.T) {
			withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
				names := l.threeGroups()
				l.must(l.MoveLeader("t", 0, 1))
				_, err := l.client.Lag(t.Context())
				l.must(err, strike(l.Lab, 3))

				start := time.Now()
				groups, err := l.client.Lag(l.within(time.Second))
				l.wantTotals(groups, "9", "9")
				f, ok := errors.AsType[*resolver.ItemError](err)
				if !ok || f.Broker != 3 || time.Since(start) > time.Second {
					t.Errorf("after %v: %v", time.Since(start), err)
				}
				groups, err = l.client.Lag(l.within(time.Second), names...)
				l.wantTotals(groups, "9", "9", ">=0")
				if f, ok := errors.AsType[*resolver.ItemError](err); !ok || f.Broker != 3 || f.Item.Name != names[2] {
					t.Errorf("got %v", err)
				}

				// Given time for the failover, the same call is whole.
				groups, err = l.client.Lag(l.within(time.Minute))
				l.wantTotals(groups, "9", "9", "9")
				l.must(err)
			})
		})
	}
}
