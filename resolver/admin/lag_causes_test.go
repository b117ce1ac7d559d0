package admin_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

// A lagScene makes a real condition for group g, on a topic t with three
// partitions of 200 records. It is sampled twice, 10 seconds apart.
type lagScene struct {
	scene func(l *groupLab)
	// behind reads the lag as time too.
	behind bool
	// first and second are the causes of each sample. The second's findings hold mentions.
	first, second, mentions string
}

func runLagScenes(t *testing.T, scenes map[string]lagScene) {
	for name, tc := range scenes {
		t.Run(name, func(t *testing.T) {
			withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
				l.topic("t", 1, 200, 200, 200)
				tc.scene(l)
				sampler := inspect.NewLagSampler(l.client, inspect.LagQuery{Groups: []string{"g"}, Behind: tc.behind})
				var findings []diagnose.Finding
				for i, want := range []string{tc.first, tc.second} {
					time.Sleep(time.Duration(i) * diagnose.DefaultStallAfter)
					sample, _ := sampler.Sample(l.within(3 * time.Second)) // Some scenes have an outage.
					l.must(sample.Reports[0].Group.Err)
					if findings = sample.Reports[0].Findings; causesOf(findings) != want {
						t.Errorf("sample %d gives %+v, want %q", i+1, findings, want)
					}
				}
				if text := fmt.Sprint(findings); !strings.Contains(text, tc.mentions) {
					t.Errorf("%s does not mention %q", text, tc.mentions)
				}
			})
		})
	}
}

// member joins g with every partition of t, and commits.
func (l *groupLab) member(offsets ...int64) groupSeat {
	seat := l.join("g", "t", 0, 1, 2)
	seat.commit("t", offsets...)
	return seat
}

func (s groupSeat) commitSoon(offsets ...int64) {
	time.AfterFunc(5*time.Second, func() { s.commit("t", offsets...) })
}

func TestHealthyGroupsHaveNoCause(t *testing.T) {
	runLagScenes(t, map[string]lagScene{
		"caught up": {scene: func(l *groupLab) { l.member(200, 200, 200) }},
		"finished":  {scene: func(l *groupLab) { l.commit("g", "t", 200, 200, 200) }},
		"working":   {scene: func(l *groupLab) { l.member(50, 60, 70).commitSoon(51, 61, 71) }},
		"only a marker is left": {scene: func(l *groupLab) {
			l.transact("x", "t", 5)()
			l.member(205, 200, 200)
		}},
		"finished before a marker": {behind: true, scene: func(l *groupLab) {
			l.transact("x", "t", 5)()
			l.commit("g", "t", 205, 200, 200)
		}},
		"an aborted transaction is the tail": {scene: func(l *groupLab) {
			l.abort("t", 50)
			l.member(200, 200, 200)
		}},
		"a long aborted tail is not hot": {behind: true, scene: func(l *groupLab) {
			l.abort("t", 5000)
			l.member(200, 200, 200)
		}},
		"a short aborted tail without Read": {scene: func(l *groupLab) {
			l.abort("t", 5)
			l.member(200, 200, 200)
			l.describeOnly("t")
		}},
		"a record has just followed an aborted tail": {scene: func(l *groupLab) {
			l.abort("t", 50)
			l.member(200, 200, 200)
			time.AfterFunc(9*time.Second, func() { l.produce(l.others, "t", 1) })
		}},
		"a missing topic is no unreachable leader": {scene: func(l *groupLab) { l.join("g", "gone", 0) }},
	})
}

func TestLagCausesInTheGroup(t *testing.T) {
	runLagScenes(t, map[string]lagScene{
		"no members": {first: "no-members", second: "no-members", scene: func(l *groupLab) {
			l.commit("g", "t", 190, 190, 190)
		}},
		"rebalancing": {
			first: "rebalancing", second: "rebalancing", mentions: "PreparingRebalance", scene: func(l *groupLab) {
				l.member(190, 190, 190)
				second, join := l.newKgo(), joinRequest("g", "second", "consumer", subscriptionTo("t"))
				go func() { _, _ = join.RequestWith(l.t.Context(), second) }()
				synctest.Wait()
			},
		},
		"stalled on the last record": {second: "stalled", mentions: "t/1: at 199 for 10s", scene: func(l *groupLab) {
			l.member(200, 199, 200)
		}},
		"stalled without Read": {second: "stalled", scene: func(l *groupLab) {
			l.member(200, 150, 200)
			l.describeOnly("t")
		}},
		"never committed": {
			first: "never-committed", second: "never-committed", mentions: "up to 600 records",
			scene: func(l *groupLab) { l.join("g", "t", 0, 1, 2) },
		},
		"abandoned topic": {
			first: "abandoned-topic", second: "abandoned-topic", mentions: "kroute delete-offsets --topic old g",
			scene: func(l *groupLab) {
				l.topic("old", 1, 5000, 1, 1)
				l.member(200, 200, 200).commit("old", 10, 1)
				l.truncate("old", 0, 20)
			},
		},
	})
}

