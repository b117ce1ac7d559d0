package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// Cluster describes the brokers and who controls them.
type Cluster struct {
	ID string
	// Controller is the active controller, or -1 if that is not known. On KRaft
	// it leads the quorum and need not be one of Brokers.
	Controller int32
	// Brokers are sorted by id. Before Kafka 4.0 only live ones can be listed.
	Brokers []Broker
	// KRaft is false for a cluster on ZooKeeper.
	KRaft bool
	// Quorum is nil on ZooKeeper, and if it could not be read.
	Quorum   *Quorum
	Features []Feature
}

// Broker is a registered broker.
type Broker struct {
	ID   int32
	Host string
	Port int32
	Rack string
	// Fenced is true of a broker that is stopped or out of touch with the controller.
	Fenced bool
}

// Quorum is the state of the KRaft metadata log.
type Quorum struct {
	Leader, Epoch     int32
	HighWatermark     int64
	Voters, Observers []QuorumReplica // sorted by id
}

// QuorumReplica is a node that copies the metadata log. Unknown values are -1.
type QuorumReplica struct {
	ID           int32
	LogEndOffset int64
	// LastFetch and LastCaughtUp are in Unix milliseconds.
	LastFetch, LastCaughtUp int64
}

// DescribeCluster returns the brokers, the real controller, the quorum and the
// feature levels.
func (c *Client) DescribeCluster(ctx context.Context) (Cluster, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	var (
		cluster                           = Cluster{Controller: -1}
		fenced                            []Broker
		quorumErr, fencedErr, featuresErr error
		wg                                sync.WaitGroup
	)
	wg.Go(func() { cluster.Quorum, quorumErr = c.DescribeQuorum(ctx) })
	wg.Go(func() { fenced, fencedErr = c.fencedBrokers(ctx) })
	wg.Go(func() { cluster.Features, featuresErr = c.DescribeFeatures(ctx) })
	m, err := c.BrokerMetadata(ctx)
	wg.Wait()
	if err != nil {
		return Cluster{Controller: -1}, err
	}
	cluster.ID, cluster.Brokers = m.Cluster, mergeBrokers(m.Brokers, fenced)

	// A hosted cluster may hide DescribeQuorum and still fill Metadata's
	// controller with a random broker. Only KRaft has a metadata.version.
	cluster.KRaft = !errors.Is(quorumErr, resolver.ErrUnsupported) ||
		slices.ContainsFunc(cluster.Features, func(f Feature) bool { return f.Name == "metadata.version" && f.Level > 0 })
	switch {
	case cluster.Quorum != nil:
		cluster.Controller = cluster.Quorum.Leader
	case !cluster.KRaft:
		cluster.Controller, quorumErr = m.Controller, nil
	}
	failed := resolver.Failures(quorumErr)
	for _, f := range failed {
		f.Err = fmt.Errorf("the controller is not known: %w", f.Err)
	}
	if !errors.Is(fencedErr, resolver.ErrUnsupported) {
		failed = append(failed, resolver.Failures(fencedErr)...)
	}
	return cluster, resolver.Partial(append(failed, resolver.Failures(featuresErr)...))
}

func mergeBrokers(live kadm.BrokerDetails, fenced []Broker) []Broker {
	var brokers []Broker
	for _, b := range live {
		brokers = append(brokers, Broker{ID: b.NodeID, Host: b.Host, Port: b.Port, Rack: orZero(b.Rack)})
	}
	brokers = append(brokers, fenced...)
	slices.SortStableFunc(brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(brokers, func(a, b Broker) bool { return a.ID == b.ID })
}

func (c *Client) fencedBrokers(ctx context.Context) ([]Broker, error) {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeFencedBrokers = true
	var fenced []Broker
	l := exchange(ctx, c, req, nil, func(l *outcomes, resp *kmsg.DescribeClusterResponse) {
		l.recordAll(resp.ErrorCode, resp.ErrorMessage)
		for _, b := range resp.Brokers {
			if b.IsFenced {
				fenced = append(fenced, Broker{ID: b.NodeID, Host: b.Host, Port: b.Port, Rack: orZero(b.Rack), Fenced: true})
			}
		}
	})
	return fenced, l.err()
}

// DescribeQuorum returns the KRaft quorum. On ZooKeeper it fails with
// [resolver.ErrUnsupported].
func (c *Client) DescribeQuorum(ctx context.Context) (*Quorum, error) {
	log := resolver.PartitionItem("__cluster_metadata", 0)
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: log.Name, Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	var quorum *Quorum
	l := exchange(ctx, c, req, []resolver.Item{log}, func(l *outcomes, resp *kmsg.DescribeQuorumResponse) {
		if !l.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if l.record(log, p.ErrorCode, p.ErrorMessage) {
					quorum = &Quorum{
						Leader: p.LeaderID, Epoch: p.LeaderEpoch, HighWatermark: p.HighWatermark,
						Voters: quorumReplicas(p.CurrentVoters), Observers: quorumReplicas(p.Observers),
					}
				}
			}
		}
	})
	return quorum, l.err()
}

func quorumReplicas(states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) []QuorumReplica {
	replicas := make([]QuorumReplica, len(states))
	for i, s := range states {
		replicas[i] = QuorumReplica{ID: s.ReplicaID, LogEndOffset: s.LogEndOffset, LastFetch: s.LastFetchTimestamp, LastCaughtUp: s.LastCaughtUpTimestamp}
	}
	slices.SortFunc(replicas, func(a, b QuorumReplica) int { return cmp.Compare(a.ID, b.ID) })
	return replicas
}
