package dataplane_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/record"
	wt "github.com/kroute/kroute/brokerlab/internal/wiretest"
)

func batch(values ...string) record.Batch { return wt.Batch(record.NoProducer(), values...) }

func newClient(t *testing.T, lab wt.Lab, opts ...kgo.Opt) *kgo.Client {
	opts = append(opts, kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.RequestRetries(1000))
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(lab.Addrs()...),
		kgo.Dialer(lab.Dial), kgo.DefaultProduceTopic(wt.Topic))...)
	lab.Must(err)
	t.Cleanup(client.Close)
	return client
}

func consume(t *testing.T, lab wt.Lab, n int, opts ...kgo.Opt) (records []*kgo.Record) {
	client := newClient(t, lab, append(opts, kgo.ConsumeTopics(wt.Topic))...)
	for len(records) < n {
		fetches := client.PollFetches(t.Context())
		lab.Must(fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func TestEveryCodecIsReadAndWritten(t *testing.T) {
	codecs := []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(),
		kgo.Lz4Compression(), kgo.ZstdCompression(),
	}
	names := []string{"uncompressed", "gzip", "snappy", "lz4", "zstd"}
	value := strings.Repeat("compressible ", 100)
	for sent, codec := range codecs {
		for _, stored := range []int{sent, (sent + 1) % len(codecs)} {
			t.Run(names[sent]+" to "+names[stored], func(t *testing.T) {
				wt.RunInRealTime(t, brokerlab.Config{Brokers: 1}, func(t *testing.T, lab wt.Lab) {
					lab.Create(1, "compression.type", names[stored])
					producer := newClient(t, lab, kgo.ProducerBatchCompression(codec), kgo.DisableIdempotentWrite())
					lab.Must(producer.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
					got := consume(t, lab, 1)[0]
					wt.Want(t, "value", string(got.Value), value)
					wt.Want(t, "codec", int(got.Attrs.CompressionType()), stored)
				})
			})
		}
	}
}

func TestRefusedProduceAppendsNothing(t *testing.T) {
	for name, test := range map[string]struct {
		configs []string
		spoil   func(*kmsg.ProduceRequest, *kmsg.ProduceRequestTopicPartition)
		want    *kerr.Error
	}{
		"flipped bit": {
			spoil: func(_ *kmsg.ProduceRequest, p *kmsg.ProduceRequestTopicPartition) { p.Records[65] ^= 1 },
			want:  kerr.CorruptMessage,
		},
		"cut short": {
			spoil: func(_ *kmsg.ProduceRequest, p *kmsg.ProduceRequestTopicPartition) { p.Records = p.Records[:63] },
			want:  kerr.InvalidRecord,
		},
		"two batches": {spoil: func(_ *kmsg.ProduceRequest, p *kmsg.ProduceRequestTopicPartition) {
			p.Records = slices.Repeat(p.Records, 2)
		}, want: kerr.InvalidRecord},
		"unknown partition": {
			spoil: func(_ *kmsg.ProduceRequest, p *kmsg.ProduceRequestTopicPartition) { p.Partition = -1 },
			want:  kerr.UnknownTopicOrPartition,
		},
		"unknown topic id": {
			spoil: func(r *kmsg.ProduceRequest, _ *kmsg.ProduceRequestTopicPartition) { r.Version = 13 },
			want:  kerr.UnknownTopicID,
		},
		"acks of two": {
			spoil: func(r *kmsg.ProduceRequest, _ *kmsg.ProduceRequestTopicPartition) { r.Acks = 2 },
			want:  kerr.InvalidRequiredAcks,
		},
		"too large": {configs: []string{"max.message.bytes", "64"}, want: kerr.MessageTooLarge},
		"no key":    {configs: []string{"cleanup.policy", "compact"}, want: kerr.InvalidRecord},
		"too old":   {configs: []string{"message.timestamp.before.max.ms", "999"}, want: kerr.InvalidTimestamp},
	} {
		t.Run(name, func(t *testing.T) {
			wt.Run(t, brokerlab.Config{Brokers: 1}, func(t *testing.T, lab wt.Lab) {
				lab.Create(1, test.configs...)
				req := wt.ProduceRequest(1, batch("value"))
				time.Sleep(time.Second)
				if test.spoil != nil {
					test.spoil(req, &req.Topics[0].Partitions[0])
				}
				wt.WantCode(t,
					wt.Ask[*kmsg.ProduceResponse](lab.Connect(1), req).Topics[0].Partitions[0].ErrorCode, test.want)
				wt.Want(t, "end offset", lab.Partition().End, 0)
			})
		})
	}
}

func TestFollowerNamesTheLeaderAndTheJournalMarksIt(t *testing.T) {
	wt.Run(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3)
		lab.Connect(1).Store(1, "v")
		wt.Want(t, "misroutes", len(lab.Misroutes()), 0)
		resp := wt.Ask[*kmsg.ProduceResponse](lab.Connect(2), wt.ProduceRequest(1, batch("v")))
		p := resp.Topics[0].Partitions[0]
		wt.WantCode(t, p.ErrorCode, kerr.NotLeaderForPartition)
		wt.Want(t, "named leader", p.CurrentLeader.LeaderID, 1)
		wt.Want(t, "its address", fmt.Sprint(resp.Brokers[0].Host, ":", resp.Brokers[0].Port), lab.Addr(1))
		wt.WantCode(t, lab.Connect(3).ListOffset(-1).ErrorCode, kerr.NotLeaderForPartition)
		var seen []string
		for _, e := range lab.Misroutes() {
			seen = append(seen, fmt.Sprint(e.Key.Name(), " at ", e.Broker, ": ", e.Code))
		}
		wt.Want(t, "misroutes", strings.Join(seen, ", "), "Produce at 2: 6, ListOffsets at 3: 6")
	})
}

func TestIdempotentProducer(t *testing.T) {
	wt.Run(t, brokerlab.Config{Brokers: 1}, func(t *testing.T, lab wt.Lab) {
		lab.Create(1)
		c := lab.Connect(1)
		send := func(epoch int16, sequence int32, offset int64, want *kerr.Error) {
			t.Helper()
			got := c.Produce(1, wt.Batch(record.Producer{ID: 1, Epoch: epoch, Sequence: sequence}, "v"))
			wt.WantCode(t, got.ErrorCode, want)
			wt.Want(t, "offset", got.BaseOffset, offset)
		}
		for n := range int32(6) {
			send(0, n, int64(n), nil)
		}
		send(0, 1, 1, nil)                            // the oldest batch that is remembered
		send(0, 0, -1, kerr.OutOfOrderSequenceNumber) // forgotten
		send(0, 7, -1, kerr.OutOfOrderSequenceNumber) // a gap
		send(1, 6, -1, kerr.OutOfOrderSequenceNumber) // a new epoch starts at zero
		send(1, 0, 6, nil)
		send(0, 6, -1, kerr.InvalidProducerEpoch)
	})
}

func TestLogAppendTime(t *testing.T) {
	wt.RunInRealTime(t, brokerlab.Config{Brokers: 1}, func(t *testing.T, lab wt.Lab) {
		lab.Create(1, "message.timestamp.type", "LogAppendTime")
		stamp := lab.Connect(1).Produce(1, record.Build(record.NoProducer(), record.Record{Timestamp: 5})).LogAppendTime
		if stamp <= 5 {
			t.Fatalf("the response gives the time %d", stamp)
		}
		wt.Want(t, "time of the record", consume(t, lab, 1)[0].Timestamp.UnixMilli(), stamp)
	})
}

func TestFullLogsRefuseProducersUntilRecordsAreDeleted(t *testing.T) {
	wt.Run(t, brokerlab.Config{MaxLogBytes: 10_000}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3)
		c, value := lab.Connect(1), strings.Repeat("x", 2000)
		c.Store(-1, value)
		wt.WantCode(t, c.Produce(-1, batch(value)).ErrorCode, kerr.KafkaStorageError)
		wt.WantCode(t, deleteRecords(c, -1).ErrorCode, nil)
		synctest.Wait()
		c.Store(-1, value)
	})
}

// A broker that learns of the deletion and the creation at once shows the new
// topic a moment before it replaces the replica.
func TestWriteToARecreatedTopicDoesNotLandInTheOldOne(t *testing.T) {
	wt.Run(t, brokerlab.Config{Brokers: 1}, func(t *testing.T, lab wt.Lab) {
		lab.Create(1)
		lab.Must(lab.DelayMetadata(1, time.Second))
		c := lab.Connect(1)
		wt.Ask[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{Version: 1, TopicNames: []string{wt.Topic}})
		lab.Create(1)
		lab.Must(lab.CreateTopic("lengthens-the-moment", 20_000, 1, nil))
		recreated, _ := lab.Topic(wt.Topic)
		req := wt.ProduceRequest(-1, batch("v"))
		req.Version, req.Topics[0].TopicID = 13, recreated.ID

		time.Sleep(time.Second)
		for wt.Ask[*kmsg.ProduceResponse](c, req).Topics[0].Partitions[0].ErrorCode != 0 {
		}
		wt.Want(t, "end offset", lab.Partition().End, 1)
	})
}
