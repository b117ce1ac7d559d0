package inspect_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

// exampleCluster starts three brokers with a topic that needs two replicas in sync.
func exampleCluster() (lab *brokerlab.Lab, client *admin.Client, stop func()) {
	lab, err := brokerlab.Start(brokerlab.Config{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	if err := lab.CreateTopic("orders", 3, 3, map[string]string{"min.insync.replicas": "2"}); err != nil {
		log.Fatal(err)
	}
	r, err := resolver.New(resolver.Config{Seeds: lab.Addrs(), Dial: lab.Dial})
	if err != nil {
		log.Fatal(err)
	}
	return lab, admin.New(r), func() {
		r.Close()
		lab.Close()
	}
}

// Can I stop broker 2?
func ExampleCheckStop() {
	lab, client, stop := exampleCluster()
	defer stop()
	ask := func() {
		check, err := inspect.CheckStop(context.Background(), client, inspect.StopOptions{}, 2)
		if check == nil {
			log.Fatal(err)
		}
		fmt.Println("safe:", check.Safe)
		for _, reason := range check.Findings {
			fmt.Println(reason.Summary)
		}
		if check.Safe == diagnose.CannotTell {
			fmt.Println("missing:", err)
		}
	}
	ask()
	if err := lab.StopBroker(3); err != nil {
		log.Fatal(err)
	}
	ask()
	// Output:
	// safe: yes
	// safe: no
	// 3 partitions would be under min ISR, and refuse writes with acks=all.
	// The KRaft quorum would lose its majority, so no leader could be elected and no metadata changed.
}

func ExampleBalance() {
	_, client, stop := exampleCluster()
	defer stop()
	balance, err := inspect.Balance(context.Background(), client, 0)
	if err != nil {
		log.Fatal(err)
	}
	for _, load := range balance.Loads {
		fmt.Printf("broker %d leads %d of %d\n", load.Broker, load.Leaders, load.Replicas)
	}
	// Output:
	// broker 1 leads 1 of 3
	// broker 2 leads 1 of 3
	// broker 3 leads 1 of 3
}
