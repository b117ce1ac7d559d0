package resolver_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

// One ListOffsets request is split among the leaders of its partitions.
func ExampleResolver_Do() {
	lab, err := brokerlab.Start(brokerlab.Config{Brokers: 3})
	if err != nil {
		log.Fatal(err)
	}
	defer lab.Close()
	if err := lab.CreateTopic("orders", 3, 3, nil); err != nil {
		log.Fatal(err)
	}

	r, err := resolver.New(resolver.Config{Seeds: lab.Addrs()[:1]})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()

	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: "orders"}}
	for partition := range int32(4) {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = partition, -1
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	result, _ := r.Do(context.Background(), req) // the error holds result.Failed
	for _, part := range result.Parts {
		answered := part.Response.(*kmsg.ListOffsetsResponse).Topics[0].Partitions
		fmt.Println("broker", part.Broker, "answered for", len(answered), "partition")
	}
	for _, failed := range result.Failed {
		fmt.Println(failed.Item, "failed with", resolver.Code(failed))
	}
	// Output:
	// broker 1 answered for 1 partition
	// broker 2 answered for 1 partition
	// broker 3 answered for 1 partition
	// orders/3 failed with UNKNOWN_TOPIC_OR_PARTITION
}
