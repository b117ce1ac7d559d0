package admin_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
)

func TestDescribeEligibleLeadersReadsEveryPage(t *testing.T) {
	cfg := brokerlab.Config{KRaft: true, Settings: map[string]string{"max.request.partition.size.limit": "2"}}
	onRig(t, cfg, func(r *rig) {
		r.must(r.lab.CreateTopic("a", 3, 3, nil))
		r.must(r.lab.CreateTopic("b", 2, 3, nil))
		eligible, err := r.DescribeEligibleLeaders(r.ctx, "b", "typo", "a")
		r.failures(err, "typo UNKNOWN_TOPIC_OR_PARTITION")
		same(r, "partitions", []int{len(eligible["a"]), len(eligible["b"])}, []int{3, 2})
		same(r, "pages", len(r.sent(kmsg.DescribeTopicPartitions)), 3)
	})
}
