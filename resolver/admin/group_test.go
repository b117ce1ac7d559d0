package admin_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/kroute/kroute/resolver/admin"
)

func TestTotalIsCompleteOnlyWithEvidence(t *testing.T) {
	full, empty := admin.PartitionLog{End: 10}, admin.PartitionLog{Start: 10, End: 10}
	for name, tc := range map[string]struct {
		second   admin.PartitionLag
		complete bool
	}{
		"caught up":               {admin.NewPartitionLag(full, 10), true},
		"no commit and no record": {admin.NewPartitionLag(empty, -1), true},
		"no commit":               {admin.NewPartitionLag(full, -1), false},
		"an uncounted share lag":  {admin.PartitionLag{PartitionLog: &full, Committed: 4, Lag: -1}, false},
		"a row with no log":       {admin.PartitionLag{}, true},
	} {
		g := admin.GroupLag{Partitions: []admin.PartitionLag{admin.NewPartitionLag(full, 7), tc.second}}
		if lag, complete := g.Total(); lag != 3 || complete != tc.complete {
			t.Errorf("%s: got %d, %t", name, lag, complete)
		}
	}
}

func TestLagAsJSON(t *testing.T) {
	var g admin.GroupLag
	g.Group, g.State, g.Coordinator, g.Members = "g", "Stable", 2, []admin.GroupMember{{ID: "m"}}
	g.Partitions = []admin.PartitionLag{
		admin.NewPartitionLag(admin.PartitionLog{Topic: "t", End: 10}, 7),
		admin.NewPartitionLag(admin.PartitionLog{Topic: "u", Start: -1, End: -1, Err: errors.New("down")}, 7),
		{Lag: 1},
	}
	g.Partitions[0].Member = &g.Members[0]
	const want = `{"group":"g","type":null,"protocol_type":null,"state":"Stable","coordinator":2,"protocol":null,` +
		`"lag":4,"lag_complete":false,` +
		`"members":[{"id":"m","instance_id":null,"client_id":"","host":"","assigned":[]}],"partitions":[` +
		`{"topic":"t","partition":0,"committed":7,"start":0,"end":10,"lag":3,"expired":0,"member":"m",` +
		`"error":null},` +
		`{"topic":"u","partition":0,"committed":7,"start":null,"end":null,"lag":null,"expired":null,"member":null,` +
		`"error":"down"},` +
		`{"topic":"","partition":0,"committed":0,"start":null,"end":null,"lag":1,"expired":null,"member":null,` +
		`"error":null}],"error":null}`
	if got, err := json.Marshal(g); err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}
