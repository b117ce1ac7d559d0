package diagnose_test

import (
	"fmt"

	"github.com/kroute/kroute/resolver/diagnose"
)

func ExamplePlanBalance() {
	both := []int32{1, 2}
	cluster := diagnose.Cluster{
		Brokers: []diagnose.Broker{{ID: 1}, {ID: 2}},
		Partitions: []diagnose.Partition{
			{Topic: "orders", Partition: 0, Leader: 1, Replicas: both, ISR: both, Sizes: []int64{1 << 30, 1 << 30}},
			{Topic: "orders", Partition: 1, Leader: 1, Replicas: both, ISR: both, Sizes: []int64{1 << 30, 1 << 30}},
		},
	}
	plan, err := diagnose.PlanBalance(cluster, diagnose.PlanOptions{})
	if err != nil {
		panic(err)
	}
	for _, m := range plan.Moves {
		fmt.Println(m.Topic, m.Partition, m.From, "to", m.To)
	}
	fmt.Println(*plan.Bytes, "bytes to copy")

	_, err = diagnose.PlanBalance(cluster, diagnose.PlanOptions{Drain: []int32{2}})
	fmt.Println(err)
	// Output:
	// orders 1 [1 2] to [2 1]
	// 0 bytes to copy
	// too few brokers: orders/0 needs 2 replicas and only 1 broker would be left
}

func ExampleLatency() {
	broker := diagnose.BrokerLatency{Broker: "2", Requests: []diagnose.RequestTimes{
		{Request: "Produce", Count: new(int64(9000)), Total: 48, RequestQueue: 31, Local: 4, Remote: 11},
		{Request: "FetchConsumer", Count: new(int64(9000)), Total: 502, RequestQueue: 20, Local: 1, Remote: 500},
	}}
	for _, f := range diagnose.Latency(broker, diagnose.DefaultSlow) {
		fmt.Println(f.Subject, f.Cause)
		fmt.Println(f.Evidence[0])
	}
	// Output:
	// broker 2 handlers-saturated
	// Produce p99 48 ms: request queue 31, local 4, remote 11, response queue 0, send 0
}
