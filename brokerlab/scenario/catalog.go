package scenario

// All lists the scenarios: the general ones, then an incident for each diagnosis.
func All() []Scenario {
	return []Scenario{
		{Name: "empty", Summary: "no topics and no groups, and Kafka's default settings", Try: "describe-cluster"},
		{
			Name:    "demo",
			Summary: "topics with data, live classic and KIP-848 groups, an idle group and an open transaction",
			Try:     "describe-groups", build: demo,
		},
		{
			Name: "broker-down", Summary: "the demo with broker 3 stopped, and a partition that only it held",
			Try: "describe-groups", build: brokerDown,
		},
		{
			Name:    "coordinator-move",
			Summary: "billing's coordinator moves just as it is asked, and takes a moment to load",
			Try:     "describe-groups billing --explain", build: coordinatorMove,
		},

		{
			Name: "no-members", Summary: "billing's consumers are gone while orders keep coming",
			Try: "lag", build: noMembers,
		},
		{
			Name: "rebalancing", Summary: "a member of billing never finishes handing back its partitions",
			Try: "lag", build: rebalancing,
		},
		{
			Name: "stalled", Summary: "billing's member keeps its partitions and commits nothing",
			Try: "lag --watch", build: stalled,
		},
		{
			Name: "hot-partition", Summary: "one partition of orders gets more than its consumer can take",
			Try: "lag", build: hotPartition,
		},
		{
			Name: "open-transaction", Summary: "billing reads committed data and has reached an open transaction",
			Try: "lag", build: openTransaction,
		},
		{Name: "expired", Summary: "records were deleted before billing read them", Try: "lag", build: expired},
		{
			Name: "commit-beyond-end", Summary: "billing has committed an offset that the log has not reached",
			Try: "lag", build: commitBeyondEnd,
		},
		{
			Name: "leader-unreachable", Summary: "the only replica of a partition of orders is on a stopped broker",
			Try: "lag", build: leaderUnreachable,
		},

		{
			Name: "bad-listener", Summary: "broker 2 advertises an address on which nothing listens",
			Try: "doctor", build: badListener,
		},
		{
			Name: "uneven", Summary: "broker 1 leads nearly everything, and broker 3 holds next to nothing",
			Try: "describe-balance", build: uneven,
		},
		{
			Name:     "slow-handlers",
			Summary:  "many producers send tiny batches to broker 2, whose two handlers cannot keep up",
			Try:      "diagnose-latency",
			settings: map[string]string{"num.io.threads": "2"}, build: slowHandlers,
		},
		{
			Name: "slow-follower", Summary: "broker 3 replicates slowly, and writes with acks=all wait for it",
			Try: "diagnose-latency", build: slowFollower,
		},
	}
}
