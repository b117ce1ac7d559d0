package routing_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

func ExampleOf() {
	for _, key := range []kmsg.Key{kmsg.DescribeGroups, kmsg.ListGroups, kmsg.CreateTopics} {
		route := routing.Of(key)
		fmt.Println(routing.Name(key), route, route.Spread, route.Mutates)
	}
	// Output:
	// DescribeGroups coordinator(group) per-key false
	// ListGroups any all-brokers false
	// CreateTopics controller none true
}
