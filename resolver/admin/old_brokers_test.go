package admin_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

func TestOld_ARefusalNamesTheRelease(t *testing.T) {
	cfg := brokerlab.Config{
		RemovedAPIs: []kmsg.Key{kmsg.IncrementalAlterConfigs}, MaxVersions: map[kmsg.Key]int16{kmsg.ListOffsets: 6},
	}
	onRig(t, cfg, func(r *rig) {
		r.topic("t1", []int32{1})
		for release, err := range map[string]error{
			"Kafka 2.3": errOnly(r.AlterTopicConfigs(r.ctx, setting("retention.ms", "1"), "t1")),
			"Kafka 3.0": errOnly(r.ListMaxTimestampOffsets(r.ctx, "t1")),
		} {
			if !errors.Is(err, resolver.ErrUnsupported) || !strings.Contains(err.Error(), release) {
				r.Errorf("got %v, want %s named", err, release)
			}
		}
	})
}

func TestOld_OffsetsAreReadWithoutRequireStable(t *testing.T) {
	likeKafka24 := brokerlab.Config{MaxVersions: map[kmsg.Key]int16{kmsg.OffsetFetch: 6}}
	onRig(t, likeKafka24, func(r *rig) {
		r.threeCommits()
		groups, err := r.DescribeGroupOffsets(r.ctx, "g")
		r.must(err)
		same(r, "commits", commitsIn(groups[0].Offsets), []int64{1, 1, 1})
	})
}
