package conformance

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

func TestWireAProduceWithNoAcksIsStored(t *testing.T) {
	c := sharedCluster(t)
	topic := newTopic(t, c, 1, 1)
	r := newResolver(t, resolver.Config{Seeds: c.Addrs()})
	req := &kmsg.ProduceRequest{Acks: 0, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: oneRecordBatch()}}},
	}}
	for range 3 {
		if _, err := r.Do(patientContext(t), req); err != nil {
			t.Fatal(err)
		}
	}
	adm := newKadm(t, c.Addrs())
	eventually(t, "three records", func() error {
		ends, err := adm.ListEndOffsets(t.Context(), topic)
		if end := ends[topic][0].Offset; err == nil && end != 3 {
			return fmt.Errorf("the log ends at %d", end)
		}
		return err
	})
}
