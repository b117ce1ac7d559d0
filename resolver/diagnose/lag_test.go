package diagnose

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kroute/kroute/resolver/admin"
)

// workingGroup has a member, and a partition for each pair of commit and end.
// An end of -1 is one that could not be read.
func workingGroup(name string, pairs ...int64) admin.GroupLag {
	var g admin.GroupLag
	g.Group, g.State, g.Members = name, "Stable", make([]admin.GroupMember, 1)
	for pair := range slices.Chunk(pairs, 2) {
		p := admin.PartitionLag{
			PartitionLog: &admin.PartitionLog{Topic: "t", Partition: int32(len(g.Partitions)), End: pair[1]},
			Committed:    pair[0], Lag: pair[1] - pair[0], Member: &g.Members[0],
		}
		if p.End < 0 {
			p.Lag, p.Err = -1, errors.New("refused")
		}
		g.Partitions = append(g.Partitions, p)
	}
	return g
}

// everyTwoSeconds diagnoses one group's samples in turn, and returns the last report.
func everyTwoSeconds(samples ...admin.GroupLag) LagReport {
	var reports []LagReport
	for i, g := range samples {
		reports = Lag(LagFacts{At: time.Unix(int64(2*i), 0), Groups: []admin.GroupLag{g}, Previous: reports})
	}
	return reports[0]
}

