package clitest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// connect returns a client that closes with the script, and a context for its work.
func connect(ts *testscript.TestScript, opts ...kgo.Opt) (context.Context, *kgo.Client) {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(scriptOf(ts).Addrs()...), kgo.DisableClientMetrics(), kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
	}, opts...)...)
	ts.Check(err)
	ts.Defer(client.Close)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	ts.Defer(cancel)
	return ctx, client
}

func atoi(ts *testscript.TestScript, s string) int {
	n, err := strconv.Atoi(s)
	ts.Check(err)
	return n
}

func needs(ts *testscript.TestScript, args []string, count int) {
	if len(args) < count {
		ts.Fatalf("at least %d arguments are needed; see the documentation of package clitest", count)
	}
}

func createTopic(ts *testscript.TestScript, _ bool, args []string) {
	needs(ts, args, 3)
	configs := map[string]*string{}
	for _, config := range args[3:] {
		key, value, _ := strings.Cut(config, "=")
		configs[key] = &value
	}
	ctx, client := connect(ts)
	adm := kadm.NewClient(client)
	_, err := adm.CreateTopic(ctx, int32(atoi(ts, args[1])), int16(atoi(ts, args[2])), configs, args[0])
	ts.Check(err)
	settle(ts, false, nil)
	eventually(ts, func(ctx context.Context) error {
		ends, err := adm.ListEndOffsets(ctx, args[0])
		return errors.Join(err, ends.Error())
	})
}

func produce(ts *testscript.TestScript, _ bool, args []string) {
	needs(ts, args, 2)
	var records []*kgo.Record
	for partition, count := range args[1:] {
		for range atoi(ts, count) {
			records = append(records, &kgo.Record{Topic: args[0], Partition: int32(partition), Key: []byte("k"),
				Value: []byte("v")})
		}
	}
	ctx, client := connect(ts)
	ts.Check(client.ProduceSync(ctx, records...).FirstErr())
}

// fill writes records that do not compress.
func fill(ts *testscript.TestScript, _ bool, args []string) {
	needs(ts, args, 2)
	value := make([]byte, 256<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value) // never fails
	ctx, client := connect(ts)
	for range 4 * atoi(ts, args[1]) {
		ts.Check(client.ProduceSync(ctx, &kgo.Record{Topic: args[0], Value: value}).FirstErr())
	}
}

func commit(ts *testscript.TestScript, _ bool, args []string) {
	needs(ts, args, 3)
	var offsets kadm.Offsets
	for partition, word := range args[2:] {
		if at, metadata, _ := strings.Cut(word, ":"); at != "-" {
			offsets.Add(kadm.Offset{Topic: args[1], Partition: int32(partition), At: int64(atoi(ts, at)),
				LeaderEpoch: -1, Metadata: metadata})
		}
	}
	_, client := connect(ts)
	eventually(ts, func(ctx context.Context) error {
		return kadm.NewClient(client).CommitAllOffsets(ctx, args[0], offsets)
	})
}

func transaction(ts *testscript.TestScript, _ bool, args []string) {
	needs(ts, args, 3)
	ctx, client := connect(ts, kgo.TransactionalID(args[0]), kgo.TransactionTimeout(10*time.Minute))
	ts.Check(client.BeginTransaction())
	ts.Check(client.ProduceSync(ctx, &kgo.Record{Topic: args[1], Partition: int32(atoi(ts, args[2])),
		Value: []byte("v")}).FirstErr())
}

func consumer(ts *testscript.TestScript, _ bool, args []string) {
	needs(ts, args, 2)
	group, topic := args[len(args)-2], args[len(args)-1]
	if args[0] == "-share" {
		shareConsumer(ts, group, topic)
		return
	}
	var assigned atomic.Bool
	opts := []kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(),
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.HeartbeatInterval(500 * time.Millisecond), kgo.Balancers(kgo.RangeBalancer()),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			assigned.CompareAndSwap(false, len(partitions) > 0)
		}),
	}
	if args[0] == "-848" {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	_, client := connect(ts, opts...)
	scriptOf(ts).consumers = append(scriptOf(ts).consumers, client)
	eventually(ts, func(context.Context) error {
		if !assigned.Load() {
			return errors.New("the consumer has no partitions")
		}
		return nil
	})
}

func shareConsumer(ts *testscript.TestScript, group, topic string) {
	_, client := connect(ts, kgo.ShareGroup(group), kgo.ConsumeTopics(topic), kgo.FetchMaxWait(500*time.Millisecond))
	scriptOf(ts).consumers = append(scriptOf(ts).consumers, client)
	eventually(ts, func(ctx context.Context) error {
		groups, err := kadm.NewClient(client).DescribeShareGroups(ctx, group)
		for _, member := range groups[group].Members {
			if len(member.Assignment) > 0 {
				return nil
			}
		}
		return cmp.Or(err, fmt.Errorf("no member of %s has partitions", group))
	})
}

func stopConsumers(ts *testscript.TestScript, _ bool, _ []string) {
	for _, client := range scriptOf(ts).consumers {
		client.Close()
	}
	scriptOf(ts).consumers = nil
}
