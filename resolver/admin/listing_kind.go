package admin

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/routing"
)

// A coordinatorKind is what a [listing] must know of groups, or of transactions.
type coordinatorKind struct {
	noun string
	// topic is where the coordinators keep their state.
	topic   string
	keyType int8
	// denied is the error for an id that the user may not describe, and leaderless
	// the one to report for a partition of topic that has no leader.
	denied, leaderless *kerr.Error
	// describe gives the request that describes ids, and codes reads its reply.
	describe func(ids []string) kmsg.Request
	codes    func(kmsg.Response) map[string]int16
	rights   *listingRights
}

// listingRights is what a client has learned of its user's rights. It is kept for
// the client's life, because every denial is a line in a broker's audit log.
type listingRights struct {
	topicDenied   atomic.Bool
	probesDenied  atomic.Bool
	probesAllowed atomic.Bool
	// allowedPrefix begins the made-up ids where the topic is hidden. It is "" if none is allowed.
	allowedPrefix atomic.Pointer[string]
	// unproven is set if the last listing had neither the topic nor a made-up id to go by.
	unproven atomic.Bool
}

func (r *listingRights) probesKnown() bool { return r.probesAllowed.Load() || r.probesDenied.Load() }

func (c *Client) groupCoordinators() coordinatorKind {
	return coordinatorKind{
		noun: "groups", topic: offsetsTopic, keyType: routing.Group.KeyType(),
		denied: kerr.GroupAuthorizationFailed, leaderless: kerr.CoordinatorNotAvailable,
		describe: func(ids []string) kmsg.Request { return &kmsg.DescribeGroupsRequest{Groups: ids} },
		codes: func(resp kmsg.Response) map[string]int16 {
			codes := map[string]int16{}
			for _, g := range resp.(*kmsg.DescribeGroupsResponse).Groups {
				codes[g.Group] = g.ErrorCode
			}
			return codes
		},
		rights: &c.shared.groupRights,
	}
}

func (c *Client) transactionCoordinators() coordinatorKind {
	return coordinatorKind{
		noun: "transactions", topic: transactionTopic, keyType: routing.Transaction.KeyType(),
		denied: kerr.TransactionalIDAuthorizationFailed, leaderless: kerr.LeaderNotAvailable,
		describe: func(ids []string) kmsg.Request { return &kmsg.DescribeTransactionsRequest{TransactionalIDs: ids} },
		codes: func(resp kmsg.Response) map[string]int16 {
			codes := map[string]int16{}
			for _, t := range resp.(*kmsg.DescribeTransactionsResponse).TransactionStates {
				codes[t.TransactionalID] = t.ErrorCode
			}
			return codes
		},
		rights: &c.shared.transactionRights,
	}
}

// unlisted gives the failure for what a broker, or a partition of the topic, holds.
func (k coordinatorKind) unlisted(item resolver.Item, broker int32, err error) *resolver.ItemError {
	err = fmt.Errorf("its %s could not be listed: %w", k.noun, err)
	return &resolver.ItemError{Item: item, Broker: broker, Err: err}
}

// A statePartition is one partition of the coordinators' topic during a listing.
type statePartition struct {
	item resolver.Item
	// probeID is a made-up id that belongs to the partition.
	probeID string

	// leader is the broker to ask, from the cache at first and then from the metadata.
	leader          int32
	leaderlessSince time.Time
	// named are the leaders that the metadata has named during this listing.
	named []int32
	// asked are the brokers that were asked on its behalf, and listed those that answered.
	asked, listed []int32
	// owned says that some broker owned probeID both before and after its listing.
	owned     bool
	searching bool

	// failure is the last reason why it is not covered, and hopeless says that
	// waiting would not change that.
	failure  *resolver.ItemError
	hopeless bool
}

func newStatePartitions(topic string, count int) []*statePartition {
	partitions := make([]*statePartition, count)
	for n, left := 0, count; left > 0; n++ {
		id := probeStem + strconv.Itoa(n)
		number := routing.CoordinatorPartition(id, int32(count))
		if partitions[number] == nil {
			partitions[number] = &statePartition{item: resolver.PartitionItem(topic, number), probeID: id}
			left--
		}
	}
	return partitions
}

// listedByLeader reports whether a broker that the metadata named as the leader
// has given its listing.
func (p *statePartition) listedByLeader() bool {
	return slices.ContainsFunc(p.named, func(broker int32) bool { return slices.Contains(p.listed, broker) })
}

// fail notes why the partition is not covered. Silence says less than a broker's
// earlier answer, and does not replace it.
func (p *statePartition) fail(f *resolver.ItemError) {
	if p.failure == nil || isSilence(p.failure.Err) || !isSilence(f.Err) {
		p.failure = f
	}
}

func probeIDs(partitions []*statePartition) []string {
	return convertEach(partitions, func(p **statePartition) string { return (*p).probeID })
}
