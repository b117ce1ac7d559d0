package scenario

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab"
)

// orders creates the topic of the incidents, with counts[p] records in each partition p.
func (s *stage) orders(counts ...int) step {
	return inOrder(s.topic("orders", len(counts), 3), s.fill("orders", counts...))
}

func noMembers(s *stage) error {
	return inOrder(s.topic("orders", 3, 3), s.backfill("orders", 3, 500),
		s.commit("billing", "orders", 200, 210, 190), s.feed("orders", 2, 2, 2))()
}

func rebalancing(s *stage) error {
	return inOrder(s.orders(500, 500, 500), s.commit("billing", "orders", 400, 410, 390),
		s.stuckRebalance("billing", "orders"), s.feed("orders", 2, 2, 2))()
}

func stalled(s *stage) error {
	return inOrder(s.topic("orders", 3, 3), s.backfill("orders", 3, 500), s.commit("billing", "orders", 400, 410, 390),
		s.member("billing-1", "billing", "orders", 0), s.feed("orders", 2, 2, 2))()
}

func hotPartition(s *stage) error {
	return inOrder(
		s.orders(200, 200, 5000, 200, 200, 200), s.commit("billing", "orders", 198, 200, 900, 197, 200, 199),
		s.member("billing-1", "billing", "orders", 5), s.feed("orders", 1, 1, 8, 1, 1, 1),
	)()
}

func openTransaction(s *stage) error {
	return inOrder(
		s.orders(100, 100, 100), s.commit("billing", "orders", 100, 100, 100),
		s.openTransaction("checkout-7", "orders", 0, 5), s.fill("orders", 0, 300),
		s.member("billing-1", "billing", "orders", 5, kgo.FetchIsolationLevel(kgo.ReadCommitted())),
		s.feed("orders", 0, 2),
	)()
}

func expired(s *stage) error {
	return inOrder(s.orders(1000, 1000, 1000),
		s.commit("billing", "orders", 10, 20, 30), s.truncate("orders", 800, 800, 800))()
}

func commitBeyondEnd(s *stage) error {
	return inOrder(s.orders(100, 100, 100), s.commit("billing", "orders", 100, 5000, 100))()
}

func leaderUnreachable(s *stage) error {
	return inOrder(
		s.topic("orders", 3, 1), s.fill("orders", 100, 100, 100), s.commit("billing", "orders", 100, 100, 50),
		func() error { return s.lab.StopBroker(3) },
	)()
}

// badListener moves broker 2 to a new port, and has it go on advertising the old one.
func badListener(s *stage) error {
	old := s.lab.Addr(2)
	return inOrder(
		func() error { return s.lab.ReaddressBroker(2) },
		s.orders(100, 100, 100), s.commit("billing", "orders", 100, 100, 100),
		func() error { return s.lab.Advertise(2, old) },
	)()
}

func uneven(s *stage) error {
	return together(
		inOrder(
			s.topicOn("orders", slices.Repeat([][]int32{{1, 2}}, 9)...),
			s.fillPadded("orders", 1000, 900, 700, 500, 400, 300, 300, 200, 100, 100),
			s.feed("orders", 12, 10, 8, 6, 4, 4, 2, 2, 2),
		),
		inOrder(s.topic("audit", 3, 2), s.fill("audit", 50, 50, 50)),
	)()
}

func slowHandlers(s *stage) error {
	return inOrder(
		s.topic("orders", 3, 1),
		func() error { return s.lab.SlowStage(2, brokerlab.StageHandler, 4*time.Millisecond) },
		s.crowd("orders", 1, 32, kgo.LeaderAck()),
	)()
}

func slowFollower(s *stage) error {
	return inOrder(
		s.topic("orders", 3, 3),
		func() error { return s.lab.DelayReplication(3, 40*time.Millisecond) },
		together(s.crowd("orders", 0, 16, kgo.AllISRAcks()), s.crowd("orders", 1, 16, kgo.AllISRAcks())),
	)()
}
