package group

import "time"

// Config holds the broker settings that groups obey.
type Config struct {
	InitialRebalanceDelay                time.Duration
	MinSessionTimeout, MaxSessionTimeout time.Duration
	MaxClassicMembers                    int

	// ConsumerTimes returns the heartbeat interval and session timeout of a consumer group.
	ConsumerTimes func(group string) (heartbeat, session time.Duration)
	// Assignors are those that members may ask for. The first is the default.
	Assignors          []string
	MaxConsumerMembers int

	MaxMetadataBytes       int
	Retention              time.Duration
	RetentionCheckInterval time.Duration
}
