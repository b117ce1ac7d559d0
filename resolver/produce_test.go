package resolver_test

import (
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

func unacknowledged(topic string) *kmsg.ProduceRequest {
	req := produce(topic)
	req.Acks = 0
	return req
}

func TestAProduceWithNoAcksIsStored(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 1)
		state, _ := g.lab.Topic("t")
		byID := unacknowledged("")
		byID.Topics[0].TopicID = state.ID
		g.do(unacknowledged("t"))
		g.do(byID)
		if sent := g.do(unacknowledged("t"), resolver.MaxVersion(7)).Response.GetVersion(); sent != 7 {
			g.Errorf("sent v%d, want v7", sent)
		}
		synctest.Wait()
		if state, _ := g.lab.Topic("t"); state.Partitions[0].End != 3 {
			g.Errorf("%d of 3 records are stored", state.Partitions[0].End)
		}
	})
}

func TestAProduceWithNoAcksPassesTheSameChecksAsOthers(t *testing.T) {
	onLab(t, brokerlab.Config{MaxVersions: map[kmsg.Key]int16{kmsg.Produce: 9}}, func(g *rig) {
		g.spread("t", 1)
		g.fails(g.Context(), resolver.ErrUnsupported, unacknowledged("t"), resolver.MinVersion(10))

		g.must(g.lab.HangBroker(1))
		_, err := g.r.Do(g.Context(), unacknowledged("t"))
		if err == nil || resolver.Code(err) == "OUTCOME_UNKNOWN" {
			g.Errorf("a produce that never left ended with %v", err)
		}
		g.wantAsked(kmsg.Produce)
	})
}
