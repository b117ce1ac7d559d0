package scenario_test

import (
	"context"
	"fmt"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/scenario"
)

func ExampleStart() {
	lab, err := scenario.Start(context.Background(), "leader-unreachable", brokerlab.Config{InMemory: true})
	if err != nil {
		panic(err)
	}
	defer lab.Close()

	// Point the tool under test at lab.Addrs() and lab.Dial.
	orders, _ := lab.Topic("orders")
	for _, p := range orders.Partitions {
		fmt.Println("partition", p.Partition, "leader", p.Leader)
	}
	// Output:
	// partition 0 leader 1
	// partition 1 leader 2
	// partition 2 leader -1
}
