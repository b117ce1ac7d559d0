package admin

import (
	"errors"
	"time"
)

// An Option changes how the calls of a client behave. See [Client.With].
type Option func(*options)

type options struct {
	allowInternalTopics  bool
	allowFewerReplicas   bool
	validateOnly         bool
	noWait               bool
	requireStable        bool
	authorizedOperations bool
	metadataMaxAge       time.Duration
}

// With returns a client whose calls have these options, and those of c. It shares
// c's connections and costs next to nothing, so make one for a single call:
//
//	client.With(admin.ValidateOnly()).CreatePartitions(ctx, 6, "orders")
func (c *Client) With(opts ...Option) *Client {
	derived := *c
	for _, opt := range opts {
		opt(&derived.opts)
	}
	return &derived
}

// AllowInternalTopics lets calls grow, delete and truncate Kafka's own topics,
// and change their cleanup.policy. See [ErrInternalTopic].
func AllowInternalTopics() Option { return func(o *options) { o.allowInternalTopics = true } }

// AllowFewerReplicas lets [Client.AlterPartitionAssignments] take replicas away.
func AllowFewerReplicas() Option { return func(o *options) { o.allowFewerReplicas = true } }

// NoWait makes a write return as soon as it is acknowledged, without waiting
// until every broker shows it. The next read may then miss it. A write whose
// reply is lost is still read back.
func NoWait() Option { return func(o *options) { o.noWait = true } }

// RequireStable makes [Client.FetchOffsets] and [Client.FetchManyOffsets] wait for
// each commit that an open transaction is about to replace. Partitions are awaited
// one by one, so their commits may be from different moments. Brokers before Kafka
// 2.5 cannot tell, and give the last finished commit.
func RequireStable() Option { return func(o *options) { o.requireStable = true } }

// AuthorizedOperations makes the calls that describe topics, groups and the cluster
// also say what the user may do to each.
func AuthorizedOperations() Option { return func(o *options) { o.authorizedOperations = true } }

// MetadataMaxAge lets Metadata, BrokerMetadata, ListBrokers, ListTopics,
// ListTopicsWithInternal and ListPartitions reuse a reply that is up to age old. Every
// other call, and so every plan and verdict, still asks. A write through any client
// that comes from the same [Open] or [New] empties the cache. An age of 0 always asks.
func MetadataMaxAge(age time.Duration) Option { return func(o *options) { o.metadataMaxAge = age } }

// ValidateOnly makes a write ask whether it would be accepted, and change nothing.
// Kafka can do that for new topics and partitions, configs, quotas and features.
// Any other write fails with [ErrCannotValidate].
func ValidateOnly() Option { return func(o *options) { o.validateOnly = true } }

// ValidatesOnly reports whether the client has [ValidateOnly], so that a write which
// succeeds has still changed nothing.
func (c *Client) ValidatesOnly() bool { return c.opts.validateOnly }

// ErrCannotValidate marks a write that was not sent, because the client has
// [ValidateOnly] and Kafka has no dry run of it.
var ErrCannotValidate = errors.New("not sent: Kafka cannot validate this write without making it")
