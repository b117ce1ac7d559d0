package resolver_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

func TestOldBrokersGetOneGroupARequest(t *testing.T) {
	old := map[kmsg.Key]int16{kmsg.FindCoordinator: 3, kmsg.OffsetFetch: 7}
	onLab(t, brokerlab.Config{MaxVersions: old}, func(g *rig) {
		g.threeGroups()
		g.group("g4", 1)
		g.forget()
		g.wantOffsets("g1", "g2", "g3", "g4")
		lookups, fetches := len(g.asked(kmsg.FindCoordinator)), len(g.asked(kmsg.OffsetFetch))
		if lookups != 4 || fetches != 4 {
			g.Errorf("%d look-ups and %d fetches", lookups, fetches)
		}
	})
}

func TestOldFormsWorkOnNewBrokers(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		fetched, err := (&kmsg.OffsetFetchRequest{Group: "g2"}).RequestWith(g.Context(), g.r)
		if g.must(err); fetched.Version < 8 || len(fetched.Topics) != 1 || fetched.Topics[0].Partitions[0].Offset != 7 {
			g.Errorf("got %+v", fetched)
		}
		g.do(&kmsg.DeleteTopicsRequest{TopicNames: []string{"t"}, TimeoutMillis: 1000})
		if _, exists := g.lab.Topic("t"); exists {
			g.Error("t is still there")
		}
	})
}

func TestAFieldIsNeverDroppedForAnOldBroker(t *testing.T) {
	old := map[kmsg.Key]int16{
		kmsg.UpdateFeatures: 0, kmsg.ElectLeaders: 0, kmsg.ListTransactions: 0, kmsg.ListOffsets: 1, kmsg.ListGroups: 3,
		kmsg.AlterPartitionAssignments: 0, kmsg.DescribeCluster: 1, kmsg.InitProducerID: 2,
	}
	onLab(t, brokerlab.Config{MaxVersions: old}, func(g *rig) {
		g.spread("t", 1)
		committed := endOffsets("t", 0)
		committed.IsolationLevel = 1
		for _, req := range []kmsg.Request{
			&kmsg.UpdateFeaturesRequest{ValidateOnly: true},
			&kmsg.ElectLeadersRequest{ElectionType: 1},
			&kmsg.ListTransactionsRequest{DurationFilterMillis: 1},
			committed,
			&kmsg.ListGroupsRequest{StatesFilter: []string{"Empty"}},
			&kmsg.ListGroupsRequest{TypesFilter: []string{"share"}},
			&kmsg.AlterPartitionAssignmentsRequest{AllowReplicationFactorChange: false},
			&kmsg.DescribeClusterRequest{IncludeFencedBrokers: true},
			&kmsg.InitProducerIDRequest{ProducerID: 7},
		} {
			g.fails(g.Context(), resolver.ErrUnsupported, req)
			g.wantAsked(kmsg.Key(req.Key()))
		}
		if v := g.do(endOffsets("t", 0)).Response.GetVersion(); v != 1 {
			g.Errorf("sent v%d", v)
		}
	})
}

func TestAVersionIsChosenInsideBothRanges(t *testing.T) {
	from, to := map[kmsg.Key]int16{kmsg.ListOffsets: 3}, map[kmsg.Key]int16{kmsg.ListOffsets: 5}
	onLab(t, brokerlab.Config{MinVersions: from, MaxVersions: to}, func(g *rig) {
		g.spread("t", 1)
		g.fails(g.Context(), resolver.ErrUnsupported, endOffsets("t", 0), resolver.MaxVersion(2))
		g.wantAsked(kmsg.ListOffsets)
		if resp := g.do(endOffsets("t", 0)).Response; resp.GetVersion() != 5 || len(answeredPartitions(resp)) != 1 {
			g.Errorf("got %+v", resp)
		}
	})
}