func TestAStuckConsumerIsNoHotPartition(t *testing.T) {
	stuck := func(l *groupLab) {
		l.member(200, 200, 10)
		time.Sleep(time.Minute)
	}
	runLagScenes(t, map[string]lagScene{
		"stuck, by offsets": {second: "stalled", scene: stuck},
		"stuck, by time": {
			behind: true, first: "stalled", second: "stalled", mentions: "read-records --group g t:2", scene: stuck,
		},
		"stuck under even traffic after an uneven past": {
			behind: true, first: "stalled", second: "stalled", scene: func(l *groupLab) {
				l.produce(l.others, "t", 0, 0, 5000)
				time.Sleep(time.Hour)
				l.produce(l.others, "t", 200, 200, 200)
				l.member(400, 400, 5200)
				time.Sleep(time.Minute)
			},
		},
		"slow, and seen to move": {behind: true, first: "stalled", scene: func(l *groupLab) {
			time.Sleep(time.Minute)
			l.member(200, 200, 10).commitSoon(200, 200, 11)
		}},
		"hot, by offsets": {
			first: "hot-partition", second: "hot-partition", mentions: "t/2 holds 99%", scene: func(l *groupLab) {
				l.produce(l.others, "t", 0, 0, 1000)
				l.member(190, 190, 10).commitSoon(195, 195, 20)
			},
		},
		"hot lately": {behind: true, first: "hot-partition", second: "hot-partition", scene: func(l *groupLab) {
			time.Sleep(time.Hour)
			l.produce(l.others, "t", 5, 5, 150)
			time.Sleep(time.Minute)
			l.member(205, 205, 200).commitSoon(205, 205, 210)
		}},
	})
}

func TestLagCausesInTheLog(t *testing.T) {
	const unreachable = "leader-unreachable"
	openAfterAborted := func(l *groupLab) {
		l.abort("t", 30)
		l.transact("payments", "t", 150)
		l.member(200, 200, 200)
	}
	runLagScenes(t, map[string]lagScene{
		"open transaction": {
			first: "open-transaction", second: "open-transaction", mentions: "transaction payments begins at 206",
			behind: true, scene: func(l *groupLab) {
				l.transact("earlier", "t", 5)()
				l.transact("payments", "t", 150)
				l.member(205, 200, 200)
			},
		},
		"an open transaction after an aborted one": {
			first: "open-transaction", second: "open-transaction", mentions: "transaction payments begins at 231",
			behind: true, scene: openAfterAborted,
		},
		"an open transaction after an aborted one, by offsets": {
			second: "open-transaction", scene: openAfterAborted,
		},
		"a record before an open transaction": {behind: true, second: "stalled", scene: func(l *groupLab) {
			l.transact("payments", "t", 5)
			l.member(199, 200, 200)
		}},
		"an open transaction with no name": {
			first: "open-transaction", second: "open-transaction", mentions: "--max-transaction-timeout 0s t",
			scene: func(l *groupLab) {
				l.transact("payments", "t", 150)
				l.member(200, 200, 200)
				l.describeOnly("t")
			},
		},
		"an open transaction further on is not to blame": {second: "stalled", scene: func(l *groupLab) {
			l.transact("payments", "t", 5)
			l.member(190, 200, 200)
		}},
		"expired": {first: "expired", second: "expired", mentions: "190 offsets", scene: func(l *groupLab) {
			l.member(10, 200, 200)
			l.truncate("t", 0, 200)
		}},
		"commit beyond the end": {
			first: "commit-beyond-end", second: "commit-beyond-end", mentions: "committed 500",
			scene: func(l *groupLab) { l.member(500, 200, 200) },
		},
		"leader stopped": {first: unreachable, second: unreachable, scene: func(l *groupLab) {
			l.member(200, 200, 200)
			l.must(l.MoveCoordinator("g", 1), l.StopBroker(3))
		}},
		"leader hung": {first: unreachable, second: unreachable, behind: true, scene: func(l *groupLab) {
			l.member(200, 200, 200)
			l.must(l.MoveCoordinator("g", 1), l.HangBroker(3))
		}},
	})
}

func TestADeniedTopicIsNotAbandoned(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 1, 200, 200, 200)
		l.member(200, 200, 200)
		l.deny(kadm.NewACLs().Topics("typo"), kadm.OpAll)
		query := inspect.LagQuery{Groups: []string{"g"}, Topics: kadm.TopicsSet{"typo": nil}}
		sample, err := inspect.Lag(t.Context(), l.client, query)
		if findings := sample.Reports[0].Findings; err == nil || len(findings) > 0 {
			t.Errorf("got %v, %v", findings, err)
		}
	})
}
