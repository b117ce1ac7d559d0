package resolver_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
)

func setConfig(topic, key, value string) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
	}}}
}

func TestARequestWithTooLongAStringIsNeverSent(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.forget()
		long := strings.Repeat("x", 32768)
		hugeProduce := produce("t")
		hugeProduce.Topics[0].Partitions[0].Records = make([]byte, 100<<20)
		for want, req := range map[string]kmsg.Request{
			"Configs[0].Value has 32768 bytes": setConfig("t", "cleanup.policy", long),
			"OffsetCommit.Group has":           commit(long, 1),
			"Groups[1] has":                    &kmsg.DeleteGroupsRequest{Groups: []string{"g1", long}},
			"Topics[1].Topic has":              createTopics("fine", long),
			"the name has":                     endOffsets(long, 0),
			"too long":                         metadata(long),
			"over 100 MiB":                     hugeProduce,
		} {
			var err error
			d := took(func() { err = g.failure(g.Context(), resolver.ErrInvalidArgument, req) })
			reason := resolver.Failures(err)[0].Err
			if d != 0 || errors.Is(err, resolver.ErrOutcomeUnknown) || !strings.Contains(reason.Error(), want) {
				g.Errorf("after %v: %v, want %q", d, reason, want)
			}
			if req.Key() != kmsg.Metadata.Int16() {
				g.wantAsked(kmsg.Key(req.Key()))
			}
		}
		g.do(setConfig("t", "cleanup.policy", long[1:]))
	})
}

func TestTooLongANameSpoilsNoOtherLookUp(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		result, _ := g.r.Do(g.Context(), fetchOffsets("g1", strings.Repeat("x", 32768)))
		groups := result.Response.(*kmsg.OffsetFetchResponse).Groups
		if len(groups) != 1 || groups[0].Group != "g1" || len(result.Failed) != 1 {
			g.Errorf("%d groups were answered, and %d failed", len(groups), len(result.Failed))
		}
	})
}

func endOffsetsOfAbsentTopics(n int) *kmsg.ListOffsetsRequest {
	req := kmsg.NewPtrListOffsetsRequest()
	for i := range n {
		req.Topics = append(req.Topics, endOffsets(fmt.Sprint("absent-", i), 0).Topics...)
	}
	return req
}

func TestManyFailuresTakeOneLookUpAndOneReport(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		const topics = 20_000
		reports := 0
		count := resolver.OnFailed(func([]*resolver.ItemError) { reports++ })
		err := g.failure(g.Context(), kerr.UnknownTopicOrPartition, endOffsetsOfAbsentTopics(topics), count)
		if failed := len(resolver.Failures(err)); failed != topics || reports != 1 {
			g.Errorf("%d failures in %d reports", failed, reports)
		}
		g.wantAsked(kmsg.Metadata, 1)
	})
}

// The time for each item should be about the same at both sizes.
func BenchmarkFailingItems(b *testing.B) {
	r, err := resolver.New(resolver.Config{Seeds: labtest.Start(b, brokerlab.Config{}).Addrs()})
	if err != nil {
		b.Fatal(err)
	}
	defer r.Close()
	for _, topics := range []int{5_000, 50_000} {
		req := endOffsetsOfAbsentTopics(topics)
		b.Run(fmt.Sprint(topics), func(b *testing.B) {
			for b.Loop() {
				if result, _ := r.Do(b.Context(), req); len(result.Failed) != topics {
					b.Fatalf("%d items failed", len(result.Failed))
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*topics), "ns/item")
		})
	}
}
