package admin_test

import (
	"testing"

	"github.com/kroute/kroute/resolver/admin"
)

func TestATotalWithAnUncountedShareLagIsALowerBound(t *testing.T) {
	log := &admin.PartitionLog{End: 10}
	g := admin.GroupLag{Partitions: []admin.PartitionLag{{PartitionLog: log, Committed: 7, Lag: 3}, {PartitionLog: log, Committed: -1, Lag: -1}}}
	if lag, complete := g.Total(); lag != 3 || !complete {
		t.Errorf("with no commit: %d, %t", lag, complete)
	}
	g.Partitions[1].Committed = 4
	if lag, complete := g.Total(); lag != 3 || complete {
		t.Errorf("with no count: %d, %t", lag, complete)
	}
}
