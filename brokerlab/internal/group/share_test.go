package group

import (
	"fmt"
	"testing"
)

func TestShareAssignmentsCoverEveryPartitionAndMember(t *testing.T) {
	inRig(t, func(r *rig) {
		topics := &r.Image().Topics
		for size := 1; size <= 20; size++ {
			for _, mixed := range []bool{false, true} {
				members := map[string]shareMember{}
				for i := range size {
					wanted := []string{"orders", "refunds"}
					if mixed && i%3 == 1 {
						wanted = wanted[:1]
					}
					members[fmt.Sprint(i)] = shareMember{topics: wanted}
				}
				all, readers := subscribedPartitions(members, topics), map[partition]int{}
				fewest, most := len(all), 0
				for id, m := range members {
					assigned := assignShares(id, members, all, topics)
					fewest, most = min(fewest, len(assigned)), max(most, len(assigned))
					for _, p := range assigned {
						readers[p]++
						if len(m.topics) == 1 && p.topic != idOf("orders") {
							t.Errorf("member %s of %d got a topic that it does not read", id, size)
						}
					}
				}
				if len(readers) != 8 || fewest == 0 || !mixed && most > fewest+1 {
					t.Errorf("%d members, mixed %t: %d partitions are read, %d to %d by each",
						size, mixed, len(readers), fewest, most)
				}
			}
		}
	})
}
