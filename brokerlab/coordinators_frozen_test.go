package brokerlab_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/wiretest"
)

func TestACoordinatorBelowMinISRServesReadsAfterAFailover(t *testing.T) {
	cfg := brokerlab.Config{Settings: map[string]string{
		"min.insync.replicas": "2", "offsets.topic.num.partitions": "1",
	}}
	// Broker 2 takes over with a commit beyond its high watermark, since broker 3 lacks it.
	// The ISR falls below its minimum before that, or while broker 2 waits for broker 3.
	for _, stops := range [][]int32{{3, 1}, {1, 3}} {
		wiretest.Run(t, cfg, func(t *testing.T, lab wiretest.Lab) {
			lab.Must(lab.MoveCoordinator("g", 1))
			lab.Create(3)
			commit := func(offset int64) *kmsg.OffsetCommitRequest {
				partitions := []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}
				topics := []kmsg.OffsetCommitRequestTopic{{Topic: wiretest.Topic, Partitions: partitions}}
				return &kmsg.OffsetCommitRequest{Version: 9, Group: "g", Generation: -1, Topics: topics}
			}
			wiretest.Ask[*kmsg.OffsetCommitResponse](lab.Connect(1), commit(1))
			lab.Must(lab.PauseReplication(3))
			lab.Connect(1).Post(commit(2))
			time.Sleep(time.Second)
			for _, id := range stops {
				if id == 3 && stops[0] == 3 {
					lab.Must(lab.PauseReplication(2)) // so that it does not learn the new high watermark
				}
				lab.Must(lab.StopBroker(id))
				time.Sleep(time.Second)
			}
			listed := wiretest.Ask[*kmsg.ListGroupsResponse](lab.Connect(2), &kmsg.ListGroupsRequest{})
			wiretest.WantCode(t, listed.ErrorCode, nil)
			wiretest.Want(t, "groups", len(listed.Groups), 1)
			refused := wiretest.Ask[*kmsg.OffsetCommitResponse](lab.Connect(2), commit(3))
			wiretest.WantCode(t, refused.Topics[0].Partitions[0].ErrorCode, kerr.CoordinatorNotAvailable)
		})
	}
}