func TestAMissingAPIFailsAtOnceByName(t *testing.T) {
	onLab(t, brokerlab.Config{RemovedAPIs: []kmsg.Key{kmsg.DescribeACLs}}, func(g *rig) {
		var err error
		d := took(func() { err = g.failure(g.Context(), resolver.ErrUnsupported, kmsg.NewPtrDescribeACLsRequest()) })
		if d != 0 || !strings.Contains(err.Error(), "DescribeAcls") || resolver.Code(err) != "UNSUPPORTED" {
			g.Errorf("after %v: %v", d, err)
		}
	})
}

// slowToEncode is a request whose first encoding outlasts the hedge.
type slowToEncode struct {
	kmsg.Request
	begun, ended *atomic.Int32
}

func (s slowToEncode) SetVersion(int16) {}

func (s slowToEncode) AppendTo(dst []byte) []byte {
	defer s.ended.Add(1)
	if s.begun.Add(1) == 1 {
		time.Sleep(time.Second)
	}
	return s.Request.AppendTo(dst)
}

func TestNothingReadsARequestOnceTheCallIsOver(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.do(metadata())
		req := slowToEncode{kmsg.NewPtrDescribeClusterRequest(), new(atomic.Int32), new(atomic.Int32)}
		g.do(req)
		if begun, ended := req.begun.Load(), req.ended.Load(); begun != 2 || ended != 2 {
			g.Errorf("%d encodings began, and %d had ended", begun, ended)
		}
	})
}

func TestTheCallersRequestIsLeftAlone(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		req := metadata()
		if v := g.do(req, resolver.MaxVersion(9)).Response.GetVersion(); v != 9 || req.Version != 0 {
			g.Errorf("sent v%d, and left v%d", v, req.Version)
		}
	})
}

func TestEveryVersionThatBothSidesKnowCanBePinned(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.threeGroups()
		g.group("g4", 1)
		named := fetchOffsets("g1", "g2", "g4")
		for i := range named.Groups {
			named.Groups[i].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", Partitions: []int32{0}}}
		}
		offered := g.do(kmsg.NewPtrApiVersionsRequest()).Response.(*kmsg.ApiVersionsResponse).ApiKeys
		for _, req := range []kmsg.Request{
			kmsg.NewPtrMetadataRequest(), named, commit("g1", 7), produce("t"), sample(kmsg.Fetch), endOffsets("t", 0),
		} {
			api := offered[slices.IndexFunc(offered, func(api kmsg.ApiVersionsResponseApiKey) bool {
				return api.ApiKey == req.Key()
			})]
			if req.Key() == kmsg.Produce.Int16() {
				api.MinVersion = 3 // Kafka 4 advertises the earlier ones, and hangs up on them.
			}
			for v := api.MinVersion; v <= api.MaxVersion; v++ {
				g.forget()
				g.do(req, resolver.ExactVersion(v))
				if !slices.ContainsFunc(g.lab.Journal(), func(e brokerlab.Entry) bool {
					return e.Key.Int16() == req.Key() && e.Version == v && e.Code == 0
				}) {
					g.Errorf("%s v%d: %+v", kmsg.NameForKey(req.Key()), v, g.lab.Journal())
				}
			}
		}
		got := g.do(named, resolver.MinVersion(10)).Response.(*kmsg.OffsetFetchResponse).Groups[0].Topics[0]
		if got.Topic != "t" || got.Partitions[0].Offset != 7 || named.Groups[0].Topics[0].TopicID != [16]byte{} {
			g.Errorf("got %+v, and left %+v", got, named)
		}
	})
}

func TestAVersionThatWouldChangeARequestsMeaningBlamesNoBroker(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		// Before version 4 a broker creates the topics that are asked for.
		err := g.failure(g.Context(), resolver.ErrUnsupported, metadata("absent"), resolver.MaxVersion(1))
		if strings.Contains(err.Error(), "broker") || !strings.Contains(err.Error(), "need v4") {
			g.Errorf("got %v", err)
		}
		g.wantAsked(kmsg.Metadata)
	})
}

func TestAPlainApiVersionsRequestClaimsNoBroker(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		req := &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1"}
		if resp := g.do(req).Response.(*kmsg.ApiVersionsResponse); resp.ErrorCode != 0 || len(resp.ApiKeys) == 0 {
			g.Errorf("got %+v", resp)
		}
	})
}
