package group

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Topic is the log that holds groups and their offsets.
const Topic = "__consumer_offsets"

// Config holds the broker settings that groups obey.
type Config struct {
	InitialRebalanceDelay                time.Duration
	MinSessionTimeout, MaxSessionTimeout time.Duration
	MaxClassicMembers                    int

	ConsumerSessionTimeout    time.Duration
	ConsumerHeartbeatInterval time.Duration
	MaxConsumerMembers        int

	MaxMetadataBytes       int
	Retention              time.Duration
	RetentionCheckInterval time.Duration
}

// A TopicID identifies a topic across deletion and re-creation.
type TopicID = [16]byte

// TopicInfo is what groups need to know of a topic.
type TopicInfo struct {
	Name       string
	ID         TopicID
	Partitions int32
}

// Topics is an unchanging view of the cluster's topics.
type Topics interface {
	// Version differs between views that may differ.
	Version() int64
	ByName(name string) (TopicInfo, bool)
	ByID(id TopicID) (TopicInfo, bool)
	Names() iter.Seq[string]
}

// A client is the sender of a request.
type client struct {
	id, host string
	version  int16
	// nonce is a random UUID, for a member that needs an id.
	nonce string
}

// A refusal is an error code with the message that the client gets.
type refusal struct {
	code    *kerr.Error
	message string
}

func refuse(code *kerr.Error, format string, args ...any) error {
	return refusal{code, fmt.Sprintf(format, args...)}
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.code }

func messageOf(err error) *string {
	if r, ok := errors.AsType[refusal](err); ok {
		return &r.message
	}
	return nil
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
