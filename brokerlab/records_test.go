package brokerlab_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/wiretest"
)

func seeded(partitions int32) brokerlab.Config {
	return brokerlab.Config{Topics: []brokerlab.Topic{{Name: "orders", Partitions: partitions, ReplicationFactor: 3}}}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func newClient(t *testing.T, lab wiretest.Lab, opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(lab.Addrs()...), kgo.Dialer(lab.Dial))...)
	lab.Must(err)
	t.Cleanup(client.Close)
	return client
}

func TestRecordsComeBackAsTheyWereProduced(t *testing.T) {
	cfg := seeded(2)
	cfg.Users = map[string]string{"app": "secret"} // the lab's own calls need no login
	wiretest.Run(t, cfg, func(t *testing.T, lab wiretest.Lab) {
		full := brokerlab.Record{
			Partition: 1, Time: time.UnixMilli(5), Key: []byte("k"),
			Headers: []kmsg.Header{{Key: "h", Value: []byte("1")}},
		}
		large := strings.Repeat("x", 600<<10) // two of these do not fit in a batch
		lab.Must(lab.Produce(t.Context(), "orders", append(brokerlab.Values(large, large, "last"), full)...))
		records, err := lab.AwaitRecords(t.Context(), "orders", 4)
		lab.Must(err)
		wiretest.Want(t, "the third", fmt.Sprint(records[2].Offset, string(records[2].Value)), "2last")
		wiretest.Want(t, "the fourth", fmt.Sprintf("%#v", records[3]), fmt.Sprintf("%#v", full))
		wiretest.Want(t, "requests of clients", len(lab.Journal()), 0)

		err = lab.Produce(t.Context(), "orders", brokerlab.Record{Partition: 2})
		wiretest.Want(t, "a missing partition", errors.Is(err, kerr.UnknownTopicOrPartition), true)
		_, err = lab.AwaitRecords(patient(t), "orders", 5)
		wiretest.Want(t, "the wait's end", fmt.Sprint(err), "orders has 4 of 5 records: context deadline exceeded")
	})
}

func TestRecordsLeaveOutAbortedAndOpenTransactions(t *testing.T) {
	wiretest.RunInRealTime(t, seeded(1), func(t *testing.T, lab wiretest.Lab) {
		ctx := patient(t)
		client := newClient(t, lab, kgo.TransactionalID("t"), kgo.DefaultProduceTopic("orders"))
		for _, value := range []string{"aborted", "kept", "aborted", "kept", "open"} {
			lab.Must(client.BeginTransaction())
			lab.Must(client.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
			if value != "open" {
				lab.Must(client.EndTransaction(ctx, value == "kept"))
			}
		}
		records, err := lab.AwaitRecords(ctx, "orders", 2)
		lab.Must(err)
		wiretest.Want(t, "records", fmt.Sprint(len(records), records[0].Offset, records[1].Offset), "2 2 6")
	})
}

func TestAwaitingAGroupOfEitherProtocol(t *testing.T) {
	for _, protocol := range [][]kgo.Opt{nil, {kgo.ServerSideBalancer()}} {
		wiretest.RunInRealTime(t, seeded(2), func(t *testing.T, lab wiretest.Lab) {
			ctx := patient(t)
			lab.Must(lab.Produce(ctx, "orders", brokerlab.Values("a", "b")...))
			client := newClient(t, lab,
				append(protocol, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())...)
			lab.Must(lab.AwaitMembers(ctx, "g", 1))
			records := client.PollFetches(ctx).Records()
			lab.Must(client.CommitRecords(ctx, records[0]))
			commits, err := lab.Commits(ctx, "g")
			lab.Must(err)
			wiretest.Want(t, "commits", fmt.Sprint(commits), "map[orders:map[0:1]]")

			brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
			defer cancel()
			early := lab.AwaitConsumed(brief, "g", "orders")
			wiretest.Want(t, "a record is left", errors.Is(early, context.DeadlineExceeded), true)
			lab.Must(client.CommitRecords(ctx, records...))
			lab.Must(lab.AwaitConsumed(ctx, "g", "orders"))
			client.Close()
			lab.Must(lab.AwaitMembers(ctx, "g", 0))
		})
	}
}

func TestAConsumerReadsFromItsRack(t *testing.T) {
	cfg := seeded(1)
	cfg.Racks = []string{"a", "b", "c"}
	cfg.Settings = map[string]string{
		"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
	}
	wiretest.RunInRealTime(t, cfg, func(t *testing.T, lab wiretest.Lab) {
		ctx := patient(t)
		lab.Must(lab.Produce(ctx, "orders", brokerlab.Values("a")...))
		client := newClient(t, lab, kgo.ConsumeTopics("orders"), kgo.Rack("c"))
		wiretest.Want(t, "records", client.PollFetches(ctx).NumRecords(), 1)
		lab.Must(lab.Produce(ctx, "orders", brokerlab.Values("b")...))
		wiretest.Want(t, "later records", client.PollFetches(ctx).NumRecords(), 1)
		fetches := map[int32]int{}
		for _, e := range lab.Journal() {
			if e.Key == kmsg.Fetch {
				fetches[e.Broker]++
			}
		}
		wiretest.Want(t, "fetches at the leader and the other follower", fmt.Sprint(fetches[1], fetches[2]), "1 0")
	})
}

func TestAReleaseCapsTheAPIs(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{Release: "2.8"}, func(t *testing.T, lab wiretest.Lab) {
		newest := map[kmsg.Key]int16{}
		resp := wiretest.Ask[*kmsg.ApiVersionsResponse](lab.Connect(1), &kmsg.ApiVersionsRequest{})
		for _, api := range resp.ApiKeys {
			newest[kmsg.Key(api.ApiKey)] = api.MaxVersion
		}
		_, consumerGroups := newest[kmsg.ConsumerGroupHeartbeat]
		wiretest.Want(t, "Metadata, Fetch and KIP-848",
			fmt.Sprint(newest[kmsg.Metadata], newest[kmsg.Fetch], consumerGroups), "11 12 false")
	})
}
