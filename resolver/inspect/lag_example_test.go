package inspect_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

// Is billing more than five minutes behind, and which record is it at?
func ExampleLag() {
	ctx := context.Background()
	lab, client, stop := exampleCluster()
	defer stop()
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	producer, err := kgo.NewClient(
		kgo.SeedBrokers(lab.Addrs()...), kgo.Dialer(lab.Dial), kgo.RecordPartitioner(kgo.ManualPartitioner()),
	)
	check(err)
	defer producer.Close()
	order := &kgo.Record{Topic: "orders", Value: []byte("two coffees"), Timestamp: time.Now().Add(-time.Hour)}
	check(producer.ProduceSync(ctx, order).FirstErr())
	var start kadm.Offsets
	start.AddOffset("orders", 0, 0, -1)
	_, err = client.CommitOffsets(ctx, "billing", start)
	check(err)

	sample, err := inspect.Lag(ctx, client, inspect.LagQuery{Groups: []string{"billing"}, Behind: true})
	check(err)
	verdict := sample.CaughtUp(diagnose.LagLimit{MaxLag: diagnose.AnyLag, MaxBehind: 5 * time.Minute})
	fmt.Printf("caught up: %v, as %s\n", verdict.Verdict, verdict.Reason)

	next := admin.RecordQuery{Topic: "orders", From: admin.FromGroup("billing"), Count: 1}
	records, err := client.ReadRecords(ctx, next)
	check(err)
	fmt.Printf("next: %s\n", records[0].Value)
	// Output:
	// caught up: no, as billing is 1h behind
	// next: two coffees
}
