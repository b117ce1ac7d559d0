package conformance

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// serviceTest writes 100 records, reads them in a group, commits and leaves.
func serviceTest(b *testing.B, brokers []string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic("orders"),
		kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
	if err != nil {
		b.Fatal(err)
	}
	defer client.Close()
	ctx := patientContext(b)
	records := make([]*kgo.Record, 100)
	for i := range records {
		records[i] = kgo.StringRecord(fmt.Sprint(i))
	}
	err = client.ProduceSync(ctx, records...).FirstErr()
	for read := 0; err == nil && read < len(records); {
		fetches := client.PollFetches(ctx)
		read, err = read+fetches.NumRecords(), fetches.Err()
	}
	if err == nil {
		err = client.CommitUncommittedOffsets(ctx)
	}
	if err != nil {
		b.Fatal(err)
	}
}

// BenchmarkServiceTest times a whole small test, with its cluster's start and end.
func BenchmarkServiceTest(b *testing.B) {
	b.Run("lab", func(b *testing.B) {
		for b.Loop() {
			lab := labtest.Start(b, brokerlab.Config{Topics: []brokerlab.Topic{{Name: "orders"}}})
			serviceTest(b, lab.Addrs())
			lab.Close()
		}
	})
	b.Run("kfake", func(b *testing.B) {
		for b.Loop() {
			fake, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(1, "orders"))
			if err != nil {
				b.Fatal(err)
			}
			serviceTest(b, fake.ListenAddrs())
			fake.Close()
		}
	})
}
