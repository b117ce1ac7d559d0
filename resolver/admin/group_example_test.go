package admin_test

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// billingCluster starts a lab in which the group billing has read 2 of 3 orders.
func billingCluster(ctx context.Context) (client *admin.Client, stop func()) {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	lab, err := brokerlab.Start(brokerlab.Config{})
	check(err)
	check(lab.CreateTopic("orders", 1, 3, nil))
	producer, err := kgo.NewClient(kgo.SeedBrokers(lab.Addrs()...), kgo.DefaultProduceTopic("orders"))
	check(err)
	defer producer.Close()
	check(producer.ProduceSync(ctx, kgo.StringRecord("a"), kgo.StringRecord("b"), kgo.StringRecord("c")).FirstErr())

	r, err := resolver.New(resolver.Config{Seeds: lab.Addrs()})
	check(err)
	client = admin.New(r)
	var read kadm.Offsets
	read.AddOffset("orders", 0, 2, -1)
	_, err = client.CommitOffsets(ctx, "billing", read)
	check(err)
	return client, func() { r.Close(); lab.Close() }
}

func ExampleClient_Lag() {
	ctx := context.Background()
	client, stop := billingCluster(ctx)
	defer stop()

	groups, err := client.Lag(ctx)
	if err != nil {
		fmt.Println("incomplete:", err) // groups still holds the rest
	}
	for _, g := range groups {
		lag, complete := g.Total()
		fmt.Println(g.Group, g.State, lag, complete)
	}
	// Output: billing Empty 1 true
}

func ExampleClient_PlanReset() {
	ctx := context.Background()
	client, stop := billingCluster(ctx)
	defer stop()
	reset := func(to admin.ResetTarget) *admin.ResetPlan {
		plan, err := client.PlanReset(ctx, admin.Reset{Group: "billing", AllTopics: true, To: to})
		if err != nil {
			panic(err)
		}
		applied, err := client.ApplyReset(ctx, plan)
		fmt.Println(applied[0].Old.At, "to", applied[0].New.At, err)
		return plan
	}

	plan := reset(admin.ToEarliest())
	reset(admin.Restore(plan.Before())) // undo
	// Output:
	// 2 to 0 <nil>
	// 0 to 2 <nil>
}
