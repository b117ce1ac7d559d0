package replica

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kroute/kroute/brokerlab/internal/pause"
	"github.com/kroute/kroute/brokerlab/internal/purgatory"
)

// ID names a partition.
type ID struct {
	Topic     string
	Partition int32
}

// key names a partition so that a topic made again under the same name differs.
type key struct {
	topicID   [16]byte
	partition int32
}

// Cluster is what a replica manager needs from outside its broker.
type Cluster interface {
	// Alive reports whether this broker's metadata shows a broker as unfenced.
	// It must take no lock.
	Alive(broker int32) bool
	// Connect opens a connection to a broker, and returns its replica manager too.
	Connect(ctx context.Context, broker int32) (net.Conn, *Manager, error)
	// AlterISR asks the controller for ISR changes, and reports which it made.
	AlterISR([]Proposal) []bool
	// ThrottleRates returns the bytes a second at which throttled replicas may
	// be sent by this broker and fetched by a follower.
	ThrottleRates(follower int32) (send, fetch int64)
}

// Config holds a broker's replication settings and surroundings.
type Config struct {
	Broker  int32
	Cluster Cluster
	Disk    *Disk
	Brakes  *Brakes
	Hang    *pause.Gate

	MaxLag                time.Duration // replica.lag.time.max.ms
	FetchWait             time.Duration // replica.fetch.wait.max.ms
	FetchBackoff          time.Duration // replica.fetch.backoff.ms
	FetchMaxBytes         int32         // replica.fetch.max.bytes
	FetchResponseMaxBytes int32         // replica.fetch.response.max.bytes
	RetentionInterval     time.Duration // log.retention.check.interval.ms
	CleanerInterval       time.Duration // log.cleaner.backoff.ms
	ProducerExpiry        time.Duration // producer.id.expiration.ms
}

// Brakes hold back a broker's followers before they append what they fetched.
type Brakes struct {
	Pause pause.Gate
	Delay pause.Delay
}

// Manager is the replica manager of one run of a broker.
type Manager struct {
	// Produces, Fetches and Deletes hold the requests that wait on partitions.
	Produces, Fetches, Deletes purgatory.Purgatory[ID]

	cfg     Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu          sync.RWMutex
	partitions  map[ID]*Partition
	byKey       map[key]*Partition
	traffic     map[string]*traffic
	pastTraffic Traffic            // of topics that are gone
	sessions    map[int32]*session // by follower

	applying  sync.Mutex         // held by Apply and DropFailed
	fetchers  map[int32]*fetcher // by leader; guarded by applying
	listeners []func(RoleChange)

	followerFetches  purgatory.Purgatory[int32]
	isr              isrKeeper
	compactable      atomic.Bool // a compacted log has grown since the cleaner last ran
	cleanerBell      pause.Bell
	shrinks, expands atomic.Int64
}

// New starts a replica manager that hosts nothing until Apply.
func New(cfg Config) *Manager {
	m := &Manager{
		cfg:         cfg,
		partitions:  map[ID]*Partition{},
		byKey:       map[key]*Partition{},
		traffic:     map[string]*traffic{},
		sessions:    map[int32]*session{},
		fetchers:    map[int32]*fetcher{},
		isr:         isrKeeper{bell: pause.NewBell()},
		cleanerBell: pause.NewBell(),
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.running.Go(m.keepISRs)
	m.running.Go(m.cleanLogs)
	return m
}

// Close stops replication and lets go of the logs, which stay on the disk.
// It must not overlap Apply.
func (m *Manager) Close() {
	m.cancel()
	m.running.Wait()
	for _, p := range m.All() {
		p.mu.Lock()
		p.retire()
		p.mu.Unlock()
	}
	m.Produces.Close()
	m.Fetches.Close()
	m.Deletes.Close()
	m.followerFetches.Close()
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, s := range m.sessions {
		s.news.Ring()
	}
}

// Partition returns the replica of id on this broker, or nil. The methods of a
// nil Partition that return an error code answer NOT_LEADER_OR_FOLLOWER.
func (m *Manager) Partition(id ID) *Partition {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.partitions[id]
}

// PartitionOf is Partition for a topic's id, so it never returns the replica of
// an earlier topic with the same name.
func (m *Manager) PartitionOf(topicID [16]byte, partition int32) *Partition {
	return m.partitionByKey(key{topicID, partition})
}

func (m *Manager) partitionByKey(k key) *Partition {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.byKey[k]
}

// All returns the replicas on this broker, in no order.
func (m *Manager) All() []*Partition {
	m.mu.RLock()
	defer m.mu.RUnlock()
	all := make([]*Partition, 0, len(m.partitions))
	for _, p := range m.partitions {
		all = append(all, p)
	}
	return all
}

// Read returns at least one batch of a led partition, committed or not, unless
// offset is the log's end.
func (m *Manager) Read(id ID, offset int64, maxBytes int) ([]byte, int16) {
	got := m.Partition(id).Fetch(Query{
		Offset: offset, MaxBytes: maxBytes, AtLeastOne: true, Isolation: Unreplicated,
		LeaderOnly: true, Epoch: -1, LastFetchedEpoch: -1,
	})
	return got.RecordBatches, got.ErrorCode
}

// Offsets returns the offsets of a led partition.
func (m *Manager) Offsets(id ID) (Offsets, int16) {
	p := m.Partition(id)
	if code := p.lockLeader(-1); code != 0 {
		return Offsets{}, code
	}
	defer p.mu.Unlock()
	return p.offsets(), 0
}

// WatchHighWatermark calls notify each time the high watermark of id rises, or its ISR changes.
// The calls may overlap and arrive out of order, and must not block.
func (m *Manager) WatchHighWatermark(id ID, notify func(int64)) (cancel func()) {
	p := m.Partition(id)
	if p == nil {
		return func() {}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers = append(slices.Clip(p.watchers), &notify)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.watchers = slices.DeleteFunc(slices.Clone(p.watchers), func(w *func(int64)) bool { return w == &notify })
	}
}
