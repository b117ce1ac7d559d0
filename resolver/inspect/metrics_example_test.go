package inspect_test

import (
	"context"
	"fmt"

	"github.com/kroute/kroute/resolver/inspect"
)

func ExampleMetricsCollector() {
	_, client, stop := exampleCluster()
	defer stop()
	// Keep the collector for the life of the program: it remembers which rights it lacks.
	collector := inspect.NewMetricsCollector(client, inspect.MetricsQuery{})
	m, err := collector.Collect(context.Background())
	if err != nil {
		fmt.Println("missing:", err)
	}
	fmt.Println(len(m.Brokers), "brokers,", len(m.Findings), "findings")
	for _, topic := range m.Topics {
		if topic.Topic == "orders" {
			fmt.Println("orders has", topic.PartitionCount, "partitions; the first ends at", topic.Partitions[0].End)
		}
	}
	// Output:
	// 3 brokers, 0 findings
	// orders has 3 partitions; the first ends at 0
}
