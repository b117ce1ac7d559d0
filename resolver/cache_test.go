package resolver

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// cacheWithOwner returns a cache of two brokers, in which the second is the
// controller, the leader of t/0, and the coordinator of "id".
func cacheWithOwner(t *testing.T) (c *cache, other, owner Broker) {
	c = newCache("")
	_, err := c.learnMetadata(&kmsg.MetadataResponse{
		Version:      12,
		ControllerID: 2,
		Brokers:      []kmsg.MetadataResponseBroker{{NodeID: 1, Host: "a", Port: 1}, {NodeID: 2, Host: "b", Port: 1}},
		Topics: []kmsg.MetadataResponseTopic{
			{Topic: new("t"), Partitions: []kmsg.MetadataResponseTopicPartition{{Leader: 2}}},
		},
	}, false)
	if err != nil {
		t.Fatal(err)
	}
	other, owner = Broker{ID: 1, Addr: "a:1"}, Broker{ID: 2, Addr: "b:1"}
	for _, kind := range []routing.CoordinatorKind{routing.Group, routing.Transaction} {
		c.learnCoordinators(kind, 1, func(int) (string, Broker) { return "id", owner })
	}
	return c, other, owner
}

// A late refusal from the old owner must not undo what a look-up has learned since.
func TestARouteIsEvictedOnlyIfItStillNamesTheBroker(t *testing.T) {
	partition, id := []Item{{Name: "t"}}, []Item{{Name: "id"}}
	hasLeader := func(c *cache) bool { return c.snapshot.Load().Partitions("t") == 1 }
	hasController := func(c *cache) bool { return c.snapshot.Load().controller == 2 }
	hasCoordinator := func(kind routing.CoordinatorKind) func(*cache) bool {
		return func(c *cache) bool { return len(c.coordinators[kind]) == 1 }
	}
	for name, test := range map[string]struct {
		evict func(*cache, Broker)
		kept  func(*cache) bool
	}{
		"leader": {func(c *cache, b Broker) { c.evictLeaders(b, partition) }, hasLeader},
		"group coordinator": {
			func(c *cache, b Broker) { c.evictCoordinators(routing.Group, b, id) }, hasCoordinator(routing.Group),
		},
		"transaction coordinator": {
			func(c *cache, b Broker) { c.evictCoordinators(routing.Transaction, b, id) },
			hasCoordinator(routing.Transaction),
		},
		"controller":                     {(*cache).evictController, hasController},
		"leader on a failed broker":      {(*cache).evictBroker, hasLeader},
		"coordinator on a failed broker": {(*cache).evictBroker, hasCoordinator(routing.Group)},
	} {
		c, other, owner := cacheWithOwner(t)
		if test.evict(c, other); !test.kept(c) {
			t.Errorf("%s: evicted for the fault of another broker", name)
		}
		if test.evict(c, owner); test.kept(c) {
			t.Errorf("%s: kept after the fault of its own broker", name)
		}
	}
}

func TestAFailureAtABrokersOldAddressEvictsNothing(t *testing.T) {
	c, _, owner := cacheWithOwner(t)
	c.evictBroker(Broker{ID: owner.ID, Addr: "old:1"})
	s := c.snapshot.Load()
	_, trusted := s.trusted(owner.ID)
	if !trusted || s.Partitions("t") != 1 || len(c.coordinators[routing.Group]) != 1 {
		t.Errorf("left %+v and %v", s, c.coordinators)
	}
}
