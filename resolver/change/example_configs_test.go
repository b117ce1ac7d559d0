package change_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// This plans a config change, prints its risks, applies it and undoes it.
func ExampleConfigs() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	lab, err := brokerlab.Start(brokerlab.Config{})
	check(err)
	defer lab.Close()
	check(lab.CreateTopic("orders", 3, 3, nil))
	client, err := admin.Open(resolver.Config{Seeds: lab.Addrs()})
	check(err)
	defer client.Close()

	plan, err := change.Configs(ctx, client, change.ConfigRequest{
		Kind: kadm.ConfigResourceTopic, Names: []string{"orders"},
		Edits: []kadm.AlterConfig{{Op: kadm.SetConfig, Name: "retention.ms", Value: new("1d")}},
	})
	check(err)
	for _, c := range plan.Changes {
		for _, risk := range c.Risks {
			fmt.Printf("%s: %s (%s)\n", c.Item, risk.Message, risk.Kind)
		}
	}

	fmt.Println("refused:", errors.Is(plan.Apply(ctx), change.ErrRiskNotAccepted))
	check(plan.Apply(ctx, change.Accept(change.DeletesRecords)))
	fmt.Println(plan.Changes[0].Status, plan.Changes[0].New.MaybeValue())

	back, err := plan.Undo().Plan(ctx, client)
	check(err)
	check(back.Apply(ctx)) // Keeping records for longer has no risk.
	fmt.Println(back.Changes[0].Common().Status, back.Changes[0].Summary().New)
	// Output:
	// topic orders: retention.ms: 7d → 1d; about 0 records would go (deletes-records)
	// refused: true
	// done 86400000
	// done 604800000 (inherited)
}
