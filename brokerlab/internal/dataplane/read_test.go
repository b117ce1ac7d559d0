package dataplane_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/record"
	wt "github.com/kroute/kroute/brokerlab/internal/wiretest"
)

func deleteRecords(c wt.Conn, offset int64) kmsg.DeleteRecordsResponseTopicPartition {
	return wt.Ask[*kmsg.DeleteRecordsResponse](c,
		&kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: 5000, Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: wt.Topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
		}}).Topics[0].Partitions[0]
}

func TestFetchWaitsForItsMinimumBytes(t *testing.T) {
	wt.Run(t, brokerlab.Config{Brokers: 1}, func(t *testing.T, lab wt.Lab) {
		lab.Create(1)
		reader, writer, req, start := lab.Connect(1), lab.Connect(1), wt.FetchRequest(0), time.Now()
		size := len(batch("v"))
		req.MinBytes, req.MaxWaitMillis = int32(size+1), 60_000
		reader.Post(req)
		writer.Store(1, "v")
		wt.Want(t, "parked fetches", lab.Broker(1).ParkedFetches, 1)
		writer.Store(1, "v")
		wt.Want(t, "bytes",
			len(wt.Await[*kmsg.FetchResponse](reader, req).Topics[0].Partitions[0].RecordBatches), 2*size)
		wt.Want(t, "virtual time", time.Since(start), 0)

		req.MaxBytes, req.MinBytes = 1, 1
		wt.Want(t, "bytes under a tiny limit", len(reader.Fetch(req).RecordBatches), size)
	})
}

func TestFetchChecksOffsetsAndEpochs(t *testing.T) {
	wt.Run(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3)
		lab.Connect(1).Store(-1, "a", "b")
		lab.Must(lab.MoveLeader(wt.Topic, 0, 2))
		c := lab.Connect(2)
		c.Store(-1, "c")
		fetch := func(offset int64, current, last int32) kmsg.FetchResponseTopicPartition {
			req := wt.FetchRequest(offset)
			req.Topics[0].Partitions[0].CurrentLeaderEpoch, req.Topics[0].Partitions[0].LastFetchedEpoch = current, last
			return c.Fetch(req)
		}
		wt.WantCode(t, fetch(3, 1, 1).ErrorCode, nil)
		wt.WantCode(t, fetch(4, 1, -1).ErrorCode, kerr.OffsetOutOfRange)
		wt.WantCode(t, fetch(0, 0, -1).ErrorCode, kerr.FencedLeaderEpoch)
		wt.WantCode(t, fetch(0, 2, -1).ErrorCode, kerr.UnknownLeaderEpoch)
		wt.Want(t, "end of the diverged epoch", fetch(3, 1, 0).DivergingEpoch.EndOffset, 2)

		for epoch, end := range []int64{2, 3, -1} {
			got := wt.Ask[*kmsg.OffsetForLeaderEpochResponse](c,
				&kmsg.OffsetForLeaderEpochRequest{Version: 4, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
					{
						Topic: wt.Topic,
						Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{
							CurrentLeaderEpoch: 1, LeaderEpoch: int32(epoch),
						}},
					},
				}})
			wt.Want(t, fmt.Sprint("end of epoch ", epoch), got.Topics[0].Partitions[0].EndOffset, end)
		}
	})
}

func TestOffsetsByTimestamp(t *testing.T) {
	wt.Run(t, brokerlab.Config{Brokers: 1}, func(t *testing.T, lab wt.Lab) {
		lab.Create(1)
		c := lab.Connect(1)
		for _, stamps := range [][2]int64{{10, 30}, {50, 20}} {
			c.Produce(1, record.Build(record.NoProducer(), record.Record{Timestamp: stamps[0]}, record.Record{
				Timestamp: stamps[1],
			}))
		}
		for timestamp, want := range map[int64][2]int64{
			0: {0, 10}, 20: {1, 30}, 31: {2, 50}, 51: {-1, -1}, -1: {4, -1},
			-2: {0, -1}, -3: {2, 50}, -4: {0, -1}, -5: {-1, -1},
		} {
			got := c.ListOffset(timestamp)
			wt.WantCode(t, got.ErrorCode, nil)
			wt.Want(t, fmt.Sprint("offset and time for ", timestamp), [2]int64{got.Offset, got.Timestamp}, want)
		}
		wt.WantCode(t, c.ListOffset(-7).ErrorCode, kerr.UnsupportedVersion)
		twice := wt.ListOffsetsRequest(-1)
		twice.Topics = append(twice.Topics, twice.Topics[0])
		wt.WantCode(t, wt.Ask[*kmsg.ListOffsetsResponse](c, twice).Topics[0].Partitions[0].ErrorCode,
			kerr.InvalidRequest)
	})
}

func TestDeleteRecordsWaitsForLiveReplicas(t *testing.T) {
	wt.Run(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3)
		c := lab.Connect(1)
		c.Store(-1, "a", "b", "c")
		wt.WantCode(t, deleteRecords(c, 4).ErrorCode, kerr.OffsetOutOfRange)
		wt.Want(t, "low watermark", deleteRecords(c, 1).LowWatermark, 1)
		wt.WantCode(t, lab.Connect(3).Fetch(wt.FetchRequest(0)).ErrorCode, kerr.OffsetOutOfRange)

		lab.Must(lab.PauseReplication(3))
		wt.WantCode(t, deleteRecords(c, 2).ErrorCode, kerr.RequestTimedOut)
		lab.Must(lab.StopBroker(3))
		wt.Want(t, "low watermark without the stopped broker", deleteRecords(c, -1).LowWatermark, 3)
	})
}

