package labtest_test

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// runBilling writes an invoice for each order, and then commits the order.
func runBilling(ctx context.Context, brokers []string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic("invoices"),
		kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	if err != nil {
		return
	}
	defer client.Close()
	for ctx.Err() == nil {
		orders := client.PollFetches(ctx).Records()
		var invoices []*kgo.Record
		for _, order := range orders {
			invoices = append(invoices, kgo.StringRecord("invoice for "+string(order.Value)))
		}
		if client.ProduceSync(ctx, invoices...).FirstErr() != nil || client.CommitRecords(ctx, orders...) != nil {
			return
		}
	}
}

func TestBilling(t *testing.T) {
	lab := labtest.Start(t, brokerlab.Config{Topics: []brokerlab.Topic{{Name: "orders"}, {Name: "invoices"}}})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go runBilling(ctx, lab.Addrs()) // the service under test: it reads orders and writes invoices

	if err := lab.Produce(ctx, "orders", brokerlab.Values("tea", "milk")...); err != nil {
		t.Fatal(err)
	}
	if err := lab.AwaitConsumed(ctx, "billing", "orders"); err != nil {
		t.Fatal(err)
	}
	invoices, err := lab.Records("invoices")
	if err != nil || len(invoices) != 2 || string(invoices[0].Value) != "invoice for tea" {
		t.Fatalf("got %v, %v", invoices, err)
	}
}

func TestTheDocsShowTheBillingTest(t *testing.T) {
	source, err := os.ReadFile("labtest_test.go")
	if err != nil {
		t.Fatal(err)
	}
	docs, err := os.ReadFile("../../docs/lab.md")
	if err != nil {
		t.Fatal(err)
	}
	test := regexp.MustCompile(`(?ms)^func TestBilling.*?^}`).FindString(string(source))
	if test == "" || !strings.Contains(string(docs), test) {
		t.Errorf("docs/lab.md lacks this test:\n%s", test)
	}
}
