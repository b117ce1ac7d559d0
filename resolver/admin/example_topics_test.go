package admin_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func ExampleClient_CreateTopics() {
	ctx := context.Background()
	client, stop := billingCluster(ctx)
	defer stop()

	created, err := client.CreateTopics(ctx, 6, 3, nil, "orders", "payments")
	if partial, ok := errors.AsType[*resolver.PartialError](err); ok {
		for _, f := range partial.Errors {
			fmt.Println(f.Item, resolver.Code(f.Err))
		}
	}
	fmt.Println("payments has", created["payments"].NumPartitions, "partitions")
	// Output:
	// orders TOPIC_ALREADY_EXISTS
	// payments has 6 partitions
}

func ExampleClient_AlterTopicConfigs() {
	ctx := context.Background()
	client, stop := billingCluster(ctx)
	defer stop()

	change := []kadm.AlterConfig{{Op: kadm.SetConfig, Name: "retention.ms", Value: new("86400000")}}
	if _, err := client.AlterTopicConfigs(ctx, change, "orders"); err != nil {
		fmt.Println(err)
		return
	}
	// Every broker shows the change by now.
	topics, err := client.DescribeTopicConfigs(ctx, "orders")
	if err != nil {
		fmt.Println(err)
		return
	}
	retention, _ := admin.FindConfig(topics[0], "retention.ms")
	fmt.Println(retention.MaybeValue(), retention.Source)
	// Output: 86400000 DYNAMIC_TOPIC_CONFIG
}

func ExampleClient_With() {
	ctx := context.Background()
	client, stop := billingCluster(ctx)
	defer stop()

	dryRun := client.With(admin.ValidateOnly())
	_, err := dryRun.CreatePartitions(ctx, 6, "orders")
	fmt.Println("growing:", err)
	_, err = dryRun.DeleteTopics(ctx, "orders")
	fmt.Println("deleting:", err)
	// Output:
	// growing: <nil>
	// deleting: orders: not sent: Kafka cannot validate this write without making it
}
