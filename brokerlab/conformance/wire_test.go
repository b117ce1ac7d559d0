package conformance

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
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

// overlong is a request whose longest string gains a byte on the wire, which
// kmsg would refuse to encode.
type overlong struct {
	kmsg.Request
	longest string
}

func (o overlong) AppendTo(header []byte) []byte {
	compact := func(s string) []byte { return append(binary.AppendUvarint(nil, uint64(len(s)+1)), s...) }
	return bytes.Replace(o.Request.AppendTo(header), compact(o.longest), compact(o.longest+"x"), 1)
}

func TestWireAStringEndsAt32767Bytes(t *testing.T) {
	c := sharedCluster(t)
	describe := func(key string) kmsg.Request {
		return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1", ConfigNames: []string{key}},
		}}
	}
	longest := strings.Repeat("x", 32767)
	r := newResolver(t, resolver.Config{Seeds: c.Addrs()})
	if _, err := r.Do(patientContext(t), describe(longest)); err != nil {
		t.Errorf("the longest string: %v", err)
	}
	if _, err := r.Do(patientContext(t), describe(longest+"x")); !errors.Is(err, resolver.ErrInvalidArgument) {
		t.Errorf("one byte more: %v", err)
	}
	if resp, err := c.Ask(patientContext(t), 1, overlong{describe(longest), longest}); err == nil {
		t.Errorf("Kafka read one byte more, and answered %+v", resp)
	} else {
		t.Logf("Kafka, given one byte more: %v", err)
	}
}

func TestWireBrokersBehindOneAddressAreToldApart(t *testing.T) {
	c := sharedCluster(t)
	forward := map[string]string{c.Addr(1): c.Addr(2), c.Addr(3): c.Addr(2)}
	r := newResolver(t, resolver.Config{Seeds: c.Addrs()[:1], AddressMap: forward})
	for _, req := range []kmsg.Request{kmsg.NewPtrListGroupsRequest(), kmsg.NewPtrDescribeLogDirsRequest()} {
		result, err := r.Do(patientContext(t), req)
		if len(result.Parts) != 1 || result.Parts[0].Broker != 2 || len(result.Failed) != 2 ||
			!strings.Contains(err.Error(), "another broker answers at this address") {
			t.Errorf("%s: %d parts, and %v", kmsg.NameForKey(req.Key()), len(result.Parts), err)
		}
	}
}
