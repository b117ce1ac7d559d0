package admin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/diagnose"
)

// diagnose samples group g as the lag command does.
func (l *groupLab) diagnose(previous []diagnose.LagReport) []diagnose.LagReport {
	at := time.Now()
	groups, _ := l.client.Lag(l.within(3*time.Second), "g") // the groups hold their errors
	open, err := l.client.BlockingTransactions(l.t.Context(), groups)
	l.must(err, groups[0].Err)
	return diagnose.Lag(diagnose.LagFacts{At: at, Groups: groups, Transactions: open, Previous: previous})
}

// Each case makes a real condition, and is sampled twice, 10 seconds apart.
func TestLagCauses(t *testing.T) {
	for name, tc := range map[string]struct {
		scene         func(l *groupLab)
		first, second string
		mentions      string
	}{
		"healthy and caught up": {scene: func(l *groupLab) { l.join("g", "t", 0, 1, 2).commit("t", 200, 200, 200) }},
		"healthy and finished":  {scene: func(l *groupLab) { l.commit("g", "t", 200, 200, 200) }},
		"healthy and working": {scene: func(l *groupLab) {
			member := l.join("g", "t", 0, 1, 2)
			member.commit("t", 50, 60, 70)
			time.AfterFunc(5*time.Second, func() { member.commit("t", 51, 61, 71) })
		}},
		"healthy, with only a transaction marker left": {scene: func(l *groupLab) {
			l.transact("x", "t", 5)()
			l.join("g", "t", 0).commit("t", 205)
			if lag := l.diagnose(nil)[0].Lag; lag != 1 {
				l.t.Errorf("the lag is %d, want 1", lag)
			}
		}},
		"no members": {first: "no-members", second: "no-members", scene: func(l *groupLab) { l.commit("g", "t", 190, 190, 190) }},
		"rebalancing": {first: "rebalancing", second: "rebalancing", mentions: "PreparingRebalance", scene: func(l *groupLab) {
			l.join("g", "t", 0, 1, 2).commit("t", 190, 190, 190)
			second := l.newKgo()
			go func() {
				_, _ = joinRequest("g", "second", "consumer", subscriptionTo("t")).RequestWith(l.t.Context(), second)
			}()
			synctest.Wait()
		}},
		"stalled": {second: "stalled", mentions: "t/1: at 190 for 10s", scene: func(l *groupLab) {
			l.join("g", "t", 0, 1, 2).commit("t", 200, 190, 200)
		}},
		"hot partition": {first: "hot-partition", second: "hot-partition", mentions: "t/2 holds 97%", scene: func(l *groupLab) {
			member := l.join("g", "t", 0, 1, 2)
			member.commit("t", 190, 190, 10)
			time.AfterFunc(5*time.Second, func() { member.commit("t", 198, 197, 20) })
		}},
		"open transaction": {first: "open-transaction", second: "open-transaction", mentions: "transaction payments begins at 206", scene: func(l *groupLab) {
			l.transact("earlier", "t", 5)()
			l.transact("payments", "t", 150)
			l.join("g", "t", 0, 1, 2).commit("t", 205, 200, 200)
		}},
		"an open transaction further on is not to blame": {second: "stalled", scene: func(l *groupLab) {
			l.transact("payments", "t", 5)
			l.join("g", "t", 0).commit("t", 190)
		}},
		"expired": {first: "expired", second: "expired", mentions: "190 offsets", scene: func(l *groupLab) {
			l.join("g", "t", 0).commit("t", 10)
			l.truncate("t", 0, 200)
		}},
		"commit beyond the end": {first: "commit-beyond-end", second: "commit-beyond-end", mentions: "committed 500", scene: func(l *groupLab) {
			l.join("g", "t", 0).commit("t", 500)
		}},
		"leader stopped": {first: "leader-unreachable", second: "leader-unreachable", scene: func(l *groupLab) {
			l.join("g", "t", 0, 1, 2).commit("t", 200, 200, 200)
			l.must(l.MoveCoordinator("g", 1), l.StopBroker(3))
		}},
		"leader hung": {first: "leader-unreachable", second: "leader-unreachable", scene: func(l *groupLab) {
			l.join("g", "t", 0, 1, 2).commit("t", 200, 200, 200)
			l.must(l.MoveCoordinator("g", 1), l.HangBroker(3))
		}},
		"a missing topic is no unreachable leader": {scene: func(l *groupLab) { l.join("g", "gone", 0) }},
	} {
		t.Run(name, func(t *testing.T) {
			withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
				l.topic("t", 1, 200, 200, 200)
				tc.scene(l)
				var reports []diagnose.LagReport
				for i, want := range []string{tc.first, tc.second} {
					time.Sleep(time.Duration(i) * diagnose.DefaultStallAfter)
					reports = l.diagnose(reports)
					var causes []string
					for _, f := range reports[0].Findings {
						causes = append(causes, string(f.Cause))
					}
					if !slices.Equal(causes, strings.Fields(want)) {
						t.Errorf("sample %d gives %+v, want %q", i+1, reports[0].Findings, want)
					}
				}
				if text := fmt.Sprint(reports[0].Findings); !strings.Contains(text, tc.mentions) {
					t.Errorf("%s does not mention %q", text, tc.mentions)
				}
			})
		})
	}
}
