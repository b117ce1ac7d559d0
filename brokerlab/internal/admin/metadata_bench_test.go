package admin

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

type discard struct{}

func (discard) Finish(api.Outcome) {}

// BenchmarkMetadata builds responses in a cluster of 8,000 topics and 104,000 partitions.
func BenchmarkMetadata(b *testing.B) {
	ctl := controller.New(nil)
	for id := range int32(3) {
		ctl.Register(metadata.Broker{ID: id + 1})
	}
	for i := range 8000 {
		err := ctl.CreateTopic(controller.NewTopic{Name: fmt.Sprint("t", i), Partitions: 13, ReplicationFactor: 3})
		if err != nil {
			b.Fatal(err)
		}
	}
	allow := func(*api.Session, kmsg.ACLOperation, kmsg.ACLResourceType, string) bool { return true }
	h := Register(new(api.Mux), Broker{ID: 1, Image: ctl.Image, Authorize: allow})
	cases := map[string][]kmsg.MetadataRequestTopic{"all topics": nil, "one topic": {{Topic: new("t7")}}}
	for name, topics := range cases {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				h.metadata(&api.Request{Version: 13, Finisher: discard{}}, &kmsg.MetadataRequest{Topics: topics})
			}
		})
	}
}