func TestOpenAndAbortedTransactions(t *testing.T) {
	wt.RunInRealTime(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3)
		producer := newClient(t, lab, kgo.TransactionalID("x"))
		begin := func(value string) {
			lab.Must(producer.BeginTransaction())
			lab.Must(producer.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
		}
		lab.Connect(1).Store(-1, "before")
		begin("aborted")
		lab.Connect(1).Store(-1, "between")
		p := lab.Partition()
		wt.Want(t, "last stable offset and high watermark", [2]int64{p.LastStable, p.HighWatermark}, [2]int64{1, 3})
		described := wt.Ask[*kmsg.DescribeProducersResponse](lab.Connect(2), &kmsg.DescribeProducersRequest{
			Topics: []kmsg.DescribeProducersRequestTopic{{Topic: wt.Topic, Partitions: []int32{0}}},
		})
		wt.Want(t, "start of the transaction on a follower",
			described.Topics[0].Partitions[0].ActiveProducers[0].CurrentTxnStartOffset, 1)

		lab.Must(producer.EndTransaction(t.Context(), kgo.TryAbort))
		begin("committed")
		lab.Must(producer.EndTransaction(t.Context(), kgo.TryCommit))
		lab.Sync()
		lab.Must(lab.MoveLeader(wt.Topic, 0, 2))
		var values []string
		for _, r := range consume(t, lab, 3, kgo.FetchIsolationLevel(kgo.ReadCommitted())) {
			values = append(values, string(r.Value))
		}
		wt.Want(t, "committed values", strings.Join(values, " "), "before between committed")
	})
}

func TestMarkersAreFencedAndRouted(t *testing.T) {
	wt.Run(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Create(2)
		mark := func(broker int32, epoch int16, coordinatorEpoch int32, want *kerr.Error) {
			t.Helper()
			resp := wt.Ask[*kmsg.WriteTxnMarkersResponse](lab.Connect(broker),
				&kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
					ProducerID: 1, ProducerEpoch: epoch, CoordinatorEpoch: coordinatorEpoch,
					Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: wt.Topic, Partitions: []int32{0}}},
				}}})
			wt.WantCode(t, resp.Markers[0].Topics[0].Partitions[0].ErrorCode, want)
		}
		follower := lab.Partition().Replicas[1]
		mark(1, 5, 5, nil)
		mark(1, 4, 5, kerr.InvalidProducerEpoch)
		mark(1, 5, 4, kerr.TransactionCoordinatorFenced)
		mark(follower, 5, 5, kerr.NotLeaderForPartition)
		mark(5-follower, 5, 5, kerr.UnknownTopicOrPartition)
		wt.Want(t, "high watermark", lab.Partition().HighWatermark, 1)
	})
}

func TestCompactionKeepsTheLastValueOfEachKey(t *testing.T) {
	wt.Run(t, brokerlab.Config{}, func(t *testing.T, lab wt.Lab) {
		lab.Create(3, "cleanup.policy", "compact", "segment.ms", "1000")
		lab.Must(lab.StopBroker(3))
		c := lab.Connect(1)
		for _, value := range []string{"a1", "b1", "a2", "b2", "a3"} {
			c.Produce(-1,
				record.Build(record.NoProducer(), record.Record{Key: []byte(value[:1]), Value: []byte(value)}))
			time.Sleep(2 * time.Second)
		}
		time.Sleep(time.Minute)
		lab.Must(lab.StartBroker(3))
		lab.Sync()
		for _, id := range []int32{1, 3} {
			wt.Want(t, "values, of which the last is in the active segment",
				fmt.Sprint(lab.Connect(id).Values(0)), "[a2 b2 a3]")
		}
		wt.WantCode(t, deleteRecords(c, 1).ErrorCode, kerr.PolicyViolation)
	})
}

func TestLogDirs(t *testing.T) {
	wt.Run(t, brokerlab.Config{Settings: map[string]string{"log.dirs": "/a,/b"}}, func(t *testing.T, lab wt.Lab) {
		lab.Create(1)
		lab.Connect(1).Store(1, "v")
		move := func(broker int32, dir string) int16 {
			return wt.Ask[*kmsg.AlterReplicaLogDirsResponse](lab.Connect(broker),
				&kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{
					{
						Dir:    dir,
						Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: wt.Topic, Partitions: []int32{0}}},
					},
				}}).Topics[0].Partitions[0].ErrorCode
		}
		wt.WantCode(t, move(1, "/c"), kerr.LogDirNotFound)
		wt.WantCode(t, move(2, "/b"), kerr.ReplicaNotAvailable)
		wt.WantCode(t, move(1, "/b"), nil)
		lab.Must(lab.StopBroker(1))
		lab.Must(lab.StartBroker(1))
		dirs := wt.Ask[*kmsg.DescribeLogDirsResponse](lab.Connect(1), &kmsg.DescribeLogDirsRequest{Version: 4}).Dirs
		wt.Want(t, "topics in /a", len(dirs[0].Topics), 0)
		wt.Want(t, "size in /b", dirs[1].Topics[0].Partitions[0].Size, int64(len(batch("v"))))
	})
}
