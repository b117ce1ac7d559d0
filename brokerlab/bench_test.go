package brokerlab_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/network"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/wiretest"
	"github.com/kroute/kroute/brokerlab/labtest"
)

func BenchmarkStartAndClose(b *testing.B) {
	for _, inMemory := range []bool{true, false} {
		b.Run(fmt.Sprint("InMemory=", inMemory), func(b *testing.B) {
			for b.Loop() {
				lab, err := brokerlab.Start(brokerlab.Config{InMemory: inMemory})
				if err != nil {
					b.Fatal(err)
				}
				lab.Close()
			}
		})
	}
}

// The cost of a replicated write must not grow with the number of partitions.
func BenchmarkReplicatedProduce(b *testing.B) {
	for _, partitions := range []int32{10, 100_000} {
		b.Run(fmt.Sprint("partitions=", partitions), func(b *testing.B) {
			must := func(err error) {
				if err != nil {
					b.Fatal(err)
				}
			}
			lab := labtest.Start(b, brokerlab.Config{InMemory: true})
			must(lab.CreateTopic(wiretest.Topic, 1, 3, nil))
			for i := range partitions / 10 {
				must(lab.CreateTopic(fmt.Sprint("idle-", i), 10, 3, nil))
			}
			conn, err := lab.Dial(b.Context(), "tcp", lab.Addr(1))
			must(err)
			client := network.NewClient(conn, "bench")
			req := wiretest.ProduceRequest(-1, wiretest.Batch(record.NoProducer(), "v"))
			for b.Loop() {
				resp, err := client.Request(req)
				must(err)
				if code := resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode; code != 0 {
					b.Fatalf("error code %d", code)
				}
			}
		})
	}
}
