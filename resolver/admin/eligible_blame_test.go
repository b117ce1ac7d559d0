package admin_test

import (
	"slices"
	"testing"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

func TestAnOfflinePartitionIsBlamedOnItsEligibleLeader(t *testing.T) {
	const offsets = "__consumer_offsets"
	cfg := brokerlab.Config{KRaft: true, Settings: map[string]string{
		"offsets.topic.num.partitions": "1", "offsets.topic.replication.factor": "2",
	}}
	onRig(t, cfg, func(r *rig) {
		_, err := r.lab.Coordinator("g")
		r.must(err)
		topic, _ := r.lab.Topic(offsets)
		first, last := topic.Partitions[0].Replicas[0], topic.Partitions[0].Replicas[1]
		// The first replica comes back after the other has gone, so it may lack records.
		r.must(resolver.Join(r.lab.StopBroker(first), r.lab.StopBroker(last), r.lab.StartBroker(first)))

		eligible, err := r.DescribeEligibleLeaders(r.ctx, offsets)
		r.must(err)
		same(r, "ELR", eligible[offsets][0].Replicas, []int32{last})
		_, offsetsErr := r.ListEndOffsets(r.within(5*time.Second), offsets)
		_, groupsErr := r.ListGroups(r.within(5 * time.Second))
		var blamed []int32
		for _, f := range resolver.Failures(offsetsErr, groupsErr) {
			blamed = append(blamed, f.Broker)
		}
		same(r, "blamed", blamed, slices.Repeat([]int32{last}, 2))
	})
}
