package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/scenario"
	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/metrics"
	"github.com/kroute/kroute/resolver/diagnose"
)

// onScenario runs a command line on a scenario. A watch is interrupted after 15 seconds, between two samples.
func onScenario(t *testing.T, name, line string) (stdout, stderr string, code int) {
	ctx, cancel := context.WithTimeout(t.Context(), 15500*time.Millisecond)
	defer cancel()
	var out, errs strings.Builder
	code = Run(ctx, append(strings.Fields(line), "--lab", "--scenario", name),
		Streams{In: strings.NewReader(""), Out: &out, Err: &errs})
	return out.String(), errs.String(), code
}

// causesIn spells the findings of the last report in the output as "subject: cause".
func causesIn(t *testing.T, output string) []string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	var last struct {
		Results []struct {
			Findings []struct{ Subject, Cause string }
		}
	}
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &last); err != nil {
		t.Fatalf("%v in %q", err, output)
	}
	var causes []string
	for _, r := range last.Results {
		for _, f := range r.Findings {
			causes = append(causes, f.Subject+": "+f.Cause)
		}
	}
	return causes
}

func TestEachScenarioGivesItsDiagnosis(t *testing.T) {
	cases := []struct {
		scenario, line string // the line is the scenario's own unless it is given
		code           int
		want           []string
	}{
		{scenario: "empty"},
		{scenario: "empty", line: "describe-balance"},
		{scenario: "demo"},
		{scenario: "demo", line: "lag --watch", code: app.ExitInterrupted,
			want: []string{"nightly-report: no-members", "fraud-check: open-transaction"}},
		{scenario: "demo", line: "doctor"},
		{scenario: "demo", line: "describe-balance"},
		{scenario: "demo", line: "check-stop 1"},
		{scenario: "demo", line: "check-stop 1 2", code: app.ExitFailed, want: []string{
			"brokers 1, 2: would-go-offline", "brokers 1, 2: would-go-under-min-isr", "brokers 1, 2: would-lose-quorum",
		}},
		{scenario: "broker-down", code: app.ExitPartial},
		{scenario: "broker-down", line: "describe-balance --sample 0", want: []string{"broker 3: broker-down"}},
		{scenario: "coordinator-move"},
		{scenario: "no-members", want: []string{"billing: no-members"}},
		{scenario: "rebalancing", want: []string{"billing: rebalancing"}},
		{scenario: "rebalancing", line: "lag --wait --max-lag 99999 --wait-timeout 5s", code: app.ExitFailed,
			want: []string{"billing: rebalancing"}},
		{scenario: "stalled", code: app.ExitInterrupted, want: []string{"billing: stalled"}},
		{scenario: "hot-partition", want: []string{"billing: hot-partition"}},
		{scenario: "hot-partition", line: "lag --watch", code: app.ExitInterrupted,
			want: []string{"billing: hot-partition"}},
		{scenario: "open-transaction", want: []string{"billing: open-transaction"}},
		{scenario: "expired", want: []string{"billing: expired", "billing: no-members"}},
		{scenario: "commit-beyond-end", want: []string{"billing: commit-beyond-end"}},
		{scenario: "leader-unreachable", code: app.ExitPartial, want: []string{"billing: leader-unreachable"}},
		{scenario: "bad-listener", code: app.ExitFailed, want: []string{"127.0.0.1:61002: tcp-failed"}},
		{scenario: "uneven", want: []string{"broker 1: outlier", "broker 3: outlier"}},
	}
	untried := slices.DeleteFunc(scenario.All(),
		func(s scenario.Scenario) bool { return s.Try == "diagnose-latency" }) // see TestLatencyCauses
	for _, tc := range cases {
		s, err := scenario.Lookup(tc.scenario)
		if err != nil {
			t.Fatal(err)
		}
		if tc.line == "" {
			tc.line = s.Try
			untried = slices.DeleteFunc(untried, func(u scenario.Scenario) bool { return u.Name == s.Name })
		}
		t.Run(tc.scenario+" "+tc.line, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				stdout, stderr, code := onScenario(t, tc.scenario, tc.line+" -o json")
				if got := causesIn(t, stdout); code != tc.code || !slices.Equal(got, tc.want) {
					t.Errorf("exit %d with %q, want %d with %q\n%s", code, got, tc.code, tc.want, stderr)
				}
			})
		})
	}
	for _, s := range untried {
		t.Errorf("scenario %s has no case", s.Name)
	}
}

func TestDemoHasLiveGroupsWithLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdout, stderr, code := onScenario(t, "demo", "describe-groups -o json")
		var report struct {
			Results []struct {
				Type, State string
				Lag         int
				Members     []struct{}
			}
		}
		if err := json.Unmarshal([]byte(stdout), &report); err != nil || code != app.ExitOK {
			t.Fatalf("exit %d, %v: %s", code, err, stderr)
		}
		var got []string
		for _, g := range report.Results {
			got = append(got, fmt.Sprint(g.Type, " ", g.State, " ", len(g.Members), " ", g.Lag > 0))
		}
		slices.Sort(got)
		want := []string{"classic Empty 0 true", "classic Stable 1 true", "classic Stable 2 true",
			"consumer Stable 1 true"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestCoordinatorMoveShowsInExplain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdout, rest, code := onScenario(t, "coordinator-move", "describe-groups billing --explain")
		// The look-up that finds the new coordinator can be another request's, and so come before the refusal.
		if strings.Count(rest, "FindCoordinator billing") < 2 {
			t.Errorf("the coordinator was not looked up again:\n%s", rest)
		}
		for _, next := range []string{
			"FindCoordinator billing", "NOT_COORDINATOR", "COORDINATOR_LOAD_IN_PROGRESS", ": ok",
		} {
			_, after, found := strings.Cut(rest, next)
			if !found {
				t.Fatalf("no %s in:\n%s", next, rest)
			}
			rest = after
		}
		if code != app.ExitOK || !strings.Contains(stdout, "billing") {
			t.Errorf("exit %d:\n%s", code, stdout)
		}
	})
}

// inProcess serves HTTP without a socket, which a synctest bubble could not wait on.
type inProcess struct{ http.Handler }

func (h inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, r)
	return reply.Result(), nil
}

func TestLatencyCauses(t *testing.T) {
	for _, tc := range []struct {
		scenario string
		slow     brokerlab.Stage // on broker 3
		by       time.Duration
		want     []string
	}{
		{scenario: "demo"},
		{scenario: "slow-handlers", want: []string{"broker 2: handlers-saturated"}},
		{scenario: "slow-follower", want: []string{"broker 1: slow-replication", "broker 2: slow-replication"}},
		{"no-members", brokerlab.StageHandler, 40 * time.Millisecond, []string{"broker 3: slow-local-work"}},
		{"no-members", brokerlab.StageNetwork, 40 * time.Millisecond, []string{"broker 3: network-threads-saturated"}},
		{"no-members", brokerlab.StageSend, 40 * time.Millisecond, []string{"broker 3: slow-send"}},
	} {
		t.Run(tc.scenario+" "+string(tc.slow), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				lab, err := scenario.Start(t.Context(), tc.scenario, brokerlab.Config{InMemory: true})
				if err != nil {
					t.Fatal(err)
				}
				defer lab.Close()
				interval := time.Duration(0) // an incident can be diagnosed as soon as it has started
				if !strings.HasPrefix(tc.scenario, "slow-") {
					interval = 20 * time.Second
				}
				if tc.slow != "" {
					if err := lab.SlowStage(3, tc.slow, tc.by); err != nil {
						t.Fatal(err)
					}
				}
				endpoint, _ := metrics.ParseEndpoint("lab.invalid")
				brokers, err := metrics.Sample(t.Context(), &http.Client{Transport: inProcess{lab.MetricsHandler()}},
					endpoint, interval)
				if err != nil || len(brokers) != 3 {
					t.Fatalf("%d brokers, %v", len(brokers), err)
				}
				var got []string
				for _, b := range brokers {
					for _, f := range diagnose.Latency(b, diagnose.DefaultSlow) {
						got = append(got, f.Subject.String()+": "+string(f.Cause))
						t.Log(f)
					}
				}
				if !slices.Equal(got, tc.want) {
					t.Errorf("got %q, want %q", got, tc.want)
				}
			})
		})
	}
}
