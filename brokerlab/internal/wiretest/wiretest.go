// Package wiretest talks to single brokers of a lab with no routing and no
// retries, for tests that look at exactly what one broker answers.
package wiretest

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/network"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// Topic is the topic that the request builders name. They name partition 0.
const Topic = "t"

// Lab is a lab whose helpers fail the test on any error.
type Lab struct {
	*brokerlab.Lab
	t    *testing.T
	rest func() // waits until the lab has nothing left to do, where that can be known
}

// Run calls test with a lab in memory, under virtual time.
func Run(t *testing.T, cfg brokerlab.Config, test func(*testing.T, Lab)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cfg.InMemory = true
		test(t, Lab{labtest.Start(t, cfg), t, synctest.Wait})
	})
}

// RunInRealTime is Run for tests with a franz-go client, whose mutexes and
// finalizers do not suit a synctest bubble. Nothing waits for rest there.
func RunInRealTime(t *testing.T, cfg brokerlab.Config, test func(*testing.T, Lab)) {
	t.Helper()
	cfg.InMemory = true
	test(t, Lab{labtest.Start(t, cfg), t, func() {}})
}

// Must fails the test if a control did.
func (l Lab) Must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

// Create makes [Topic] with one partition, which broker 1 leads if it is the
// lab's first. The configs are given as name, value, name, value.
func (l Lab) Create(replicas int16, configs ...string) {
	l.t.Helper()
	settings := map[string]string{}
	for i := 0; i < len(configs); i += 2 {
		settings[configs[i]] = configs[i+1]
	}
	l.Must(l.CreateTopic(Topic, 1, replicas, settings))
	l.rest()
}

// Partition returns partition 0 of [Topic], once the lab is at rest.
func (l Lab) Partition() brokerlab.PartitionState {
	l.t.Helper()
	l.rest()
	topic, ok := l.Topic(Topic)
	if !ok {
		l.t.Fatalf("there is no topic %s", Topic)
	}
	return topic.Partitions[0]
}

// Broker returns one broker's state, once the lab is at rest.
func (l Lab) Broker(id int32) brokerlab.BrokerState {
	l.rest()
	return l.Brokers()[id-1]
}

// Sync waits until all running replicas have caught up.
func (l Lab) Sync() {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	l.Must(l.AwaitReplication(ctx))
}

// Conn is one connection, which closes with the test.
type Conn struct {
	*network.Client
	t *testing.T
}

// Connect opens a connection to a broker.
func (l Lab) Connect(id int32) Conn {
	l.t.Helper()
	conn, err := l.Dial(l.t.Context(), "tcp", l.Addr(id))
	l.Must(err)
	l.t.Cleanup(func() { conn.Close() })
	return Conn{network.NewClient(conn, "wiretest"), l.t}
}

// Ask sends req at the version it holds and returns the response.
func Ask[Response kmsg.Response](c Conn, req kmsg.Request) Response {
	c.t.Helper()
	c.Post(req)
	return Await[Response](c, req)
}

// Post sends req without waiting.
func (c Conn) Post(req kmsg.Request) {
	c.t.Helper()
	if err := c.Send(req); err != nil {
		c.t.Fatalf("sending %s: %v", kmsg.NameForKey(req.Key()), err)
	}
}

// Await returns the next response, which must be the one to req.
func Await[Response kmsg.Response](c Conn, req kmsg.Request) Response {
	c.t.Helper()
	resp, err := c.Receive(req)
	if err != nil {
		c.t.Fatalf("awaiting %s: %v", kmsg.NameForKey(req.Key()), err)
	}
	return resp.(Response)
}

// Batch returns a batch with one record for each value, stamped now.
func Batch(p record.Producer, values ...string) record.Batch {
	records := make([]record.Record, len(values))
	for i, v := range values {
		records[i] = record.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(v)}
	}
	return record.Build(p, records...)
}

// ProduceRequest produces a batch, with a timeout of ten seconds.
func ProduceRequest(acks int16, batch []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 11, Acks: acks, TimeoutMillis: 10_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
}

// Produce sends a batch and returns the partition's answer.
func (c Conn) Produce(acks int16, batch []byte) kmsg.ProduceResponseTopicPartition {
	c.t.Helper()
	return Ask[*kmsg.ProduceResponse](c, ProduceRequest(acks, batch)).Topics[0].Partitions[0]
}

// Store produces values in one batch, and fails the test if that is refused.
func (c Conn) Store(acks int16, values ...string) {
	c.t.Helper()
	WantCode(c.t, c.Produce(acks, Batch(record.NoProducer(), values...)).ErrorCode, nil)
}

// FetchRequest fetches from offset without waiting.
func FetchRequest(offset int64) *kmsg.FetchRequest {
	req, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.FetchOffset, p.PartitionMaxBytes = offset, 50<<20
	req.Version, req.MinBytes = 12, 1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: Topic, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return req
}

// Fetch sends req and returns the partition's answer.
func (c Conn) Fetch(req *kmsg.FetchRequest) kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	return Ask[*kmsg.FetchResponse](c, req).Topics[0].Partitions[0]
}

// Values returns the values of the committed batches from offset on.
func (c Conn) Values(offset int64) (values []string) {
	c.t.Helper()
	got := c.Fetch(FetchRequest(offset))
	WantCode(c.t, got.ErrorCode, nil)
	for b := range record.Split(got.RecordBatches) {
		err := b.Each(func(r record.Record) bool {
			values = append(values, string(r.Value))
			return true
		})
		if err != nil {
			c.t.Fatal(err)
		}
	}
	return values
}

// ListOffsetsRequest asks for the offset of a timestamp.
func ListOffsetsRequest(timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: 11, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{
			Topic:      Topic,
			Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}},
		},
	}}
}

// ListOffset returns the partition's answer for a timestamp.
func (c Conn) ListOffset(timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	c.t.Helper()
	return Ask[*kmsg.ListOffsetsResponse](c, ListOffsetsRequest(timestamp)).Topics[0].Partitions[0]
}

// MetadataRequest asks for all topics.
func MetadataRequest() *kmsg.MetadataRequest { return &kmsg.MetadataRequest{Version: 12} }

// WantCode fails the test unless code is that of want, where nil is success.
func WantCode(t *testing.T, code int16, want *kerr.Error) {
	t.Helper()
	if got := kerr.TypedErrorForCode(code); got != want {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

// Want fails the test unless got equals want.
func Want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}
