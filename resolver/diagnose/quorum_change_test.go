package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestChangesOfVotersKeepAMajority(t *testing.T) {
	healthy := Quorum{Voters: []Voter{{ID: 1}, {ID: 2}, {ID: 3}}}
	limping := Quorum{Voters: []Voter{{ID: 1}, {ID: 2}, {ID: 3, Behind: time.Minute}}}
	for i, tc := range []struct {
		err  error
		want string
	}{
		{healthy.CheckRemoval(2), "<nil>"},
		{healthy.CheckRemoval(2, 3), "it needs 2 and would have 1"},
		{limping.CheckRemoval(3), "<nil>"},
		{limping.CheckRemoval(2), "of the voters 1, 3 it needs 2 and would have 1"},
		{Quorum{Voters: []Voter{{ID: 1}}}.CheckRemoval(1), "the only voter"},
		{limping.CheckAddition(Voter{ID: 4}), "<nil>"},
		{limping.CheckAddition(Voter{ID: 4}, 2), "it needs 3 and would have 2"},
		{healthy.CheckAddition(Voter{ID: 4, Behind: Unknown}), "node 4 is down, or has not caught up"},
	} {
		if !strings.Contains(fmt.Sprint(tc.err), tc.want) {
			t.Errorf("case %d: got %v, want %q", i, tc.err, tc.want)
		}
	}
}
