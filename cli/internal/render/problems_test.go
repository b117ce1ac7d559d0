package render

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

func TestABrokerIsNamedOnce(t *testing.T) {
	configs := resolver.ConfigItem(kmsg.ConfigResourceTypeBroker, "3")
	err := &resolver.ItemError{Item: configs, Broker: 3, Err: errors.New("unreachable")}
	if got := Summarize(ProblemsOf(err)); !slices.Equal(got, []string{"broker 3: unreachable"}) {
		t.Errorf("got %q", got)
	}
}
