package txn

import (
	"context"
	"math"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// Runtime is the coordinator runtime with transaction shards.
type Runtime = coordinator.Runtime[*Shard, Record]

// Broker is what a [Service] needs from the broker around it.
type Broker struct {
	Authorize api.Authorizer
	Image     func() *metadata.Image
	// Partitions and GroupPartitions return the partition counts of the
	// transaction log and the offsets log.
	Partitions, GroupPartitions func() int32
	// Request sends a request to a broker, which may be this one.
	Request func(ctx context.Context, broker int32, req kmsg.Request) (kmsg.Response, error)
	// AllocateProducerIDs gets a block of unused ids from the controller.
	AllocateProducerIDs func() (first int64, count int32)
}

// A Service answers the transaction APIs on one broker.
type Service struct {
	Broker
	Runtime *Runtime
	cfg     Config

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu             sync.Mutex
	nextID, lastID int64 // the unused part of this broker's block, lastID excluded
}

// NewService starts a service, on a runtime that it makes from rt. Call Close to stop both.
func NewService(cfg Config, broker Broker, rt coordinator.Config[*Shard, Record]) *Service {
	s := &Service{Broker: broker, cfg: cfg}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	rt.NewShard = s.newShard
	s.Runtime = coordinator.New(rt)
	return s
}

// Close stops the runtime and the requests to other brokers.
func (s *Service) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.Runtime.Close()
	s.running.Wait()
}

// spawn runs job on a goroutine that Close waits for, unless the service is closed.
func (s *Service) spawn(job func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.running.Go(job)
	return true
}

// Register adds the transaction APIs to mux.
func (s *Service) Register(mux *api.Mux) {
	api.Handle(mux, 0, 5, s.initProducerID)
	api.Handle(mux, 0, 5, s.addPartitionsToTxn)
	api.Handle(mux, 0, 4, s.addOffsetsToTxn)
	api.Handle(mux, 0, 5, s.endTxn)
	api.Handle(mux, 0, 0, s.describeTransactions)
	api.Handle(mux, 0, 2, s.listTransactions)
}

func (s *Service) newProducerID() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nextID == s.lastID {
		first, count := s.AllocateProducerIDs()
		s.nextID, s.lastID = first, first+int64(count)
	}
	s.nextID++
	return s.nextID - 1
}

func (s *Service) partitionOf(id string) int32 { return coordinator.PartitionFor(id, s.Partitions()) }

func scheduleWrite[T any](
	s *Service, name string, partition int32, op func(*Shard) (write, T, error),
) *coordinator.Future[T] {
	return coordinator.ScheduleWriteOperation(s.Runtime, name, partition,
		func(sh *Shard) (coordinator.Result[Record, T], error) {
			w, response, err := op(sh)
			return coordinator.Result[Record, T]{Write: w, Response: response}, err
		})
}

// change runs op on an id's shard, and passes its error code to reply.
func (s *Service) change(r *api.Request, id string, op func(*Shard) (write, error), reply func(code int16)) {
	if !storable(id) {
		reply(kerr.InvalidRequest.Code)
		return
	}
	scheduleWrite(s, r.Key.Name(), s.partitionOf(id), func(sh *Shard) (write, struct{}, error) {
		w, err := op(sh)
		return w, struct{}{}, err
	}).Then(func(_ struct{}, err error) { reply(codeFor(r, id, err)) })
}

func storable(id string) bool { return id != "" && len(id) <= math.MaxInt16 }

// codeFor returns err's code as the client's version knows it, and notes a
// request that came to the wrong broker.
func codeFor(r *api.Request, id string, err error) int16 {
	code := coordinator.ErrorCode(err)
	switch {
	case code == kerr.NotCoordinator.Code:
		r.Misroute(api.Item{Kind: api.TransactionItem, Name: id})
	case code == kerr.ProducerFenced.Code && (r.Version < 2 || r.Key == kmsg.InitProducerID && r.Version < 4):
		return kerr.InvalidProducerEpoch.Code
	}
	return code
}

func (s *Service) mayTransaction(r *api.Request, action kmsg.ACLOperation, id string) bool {
	return s.Authorize(r.Session, action, kmsg.ACLResourceTypeTransactionalId, id)
}

func (s *Service) mayTopic(r *api.Request, action kmsg.ACLOperation, name string) bool {
	return s.Authorize(r.Session, action, kmsg.ACLResourceTypeTopic, name)
}

func (s *Service) mayCluster(r *api.Request, action kmsg.ACLOperation) bool {
	return s.Authorize(r.Session, action, kmsg.ACLResourceTypeCluster, api.ClusterResource)
}
