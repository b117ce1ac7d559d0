package group

import (
	"time"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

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
	// Upgrades and Downgrades say whether a group with members may become a consumer group, or a classic one.
	Upgrades, Downgrades bool
	// Image gives the names of topics, which classic members use in place of ids.
	Image func() *metadata.Image

	// ShareTimes is ConsumerTimes for a share group.
	ShareTimes      func(group string) (heartbeat, session time.Duration)
	MaxShareMembers int

	MaxMetadataBytes       int
	Retention              time.Duration
	RetentionCheckInterval time.Duration
}
