package brokerlab

import (
	"time"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/replica"
)

// State is the truth about a lab, read without a request. Its parts are read
// one after another while the lab runs.
type State struct {
	ClusterID string
	// Controller is -1 when there is none.
	Controller int32
	Brokers    []BrokerState
	Topics     []TopicState
}

// BrokerState is one broker and the load on its pipeline.
type BrokerState struct {
	ID   int32
	Addr string
	Rack string
	// Running is false after a stop or a kill. The load is zero then.
	Running bool
	Hung    bool
	// Fenced says that the controller counts the broker as gone.
	Fenced            bool
	ReplicationPaused bool
	// ReplicationDelay, MetadataDelay and StageDelays are what the controls have added.
	ReplicationDelay, MetadataDelay time.Duration
	StageDelays                     map[Stage]time.Duration
	LogDirs                         []LogDirState

	Connections, NetworkThreads        int
	RequestQueue, RequestQueueCapacity int
	Handlers, BusyHandlers             int
	ParkedProduces, ParkedFetches      int
	ResponseQueue                      int

	// Produces counts the Produce requests since the broker started, and
	// ProduceTime sums their stages.
	Produces    int64
	ProduceTime Stages
}

// TopicState is one topic as the controller has it.
type TopicState struct {
	Name     string
	ID       [16]byte
	Internal bool
	// Configs holds the topic's own configs, without defaults.
	Configs    map[string]string
	Partitions []PartitionState
}

// PartitionState is one partition as the controller and its leader have it.
type PartitionState struct {
	Partition int32
	// Leader is -1 while the partition is offline.
	Leader, LeaderEpoch int32
	Replicas, ISR       []int32
	// ELR lists the eligible leader replicas, and Offline the replicas in failed log directories.
	ELR, Offline []int32
	// Adding and Removing are set during a reassignment.
	Adding, Removing []int32
	// The leader's offsets and size in bytes. All are -1 if no running broker
	// holds the leader's log.
	Start, HighWatermark, LastStable, End, Size int64
}

// State returns the brokers and topics, sorted by id and by name.
func (l *Lab) State() State {
	image := l.ctl.Image()
	s := State{ClusterID: image.ClusterID, Controller: image.Controller, Brokers: l.Brokers()}
	for _, t := range image.Topics.All() {
		s.Topics = append(s.Topics, l.topicState(t))
	}
	return s
}

// Brokers returns the brokers' part of [Lab.State], whose cost does not grow
// with the number of partitions.
func (l *Lab) Brokers() []BrokerState {
	image, nodes := l.ctl.Image(), l.brokerNodes()
	states := make([]BrokerState, len(nodes))
	for i, n := range nodes {
		static := metadata.StaticConfig(n.settings)
		s := &states[i]
		*s = BrokerState{
			ID: n.id, Addr: n.address().String(), Rack: n.settings["broker.rack"],
			Hung: n.brakes.Hang.IsShut(), Fenced: !image.Alive(n.id), ReplicationPaused: n.replicaBrakes.Pause.IsShut(),
			ReplicationDelay: n.replicaBrakes.Delay.Get(), MetadataDelay: n.metadataDelay.Get(),
			StageDelays:          map[Stage]time.Duration{},
			LogDirs:              n.logDirs(),
			NetworkThreads:       int(static.Int("num.network.threads")),
			RequestQueueCapacity: int(static.Int("queued.max.requests")),
			Handlers:             int(static.Int("num.io.threads")),
		}
		for stage, delay := range n.stageDelays() {
			if d := delay.Get(); d > 0 {
				s.StageDelays[stage] = d
			}
		}
		b := n.run.Load()
		if b == nil {
			continue
		}
		load := b.server.Stats()
		s.Running, s.Connections, s.Handlers, s.BusyHandlers = true, load.Connections, load.Handlers, load.BusyHandlers
		s.RequestQueue, s.ResponseQueue = load.RequestQueue, load.ResponseQueue
		s.ParkedProduces, _ = b.replicas.Produces.Size()
		s.ParkedFetches, _ = b.replicas.ParkedFetches()
		count, sums := b.requests.ProduceTotals()
		s.Produces, s.ProduceTime = count, Stages(sums)
	}
	return states
}

// Topic returns one topic's part of [Lab.State], and whether the topic exists.
func (l *Lab) Topic(name string) (TopicState, bool) {
	t := l.ctl.Image().Topics.ByName(name)
	if t == nil {
		return TopicState{}, false
	}
	return l.topicState(t), true
}

func (l *Lab) topicState(t *metadata.Topic) TopicState {
	s := placementOf(t)
	for i := range s.Partitions {
		p := &s.Partitions[i]
		log, _ := l.describeReplica(p.Leader, t.Name, p.Partition)
		p.Start, p.HighWatermark, p.LastStable = log.Start, log.HighWatermark, log.LastStable
		p.End, p.Size = log.End, log.Size
	}
	return s
}

// describeReplica returns a replica on a running broker, or -1 throughout.
func (l *Lab) describeReplica(id int32, topic string, partition int32) (replica.Description, bool) {
	if b, err := l.broker(id); err == nil {
		if d, code := b.replicas.Partition(replica.ID{Topic: topic, Partition: partition}).Describe(); code == 0 {
			return d, true
		}
	}
	unknown := replica.Offsets{Start: -1, HighWatermark: -1, LastStable: -1, End: -1}
	return replica.Description{Offsets: unknown, Size: -1}, false
}
