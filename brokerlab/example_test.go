package brokerlab_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
)

// A record that was acknowledged by all replicas survives the loss of its leader.
func Example() {
	lab, err := brokerlab.Start(brokerlab.Config{Brokers: 3})
	if err != nil {
		log.Fatal(err)
	}
	defer lab.Close()
	if err := lab.CreateTopic("orders", 1, 3, nil); err != nil {
		log.Fatal(err)
	}

	client, err := kgo.NewClient(kgo.SeedBrokers(lab.Addrs()...), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(context.Background(), kgo.StringRecord("paid")).FirstErr(); err != nil {
		log.Fatal(err)
	}

	if err := lab.StopBroker(1); err != nil {
		log.Fatal(err)
	}
	orders, _ := lab.Topic("orders")
	p := orders.Partitions[0]
	fmt.Println("leader", p.Leader, "in sync", p.ISR, "end offset", p.End)
	// Output: leader 2 in sync [2 3] end offset 1
}

func ExampleLab_Inject() {
	lab, err := brokerlab.Start(brokerlab.Config{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer lab.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(lab.Addrs()...), kgo.Dialer(lab.Dial))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	// The topic is created, but the client hears that its request timed out.
	lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Code: kerr.RequestTimedOut.Code, AfterApply: true})
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: "orders", NumPartitions: 1, ReplicationFactor: 1}}
	resp, err := req.RequestWith(context.Background(), client)
	if err != nil {
		log.Fatal(err)
	}
	_, exists := lab.Topic("orders")
	fmt.Println(kerr.TypedErrorForCode(resp.Topics[0].ErrorCode).Message, exists)
	// Output: REQUEST_TIMED_OUT true
}
