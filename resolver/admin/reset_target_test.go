package admin

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestResetTargets(t *testing.T) {
	at := func(offset int64) kadm.Offsets {
		return kadm.Offsets{"t": {0: {Topic: "t", At: offset, LeaderEpoch: 9, Metadata: "other"}}}
	}
	const none, refused = -1, -2
	for name, tc := range map[string]struct {
		to               ResetTarget
		old, match, want int64
		clamped, noMatch bool
	}{
		"earliest":                {to: ToEarliest(), old: 50, want: 10},
		"latest":                  {to: ToLatest(), old: 50, want: 100},
		"current":                 {to: ToCurrent(), old: 50, want: 50},
		"current, expired":        {to: ToCurrent(), old: 5, want: 10, clamped: true},
		"current, no commit":      {to: ToCurrent(), old: none, want: 100},
		"offset":                  {to: ToOffset(20), old: 50, want: 20},
		"offset past the end":     {to: ToOffset(99999), old: 50, want: 100, clamped: true},
		"offset -1":               {to: ToOffset(-1), old: 50, want: 10, clamped: true},
		"shift back":              {to: ShiftBy(-5), old: 50, want: 45},
		"shift to -1":             {to: ShiftBy(-51), old: 50, want: 10, clamped: true},
		"shift that overflows":    {to: ShiftBy(math.MaxInt64), old: 50, want: 100, clamped: true},
		"shift with no commit":    {to: ShiftBy(1), old: none, want: refused},
		"time":                    {to: ToTime(time.UnixMilli(1)), old: 50, match: 30, want: 30},
		"time, no match":          {to: ToTime(time.UnixMilli(1)), old: 50, match: none, want: 100, noMatch: true},
		"time, match just made":   {to: ToTime(time.UnixMilli(1)), old: 50, match: 102, want: 102},
		"offsets":                 {to: ToOffsets(at(500)), old: 50, want: 100, clamped: true},
		"offsets, negative":       {to: ToOffsets(at(-1)), old: 50, want: refused},
		"restore is not clamped":  {to: Restore(at(500)), old: 50, want: 500},
		"restore where none was":  {to: Restore(at(none)), old: 50, want: none},
		"none deletes the commit": {to: ToNone(), old: 50, want: none},
	} {
		t.Run(name, func(t *testing.T) {
			old := kadm.Offset{Topic: "t", At: tc.old, LeaderEpoch: 3, Metadata: "mine"}
			c, err := tc.to.change(old, resetLog{start: 10, end: 100, match: kadm.ListedOffset{Offset: tc.match}})
			if (err != nil) != (tc.want == refused) {
				t.Fatalf("got %+v, %v", c, err)
			}
			want := kadm.Offset{Topic: "t", At: tc.want, LeaderEpoch: -1}
			switch {
			case err != nil:
				return
			case tc.to.kind == resetRestore && tc.want != none:
				want.LeaderEpoch, want.Metadata = 9, "other"
			case tc.want == tc.old:
				want.LeaderEpoch, want.Metadata = 3, "mine"
			}
			if c.New != want || c.Clamped != tc.clamped || c.NoMatch != tc.noMatch {
				t.Errorf("got %+v, want %+v, clamped %v, no match %v", c, want, tc.clamped, tc.noMatch)
			}
		})
	}
}
