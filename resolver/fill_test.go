package resolver_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

func TestFailedItemsCanBeFilledInAsErrors(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.must(g.lab.HangBroker(3))
		filled := func(req kmsg.Request, opts ...resolver.Option) kmsg.Response {
			result, _ := g.r.Do(g.within(time.Second), req, append(opts, resolver.FillErrors())...)
			return result.Response
		}
		timedOut := kerr.RequestTimedOut.Code

		topics := filled(endOffsets("t", 0, 2, 9)).(*kmsg.ListOffsetsResponse).Topics
		want := map[int32]int16{0: 0, 2: timedOut, 9: kerr.UnknownTopicOrPartition.Code}
		for _, p := range topics[0].Partitions {
			if p.ErrorCode != want[p.Partition] || (p.Offset == -1) != (p.ErrorCode != 0) {
				g.Errorf("got %+v", p)
			}
		}
		if len(topics) != 1 || len(topics[0].Partitions) != 3 {
			g.Errorf("got %+v", topics)
		}

		listing := filled(kmsg.NewPtrListGroupsRequest()).(*kmsg.ListGroupsResponse)
		if listing.ErrorCode != timedOut || len(listing.Groups) != 2 {
			g.Errorf("got %+v", listing)
		}
		old := filled(&kmsg.OffsetFetchRequest{Group: "g3"}, resolver.ExactVersion(5)).(*kmsg.OffsetFetchResponse)
		if old.ErrorCode != timedOut || old.Version != 5 {
			g.Errorf("got %+v", old)
		}

		// Before version 3 the other brokers' directories would pass for all.
		if dirs := filled(kmsg.NewPtrDescribeLogDirsRequest(), resolver.ExactVersion(2)); dirs != nil {
			g.Errorf("got %+v", dirs)
		}

		g.connect(resolver.Config{ReadOnly: true})
		refused := filled(commit("g1", 1)).(*kmsg.OffsetCommitResponse)
		if refused.Topics[0].Partitions[0].ErrorCode != kerr.PolicyViolation.Code {
			g.Errorf("got %+v", refused)
		}
	})
}

func TestAFailureIsNeverFilledInAsAClusterWithNoTopics(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.must(g.lab.HangBroker(1))
		result, err := g.r.Do(g.within(time.Second), kmsg.NewPtrMetadataRequest(),
			resolver.ExactVersion(12), resolver.FillErrors())
		if err == nil || result.Response != nil {
			g.Errorf("got %+v, %v", result.Response, err)
		}
	})
}

func TestATooNewApiVersionsIsRefusedAtVersionZero(t *testing.T) {
	onLab(t, brokerlab.Config{MaxVersions: map[kmsg.Key]int16{kmsg.ApiVersions: 3}}, func(g *rig) {
		result, _ := g.r.Do(g.Context(), kmsg.NewPtrApiVersionsRequest(),
			resolver.ExactVersion(4), resolver.FillErrors())
		if wire := result.Response.AppendTo(nil); !slices.Equal(wire, []byte{0, 35, 0, 0, 0, 0}) {
			g.Errorf("got %v", wire)
		}
	})
}

func TestEachLegHasItsOwnRequest(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.group("g4", 1)
		plan, err := g.r.Explain(g.Context(), &kmsg.DescribeGroupsRequest{Groups: []string{"g4", "g2", "g1"}})
		g.must(err)
		for i, want := range [][]string{{"g4", "g1"}, {"g2"}} {
			if got := plan.Legs[i].Request.(*kmsg.DescribeGroupsRequest).Groups; !slices.Equal(got, want) {
				g.Errorf("leg %d has %v, want %v", i, got, want)
			}
		}
	})
}
