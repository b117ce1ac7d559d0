package brokerlab_test

import (
	"fmt"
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
	client, err := kgo.NewClient(kgo.SeedBrokers(lab.Addrs()...), kgo.DisableIdempotentWrite(), kgo.DefaultProduceTopic("t"), kgo.ConsumeTopics("t"))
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
	lab.Close() // with the client's fetches parked
}
