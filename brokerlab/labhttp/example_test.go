package labhttp_test

import (
	"context"
	"fmt"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labhttp"
)

func ExampleServe() {
	lab, err := brokerlab.Start(brokerlab.Config{})
	if err != nil {
		panic(err)
	}
	defer lab.Close()
	server, err := labhttp.Serve(lab, 0)
	if err != nil {
		panic(err)
	}
	defer server.Close()

	// Open server.URL() in a browser, or drive the lab from another process.
	client, err := labhttp.NewClient(server.URL())
	if err != nil {
		panic(err)
	}
	fmt.Println(client.Apply(context.Background(), labhttp.FaultRequest{Fault: "stop-broker", Args: []string{"2"}}))
	state, err := client.State(context.Background())
	if err != nil {
		panic(err)
	}
	for _, b := range state.Brokers {
		fmt.Println(b.ID, b.Status)
	}
	// Output:
	// <nil>
	// 1 running
	// 2 stopped
	// 3 running
}
