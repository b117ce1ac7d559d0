package conformance

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

// BenchmarkHealthAgainstLag runs the two commands alternately, on 10,000 groups that each lag on 24 of
// 6,000 partitions.
func BenchmarkHealthAgainstLag(b *testing.B) {
	c := ownCluster(b, kafka.Config{Stock: true, Properties: map[string]string{
		"broker.session.timeout.ms":          "120000",
		"controller.quorum.fetch.timeout.ms": "60000",
		"log.index.size.max.bytes":           "4096",
	}})
	fillWithGroups(b, c, 500, 10_000)
	times := map[string][]time.Duration{}
	for b.Loop() {
		for _, command := range []string{"lag", "health"} {
			start := time.Now()
			run := runKroute(b, command, "-b", c.Bootstrap(), "-o", "tsv")
			times[command] = append(times[command], time.Since(start))
			if run.Exit != 0 {
				b.Fatalf("%s: %s", command, run.Stderr)
			}
		}
	}
	median := func(command string) float64 {
		slices.Sort(times[command])
		return times[command][len(times[command])/2].Seconds() * 1000
	}
	b.ReportMetric(median("lag"), "lag-ms")
	b.ReportMetric(median("health"), "health-ms")
	b.ReportMetric(median("health")/median("lag"), "health/lag")
}

// fillWithGroups makes topics of 12 partitions with two records each, and groups that have read one record
// in each partition of two topics.
func fillWithGroups(b *testing.B, c *kafka.Cluster, topics, groups int) {
	const partitions = 12
	ctx := b.Context()
	client := newKgo(b, c.Addrs(), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1))
	adm := kadm.NewClient(client)
	topic := func(i int) string { return fmt.Sprint("topic-", i%topics) }
	var records []*kgo.Record
	for i := range topics {
		if _, err := adm.CreateTopic(ctx, partitions, 1, nil, topic(i)); err != nil {
			b.Fatal(err)
		}
		for p := range int32(2 * partitions) {
			records = append(records, &kgo.Record{Topic: topic(i), Partition: p % partitions, Value: []byte("v")})
		}
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		b.Fatal(err)
	}
	if err := c.AwaitCoordinators(ctx); err != nil {
		b.Fatal(err)
	}
	var commits errgroup.Group
	commits.SetLimit(32)
	for g := range groups {
		var offsets kadm.Offsets
		for p := range int32(partitions) {
			offsets.AddOffset(topic(2*g), p, 1, -1)
			offsets.AddOffset(topic(2*g+1), p, 1, -1)
		}
		commits.Go(func() error { return adm.CommitAllOffsets(ctx, fmt.Sprint("group-", g), offsets) })
	}
	if err := commits.Wait(); err != nil {
		b.Fatal(err)
	}
}
