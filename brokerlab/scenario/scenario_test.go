package scenario

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// What each scenario shows is tested through the commands, in package cli. Here the bubble checks
// that nothing outlives Close.
func TestScenariosRunOnMoreBrokersAndInKRaftMode(t *testing.T) {
	for _, s := range All() {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				lab, err := Start(t.Context(), s.Name, brokerlab.Config{Brokers: 5, KRaft: true, InMemory: true})
				if err != nil {
					t.Fatal(err)
				}
				defer lab.Close()
				if topics := lab.State().Topics; (len(topics) == 0) != (s.Name == "empty") {
					t.Errorf("it has %d topics", len(topics))
				}
			})
		})
	}
}

func TestStartGivesUpWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		slow := brokerlab.Config{
			InMemory: true, Settings: map[string]string{"group.initial.rebalance.delay.ms": "30000"},
		}
		if _, err := Start(ctx, "demo", slow); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestLoadSendsExactlyItsRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lab := labtest.Start(t, brokerlab.Config{InMemory: true})
		load := Load{
			Records: 103, Duration: time.Minute, RecordSize: 10, Producers: 4, Batch: 10, Patience: 5 * time.Second,
		}
		for _, want := range []int64{103, 206} {
			result, err := load.run(t.Context(), lab.Addrs(), lab.Dial)
			topic, _ := lab.Topic(LoadTopic)
			var stored int64
			for _, p := range topic.Partitions {
				stored += p.End
			}
			if err != nil || result.Records != 103 || stored != want {
				t.Errorf("%+v, %v; the topic holds %d, want %d", result, err, stored, want)
			}
		}

		if err := lab.PauseReplication(2); err != nil {
			t.Fatal(err)
		}
		result, err := load.run(t.Context(), lab.Addrs(), lab.Dial)
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "producing to "+LoadTopic) {
			t.Errorf("with a follower paused: %+v, %v", result, err)
		}
	})
}
