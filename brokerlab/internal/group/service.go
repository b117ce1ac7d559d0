package group

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

// maxIDBytes is the longest string that a record can hold, less the suffix
// that turns a client id into a member id.
const maxIDBytes = math.MaxInt16 - 37

// Runtime is the coordinator runtime with group shards.
type Runtime = coordinator.Runtime[*Shard, Record]

// A Service answers the group APIs on one broker.
type Service struct {
	Config    Config
	Runtime   *Runtime
	Authorize api.Authorizer
	Image     func() *metadata.Image
	// Partitions returns the partition count of the offsets log.
	Partitions func() int32
	// ShareState reaches the coordinators that hold share groups' offsets.
	ShareState *sharestate.Client
	// CheckClaim asks a transaction's coordinator whether the
	// transaction is open and holds a partition of the offsets log.
	CheckClaim api.ClaimChecker
}

// Register adds the group APIs to mux.
func (s *Service) Register(mux *api.Mux) {
	api.Handle(mux, 2, 10, s.offsetCommit)
	api.Handle(mux, 1, 10, s.offsetFetch)
	api.Handle(mux, 0, 0, s.offsetDelete)
	api.Handle(mux, 0, 6, s.txnOffsetCommit)
	api.Handle(mux, 0, 9, s.joinGroup)
	api.Handle(mux, 0, 5, s.syncGroup)
	api.Handle(mux, 0, 4, s.heartbeat)
	api.Handle(mux, 0, 5, s.leaveGroup)
	api.Handle(mux, 0, 1, s.consumerGroupHeartbeat)
	api.Handle(mux, 0, 5, s.listGroups)
	api.Handle(mux, 0, 6, s.describeGroups)
	api.Handle(mux, 0, 1, s.consumerGroupDescribe)
	api.Handle(mux, 0, 3, s.deleteGroups)
	s.registerShare(mux)
}

// TopicsDeleted removes the offsets of deleted topics from every active shard.
// What a shard that is still loading holds is left to expire.
func (s *Service) TopicsDeleted(deleted map[string]metadata.TopicID) {
	for _, shard := range s.Runtime.Stats().Shards {
		forget := func(sh *Shard) (result[struct{}], error) {
			return result[struct{}]{Write: sh.forgetTopics(deleted)}, nil
		}
		coordinator.ScheduleWriteOperation(s.Runtime, "forget-topics", shard.Partition, forget)
	}
}

// IDs returns the groups of the active shards, sorted.
func (s *Service) IDs() (ids []string) {
	for _, shard := range s.Runtime.Stats().Shards {
		// A shard that is loading or gone fails the read, and so adds nothing.
		listed, _ := coordinator.ScheduleReadOperation(s.Runtime, shard.Partition,
			func(sh *Shard, v view) ([]kmsg.ListGroupsResponseGroup, error) {
				return sh.list(v), nil
			}).Wait(context.Background())
		for _, g := range listed {
			ids = append(ids, g.Group)
		}
	}
	slices.Sort(ids)
	return ids
}

type result[T any] = coordinator.Result[Record, T]

// writeGroup runs op on a group's shard, if the client may do action to the
// group, and passes the outcome to reply.
func writeGroup[T any](
	s *Service, r *api.Request, action kmsg.ACLOperation, id string,
	op func(*Shard) (write, T, error), reply func(T, error),
) {
	var zero T
	switch {
	case !s.mayGroup(r, action, id):
		reply(zero, kerr.GroupAuthorizationFailed)
	case id == "" && r.Key != kmsg.OffsetCommit, len(id) > math.MaxInt16:
		reply(zero, kerr.InvalidGroupID)
	default:
		partition := coordinator.PartitionFor(id, s.Partitions())
		coordinator.ScheduleWriteOperation(s.Runtime, r.Key.Name(), partition, func(sh *Shard) (result[T], error) {
			w, response, err := op(sh)
			return result[T]{Write: w, Response: response}, err
		}).Then(reply)
	}
}

// A batch is a request about many groups, which are known by their index in it.
type batch struct {
	size   int
	id     func(i int) string
	action kmsg.ACLOperation
	// fail puts an error in place of a group's answer.
	fail func(i int, err error)
	// done runs when every group has its answer or error.
	done func()
}

// scatter calls run once for each shard, with the groups that the client may use.
func (s *Service) scatter(
	r *api.Request, b batch, run func(partition int32, indexes []int) *coordinator.Future[struct{}],
) {
	count := s.Partitions()
	byPartition := map[int32][]int{}
	for i := range b.size {
		if id := b.id(i); s.mayGroup(r, b.action, id) {
			p := coordinator.PartitionFor(id, count)
			byPartition[p] = append(byPartition[p], i)
		} else {
			b.fail(i, kerr.GroupAuthorizationFailed)
		}
	}
	answered := api.NewCountdown(b.done)
	for p, indexes := range byPartition {
		answered.Add()
		run(p, indexes).Then(func(_ struct{}, err error) {
			if err != nil {
				for _, i := range indexes {
					b.fail(i, err)
				}
			}
			answered.Finish()
		})
	}
	answered.Finish()
}

// readBatch answers each group from its shard's committed state.
func (s *Service) readBatch(r *api.Request, b batch, read func(sh *Shard, v view, i int) error) {
	s.scatter(r, b, func(partition int32, indexes []int) *coordinator.Future[struct{}] {
		return coordinator.ScheduleReadOperation(s.Runtime, partition, func(sh *Shard, v view) (struct{}, error) {
			for _, i := range indexes {
				if err := read(sh, v, i); err != nil {
					b.fail(i, err)
				}
			}
			return struct{}{}, nil
		})
	})
}

// writeBatch answers each group from its shard's latest state, once that is committed.
func (s *Service) writeBatch(r *api.Request, b batch, op func(sh *Shard, i int) ([]Record, error)) {
	s.scatter(r, b, func(partition int32, indexes []int) *coordinator.Future[struct{}] {
		writeAll := func(sh *Shard) (result[struct{}], error) {
			w := write{Splittable: true}
			for _, i := range indexes {
				records, err := op(sh, i)
				if err != nil {
					b.fail(i, err)
				}
				w.Records = append(w.Records, records...)
			}
			return result[struct{}]{Write: w}, nil
		}
		return coordinator.ScheduleWriteOperation(s.Runtime, r.Key.Name(), partition, writeAll)
	})
}

// codeFor returns err's code, and notes a request that came to the wrong broker.
func codeFor(r *api.Request, group string, err error) int16 {
	code := coordinator.ErrorCode(err)
	if code == kerr.NotCoordinator.Code {
		r.Misroute(api.Item{Kind: api.GroupItem, Name: group})
	}
	return code
}

// messageOf returns the text of an error that says more than its code.
func messageOf(err error) *string {
	if errors.Unwrap(err) == nil {
		return nil
	}
	_, message := metadata.Wire(err)
	return message
}

func (s *Service) mayGroup(r *api.Request, action kmsg.ACLOperation, id string) bool {
	return s.Authorize(r.Session, action, kmsg.ACLResourceTypeGroup, id)
}

func (s *Service) mayTopic(r *api.Request, action kmsg.ACLOperation, name string) bool {
	return s.Authorize(r.Session, action, kmsg.ACLResourceTypeTopic, name)
}

// A client is the sender of a request.
type client struct {
	id, host string
	version  int16
	// nonce is a random UUID, for a member that needs an id.
	nonce string
}

func clientOf(r *api.Request) client {
	var b [16]byte
	rand.Read(b[:])
	return client{
		id: r.ClientID, host: "/" + r.Session.Host, version: r.Version,
		nonce: fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]),
	}
}
