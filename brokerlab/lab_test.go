package brokerlab_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

func TestCloseLeavesNoGoroutineAfterTrafficOverTCP(t *testing.T) {
	before := goleak.IgnoreCurrent()
	defer func() {
		// The client's goroutines end some time after its Close.
		err := goleak.Find(before)
		for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); {
			err = goleak.Find(before)
		}
		if err != nil {
			t.Error(err)
		}
	}()
	lab := labtest.Start(t, brokerlab.Config{})
	defer lab.Close()
	if err := lab.CreateTopic("t", 6, 3, nil); err != nil {
		t.Fatal(err)
	}
	// The ports are free once the lab has closed, so the client must not dial them again.
	open, closing := context.WithCancel(t.Context())
	defer closing()
	dial := func(_ context.Context, network, address string) (net.Conn, error) {
		return lab.Dial(open, network, address)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(lab.Addrs()...), kgo.Dialer(dial),
		kgo.DisableIdempotentWrite(), kgo.DefaultProduceTopic("t"), kgo.ConsumeTopics("t"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	var records []*kgo.Record
	for i := range 100 {
		records = append(records, kgo.KeyStringRecord(fmt.Sprint(i), "v"))
	}
	if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	for read := 0; read < len(records); {
		fetches := client.PollFetches(t.Context())
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		read += fetches.NumRecords()
	}
	if misroutes := lab.Misroutes(); len(misroutes) > 0 {
		t.Errorf("misroutes on a quiet cluster: %+v", misroutes)
	}
	closing()
	lab.Close() // with the client's fetches parked
}

// Clients go on dialling a broker that is gone, and must not reach another lab there.
func TestPortsThatBrokersLeftAreNotHandedOut(t *testing.T) {
	lab := labtest.Start(t, brokerlab.Config{Brokers: 20})
	left := lab.Addrs()
	for id := range int32(len(left)) {
		if err := []func(int32) error{lab.StopBroker, lab.KillBroker, lab.ReaddressBroker}[id%3](id + 1); err != nil {
			t.Fatal(err)
		}
	}
	for range 2000 {
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
		if slices.Contains(left, listener.Addr().String()) {
			t.Fatalf("%s was handed out while its lab runs", listener.Addr())
		}
	}
	if _, err := lab.Dial(t.Context(), "tcp", left[0]); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("dialling a stopped broker: %v", err)
	}
	if err := lab.StartBroker(1); err != nil || lab.Addr(1) != left[0] {
		t.Errorf("broker 1 went from %s to %s: %v", left[0], lab.Addr(1), err)
	}
}
