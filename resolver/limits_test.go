package resolver_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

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

func manyRules(n int) *kmsg.CreateACLsRequest {
	req := kmsg.NewPtrCreateACLsRequest()
	for i := range n {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: fmt.Sprint("t", i),
			ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, Principal: "User:app", Host: "*",
			Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	return req
}

func withAuthorizer() brokerlab.Config {
	return brokerlab.Config{KRaft: true, Settings: map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":           "User:ANONYMOUS",
	}}
}

func TestTopicsAreCreatedBelowTheControllersLimit(t *testing.T) {
	onLab(t, brokerlab.Config{KRaft: true}, func(g *rig) {
		req := createTopics()
		req.ValidateOnly = true
		for i := range 1000 {
			req.Topics = append(req.Topics, createTopics(fmt.Sprint("t", i)).Topics[0])
			req.Topics[i].NumPartitions = 12
		}
		topics := g.do(req).Response.(*kmsg.CreateTopicsResponse).Topics
		for _, topic := range topics {
			g.must(kerr.ErrorForCode(topic.ErrorCode))
		}
		if requests := len(g.asked(kmsg.CreateTopics)); len(topics) != 1000 || requests != 2 {
			g.Errorf("%d results from %d requests", len(topics), requests)
		}
	})
}

func TestManyRulesKeepTheirPlacesInTheReply(t *testing.T) {
	onLab(t, withAuthorizer(), func(g *rig) {
		const bad = 10_050
		req := manyRules(10_100)
		req.Creations[bad].Principal = "no type"
		result := g.do(req)
		results := result.Response.(*kmsg.CreateACLsResponse).Results
		for i, r := range results {
			if (r.ErrorCode != 0) != (i == bad) {
				g.Fatalf("rule %d has code %d", i, r.ErrorCode)
			}
		}
		if len(results) != 10_100 || len(result.Parts) != 1 || len(g.asked(kmsg.CreateACLs)) != 2 {
			g.Errorf("%d results in %d parts, after %v", len(results), len(result.Parts), g.seen())
		}
	})
}

func TestAWriteThatFailsAfterItsFirstPieceIsUnknown(t *testing.T) {
	onLab(t, withAuthorizer(), func(g *rig) {
		g.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.CreateACLs}, Drop: true, Match: func(req kmsg.Request) bool {
			return len(req.(*kmsg.CreateACLsRequest).Creations) < 1000
		}})
		g.fails(g.within(time.Second), resolver.ErrOutcomeUnknown, manyRules(10_100))
	})
}

func TestLargeCommitsAreSentInPieces(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		const partitions = 600
		g.must(g.lab.CreateTopic("t", partitions, 1, nil))
		req := commit("g", 0)
		req.Topics[0].Partitions = nil
		for p := range int32(partitions) {
			req.Topics[0].Partitions = append(req.Topics[0].Partitions,
				kmsg.OffsetCommitRequestTopicPartition{Partition: p, Metadata: new(strings.Repeat("m", 4000))})
		}
		topics := g.do(req).Response.(*kmsg.OffsetCommitResponse).Topics
		for _, p := range topics[0].Partitions {
			g.must(kerr.ErrorForCode(p.ErrorCode))
		}
		stored := g.do(fetchOffsets("g")).Response.(*kmsg.OffsetFetchResponse).Groups[0].Topics[0].Partitions
		if len(topics[0].Partitions) != partitions || len(stored) != partitions {
			g.Errorf("%d results, and %d commits stored", len(topics[0].Partitions), len(stored))
		}
		pieces := 0
		for _, e := range g.lab.Journal() {
			if e.Key == kmsg.OffsetCommit && e.Code == 0 {
				pieces++
			}
		}
		if pieces != 3 {
			g.Errorf("%d pieces", pieces)
		}
	})
}
