package resolver_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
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

// A program that uses franz-go already has its seeds, security and hooks as options.
func ExampleConfigFromKgo() {
	lab := labWithLag()
	defer lab.Close()
	opts := []kgo.Opt{kgo.SeedBrokers(lab.Addrs()...), kgo.ClientID("billing-service")}

	r := must(resolver.New(must(resolver.ConfigFromKgo(opts...))))
	defer r.Close()
	listed := must(kmsg.NewPtrListGroupsRequest().RequestWith(context.Background(), r))
	fmt.Println(r.Config().ClientID, "sees", listed.Groups[0].Group)
	// Output: billing-service sees billing
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// labWithLag starts three brokers, each leading one partition of four records. The
// group billing has read five of the twelve.
func labWithLag() *brokerlab.Lab {
	ctx := context.Background()
	lab := must(brokerlab.Start(brokerlab.Config{Brokers: 3}))
	client := must(kgo.NewClient(kgo.SeedBrokers(lab.Addrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner())))
	defer client.Close()
	must(kadm.NewClient(client).CreateTopic(ctx, 3, 3, nil, "orders"))
	var commits kadm.Offsets
	for partition, read := range []int64{4, 1, 0} {
		for range 4 {
			must(client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Partition: int32(partition)}).First())
		}
		commits.AddOffset("orders", int32(partition), read, -1)
	}
	must(kadm.NewClient(client).CommitOffsets(ctx, "billing", commits))
	return lab
}
