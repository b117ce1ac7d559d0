package group

import (
	"time"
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

	MaxMetadataBytes       int
	Retention              time.Duration
	RetentionCheckInterval time.Duration
}

// A client is the sender of a request.
type client struct {
	id, host string
	version  int16
	// nonce is a random UUID, for a member that needs an id.
	nonce string
}

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// nullable is the inverse of text.
func nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
