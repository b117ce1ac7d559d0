package scenario

import "github.com/twmb/franz-go/pkg/kgo"

func demo(s *stage) error { return inOrder(s.shopData(), s.shopClients())() }

// shopData is the past of a small shop: its records, its commits and a transaction that was left open.
func (s *stage) shopData() step {
	return inOrder(s.offsetsTopic, together(
		inOrder(s.topic("orders", 6, 3), together(
			s.fill("orders", 420, 380, 405, 440, 395, 410),
			s.commit("billing", "orders", 250, 225, 240, 260, 235, 245),
			s.commit("nightly-report", "orders", 100, 100, 100, 100, 100, 100),
		)),
		inOrder(s.topic("clicks", 3, 2), together(
			s.fill("clicks", 900, 870, 910),
			s.commit("web-analytics", "clicks", 780, 760, 795),
		)),
		inOrder(s.topic("payments", 3, 3), together(
			inOrder(s.fill("payments", 60, 55, 58), s.openTransaction("checkout-7", "payments", 12)),
			s.commit("fraud-check", "payments", 60, 55, 58),
		)),
	))
}

// offsetsTopic creates that topic before all others, so that each group's coordinator is the same in every run.
func (s *stage) offsetsTopic() error {
	_, err := s.lab.Coordinator("billing")
	return err
}

// shopClients is its present. The consumers are a little faster than the producers, so they catch up.
func (s *stage) shopClients() step {
	return together(
		inOrder(
			together(s.member("billing-1", "billing", "orders", 7), s.member("billing-2", "billing", "orders", 7)),
			s.awaitGroup("billing", "Stable", 2),
		),
		s.member("web-analytics-1", "web-analytics", "clicks", 16, kgo.ServerSideBalancer()),
		s.member("fraud-check-1", "fraud-check", "payments", 5, kgo.FetchIsolationLevel(kgo.ReadCommitted())),
		s.feed("orders", 6, 6, 6, 6, 6, 6),
		s.feed("clicks", 15, 15, 15),
	)
}

func brokerDown(s *stage) error {
	return inOrder(
		s.shopData(), s.topic("audit", 3, 1), s.fill("audit", 100, 100, 100), s.commit("archiver", "audit", 80, 80, 80),
		func() error { return s.lab.StopBroker(3) },
		s.shopClients(),
	)()
}
