package diagnose

import (
	"encoding/json"
	"testing"
)

func TestJSONSpellsTypedValuesAsText(t *testing.T) {
	next := Command("describe-topics", nil, "-t")
	for _, tc := range []struct {
		value any
		want  string
	}{
		{
			Finding{Cause: CauseOutlier, Severity: Warning, Subject: BrokerSubject(2)},
			`{"cause":"outlier","severity":"warning","subject":"broker 2","summary":"","evidence":null}`,
		},
		{[]Step{next, next.With("--lab")}, `["kroute describe-topics -- -t","kroute describe-topics --lab -- -t"]`},
		{
			[]Subject{ClusterSubject(), BrokerSubject(1, 3), GroupSubject("g"), PartitionSubject("t", 3)},
			`["cluster","brokers 1, 3","g","t/3"]`,
		},
		{[]Verdict{Yes, No, CannotTell}, `[true,false,null]`},
		{
			LagTrend{Lags: []int64{4, -1}, CatchUp: -1},
			`{"rate_in":0,"rate_out":0,"lags":[4,null],"catch_up_seconds":null}`,
		},
		{LagTrend{In: 1, Out: 2, CatchUp: 1500e6}, `{"rate_in":1,"rate_out":2,"lags":[],"catch_up_seconds":1.5}`},
	} {
		if got, err := json.Marshal(tc.value); err != nil || string(got) != tc.want {
			t.Errorf("got %s, %v; want %s", got, err, tc.want)
		}
	}
}
