package brokerlab_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

func TestWatchSeesEachChangeUntilItIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lab := labtest.Start(t, brokerlab.Config{InMemory: true})
		var seen []string
		stop := lab.Watch(func(m brokerlab.Metadata) { seen = append(seen, fmt.Sprint(len(m.Topics), m.Fenced)) })
		created, stopped := lab.CreateTopic("t", 1, 3, nil), lab.StopBroker(2)
		stop()
		if err := lab.StopBroker(3); created != nil || stopped != nil || err != nil {
			t.Fatal(created, stopped, err)
		}
		if got := slices.Compact(seen); !slices.Equal(got, []string{"0 []", "1 []", "1 [2]"}) {
			t.Errorf("saw %q", got)
		}
	})
}
