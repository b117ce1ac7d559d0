package admin_test

import (
	"errors"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/routing"
)

// refused checks that a write failed as a whole with target, and that no write reached a broker.
func (r *rig) refused(err, target error) {
	r.Helper()
	failed := resolver.Failures(err)
	if len(failed) != 1 || failed[0].Item != resolver.WholeRequest() || !errors.Is(err, target) {
		r.Fatalf("got %v, want the whole call refused with %q", err, target)
	}
	r.wroteNothing()
}

func (r *rig) wroteNothing() {
	r.Helper()
	for _, e := range r.lab.Journal() {
		if e.ClientID == rigClientID && routing.Of(e.Key).Mutates {
			r.Fatalf("%s was sent", e.Key.Name())
		}
	}
}

func (r *rig) partition(topic string, partition int32) brokerlab.PartitionState {
	r.Helper()
	state, found := r.lab.Topic(topic)
	if !found {
		r.Fatalf("%s does not exist", topic)
	}
	return state.Partitions[partition]
}