func TestLagPutsTheWorstFirst(t *testing.T) {
	beyond := workingGroup("beyond", 90, 50)
	beyond.Partitions[0].Lag = -1
	var names []string
	for _, r := range Lag(LagFacts{Groups: []admin.GroupLag{
		beyond,
		workingGroup("b", 0, 5), workingGroup("a", 0, 5), workingGroup("big", 0, 50), workingGroup("unknown", 0, -1),
	}}) {
		names = append(names, r.Group.Group)
	}
	if want := []string{"beyond", "unknown", "big", "a", "b"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
}

func TestLagTrend(t *testing.T) {
	g := func(pairs ...int64) admin.GroupLag { return workingGroup("g", pairs...) }
	beyond := g(90, 50, 5, 5)
	beyond.Partitions[0].Lag = -1
	for name, tc := range map[string]struct {
		samples []admin.GroupLag
		want    *LagTrend
	}{
		"a commit beyond the end has not caught up": {
			[]admin.GroupLag{beyond, beyond}, &LagTrend{0, 0, []int64{-1, -1}, -1},
		},
		"one sample": {[]admin.GroupLag{g(0, 100)}, nil},
		"catching up": {
			[]admin.GroupLag{g(0, 100), g(0, 110), g(60, 120)},
			&LagTrend{5, 15, []int64{100, 110, 60}, 6 * time.Second},
		},
		"falling behind": {[]admin.GroupLag{g(0, 100), g(2, 110)}, &LagTrend{5, 1, []int64{100, 108}, -1}},
		"rewound":        {[]admin.GroupLag{g(100, 100), g(0, 100)}, &LagTrend{0, 0, []int64{0, 100}, -1}},
		"never known":    {[]admin.GroupLag{g(0, -1), g(0, -1)}, nil},
		"an outage is no lull": {
			[]admin.GroupLag{g(0, 100), g(20, 110), g(40, -1), g(60, 130)},
			&LagTrend{5, 10, []int64{100, 90, -1, 70}, 14 * time.Second},
		},
		"a leader returns": {
			[]admin.GroupLag{g(0, 10, 900, -1), g(10, 10, 900, 900)}, &LagTrend{0, 5, []int64{-1, 0}, 0},
		},
	} {
		if diff := cmp.Diff(tc.want, everyTwoSeconds(tc.samples...).Trend); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestStallNeedsRecordsWaitingAllAlong(t *testing.T) {
	idle, behind := workingGroup("g", 5, 5), workingGroup("g", 5, 50)
	times := func(n int, g admin.GroupLag) []admin.GroupLag { return slices.Repeat([]admin.GroupLag{g}, n) }
	for name, tc := range map[string]struct {
		samples []admin.GroupLag
		stalled bool
	}{
		"for 8 s":                    {times(5, behind), false},
		"for 10 s":                   {times(6, behind), true},
		"for longer than a trend":    {times(3*lagWindow, behind), true},
		"records just arrived":       {append(times(20, idle), behind, behind), false},
		"then it commits":            {append(times(20, behind), workingGroup("g", 6, 50)), false},
		"a tail that may be markers": {times(20, workingGroup("g", 5, 5+admin.ShortTail)), false},
	} {
		r := everyTwoSeconds(tc.samples...)
		stalled := len(r.Findings) > 0 && r.Findings[0].Cause == CauseStalled
		if stalled != tc.stalled || len(r.Trend.Lags) > lagWindow {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}

func TestCaughtUp(t *testing.T) {
	with := func(g admin.GroupLag, change func(*admin.GroupLag)) admin.GroupLag {
		change(&g)
		return g
	}
	done, behind := workingGroup("done", 5, 5), workingGroup("behind", 0, 5)
	uncommitted := with(workingGroup("new"), func(g *admin.GroupLag) {
		g.Partitions = []admin.PartitionLag{admin.NewPartitionLag(admin.PartitionLog{Topic: "t", End: 9}, -1)}
	})
	rebalancing := with(done, func(g *admin.GroupLag) { g.State = "Reconciling" })
	connect := with(workingGroup("connect"), func(g *admin.GroupLag) { g.ProtocolType = "connect" })
	aged := func(low, high time.Duration) []admin.Backlog {
		return []admin.Backlog{{Age: admin.Age{Min: low, Max: high}}}
	}
	type groups = []admin.GroupLag
	minute := LagLimit{MaxLag: AnyLag, MaxBehind: time.Minute}
	for name, tc := range map[string]struct {
		sample LagFacts
		scope  CaughtUpFacts
		limit  LagLimit
		want   Verdict
	}{
		"done":             {sample: LagFacts{Groups: groups{done, connect}}, want: Yes},
		"at the limit":     {sample: LagFacts{Groups: groups{behind}}, limit: LagLimit{MaxLag: 5}, want: Yes},
		"over":             {sample: LagFacts{Groups: groups{done, behind}}, want: No},
		"over and unknown": {sample: LagFacts{Groups: groups{uncommitted, behind}}, want: No},
		"only markers": {
			sample: LagFacts{Groups: groups{behind}, Next: admin.NextOffsets{{Topic: "t"}: -1}}, want: Yes,
		},
		"no groups":          {},
		"never committed":    {sample: LagFacts{Groups: groups{done, uncommitted}}},
		"no visible offsets": {sample: LagFacts{Groups: groups{done, workingGroup("blind")}}},
		"unreadable":         {sample: LagFacts{Groups: groups{workingGroup("g", 0, -1)}}},
		"rebalancing":        {sample: LagFacts{Groups: groups{rebalancing}}},
		"beyond the end":     {sample: LagFacts{Groups: groups{workingGroup("g", 9, 5)}}},
		"a hidden group":     {sample: LagFacts{Groups: groups{done}}, scope: CaughtUpFacts{Incomplete: true}},
		"an unread topic":    {sample: LagFacts{Groups: groups{done}}, scope: CaughtUpFacts{Topics: []string{"u"}}},
		"a named group of no consumers": {
			sample: LagFacts{Groups: groups{done, connect}}, scope: CaughtUpFacts{Groups: []string{"connect"}},
		},
		"age not read": {sample: LagFacts{Groups: groups{behind}}, limit: minute},
		"young enough": {
			sample: LagFacts{Groups: groups{behind}, Backlogs: aged(0, time.Minute)}, limit: minute, want: Yes,
		},
		"maybe too old": {sample: LagFacts{Groups: groups{behind}, Backlogs: aged(0, time.Hour)}, limit: minute},
		"too old": {
			sample: LagFacts{Groups: groups{behind}, Backlogs: aged(time.Hour, admin.Forever)}, limit: minute, want: No,
		},
	} {
		tc.scope.Reports = Lag(tc.sample)
		if got := CaughtUp(tc.scope, tc.limit); got.Verdict != tc.want || (got.Reason == "") != (tc.want == Yes) {
			t.Errorf("%s: got %+v, want %v", name, got, tc.want)
		}
	}
}

func TestLagTakesRowsWithoutALog(t *testing.T) {
	sample := admin.GroupLag{Partitions: []admin.PartitionLag{{Lag: 300}, {Lag: 4}}}
	if r := everyTwoSeconds(sample, sample); r.Lag != 304 || !r.Complete {
		t.Errorf("got %+v", r)
	}
}

func TestSamplesShowWhetherAPartitionIsHot(t *testing.T) {
	// Partition 0 has had most of the traffic over its life.
	first := workingGroup("g", 8000, 9000, 1000, 1000)
	for name, tc := range map[string]struct {
		second admin.GroupLag
		hot    bool
	}{
		"and still has": {workingGroup("g", 8010, 9300, 1010, 1010), true},
		"but no longer": {workingGroup("g", 8000, 9100, 1100, 1100), false},
	} {
		findings := everyTwoSeconds(first, tc.second).Findings
		if hot := len(findings) == 1 && findings[0].Cause == CauseHotPartition; hot != tc.hot {
			t.Errorf("%s: got %+v", name, findings)
		}
	}
}

func TestAGroupThatCommitsSeldomByDefaultIsNotStalled(t *testing.T) {
	for name, tc := range map[string]struct {
		mark    func(*admin.GroupLag)
		samples int // until the stall
	}{
		"classic Streams": {func(g *admin.GroupLag) { g.Protocol = "stream" }, 31},
		"a streams group": {func(g *admin.GroupLag) { g.Type = admin.StreamsGroup }, 31},
		"a Connect sink":  {func(g *admin.GroupLag) { g.Members[0].ClientID = "connector-consumer-s3-0" }, 61},
	} {
		g := workingGroup("g", 5, 50)
		tc.mark(&g)
		samples := slices.Repeat([]admin.GroupLag{g}, tc.samples)
		before, at := everyTwoSeconds(samples[1:]...).Findings, everyTwoSeconds(samples...).Findings
		if len(before) != 0 || len(at) != 1 {
			t.Errorf("%s: got %v, and then %v", name, before, at)
		}
	}
}

func TestAGroupThatIsSeenToCommitIsNotBlamedForHavingNoMembers(t *testing.T) {
	empty := func(committed int64) admin.GroupLag {
		g := workingGroup("g", committed, 50)
		g.State, g.Members, g.Partitions[0].Member = "Empty", nil, nil
		return g
	}
	stopped := append([]admin.GroupLag{empty(1)}, slices.Repeat([]admin.GroupLag{empty(2)}, lagWindow+1)...)
	for name, tc := range map[string]struct {
		samples  []admin.GroupLag
		findings int
	}{
		"it commits":                  {[]admin.GroupLag{empty(1), empty(2), empty(2)}, 0},
		"it has stopped":              {stopped, 1},
		"a member committed and left": {[]admin.GroupLag{workingGroup("g", 1, 50), empty(2)}, 1},
	} {
		if got := everyTwoSeconds(tc.samples...).Findings; len(got) != tc.findings {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
