package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// Quorum is the state of the KRaft metadata log.
type Quorum struct {
	Leader, Epoch int32
	HighWatermark int64
	// Voters and Observers are sorted by id.
	Voters, Observers []QuorumReplica
}

// QuorumReplica is a node that copies the metadata log. Unknown values are -1.
type QuorumReplica struct {
	ID int32
	// DirectoryID names the node's copy of the log. It is zero before Kafka 3.9,
	// and for a voter of a static quorum.
	DirectoryID  [16]byte
	LogEndOffset int64
	// LastFetch and LastCaughtUp are in Unix milliseconds.
	LastFetch, LastCaughtUp int64
	// Listeners are a voter's addresses, from Kafka 3.9.
	Listeners []Listener
}

// Listener is a named address of a controller.
type Listener struct {
	Name string
	Host string
	Port uint16
}

// Voter is a controller to add to the quorum.
type Voter struct {
	ID int32
	// DirectoryID is the one with which the node is among the quorum's observers.
	DirectoryID [16]byte
	Listeners   []Listener
}

// DescribeQuorum returns the KRaft quorum. On ZooKeeper it fails with
// [resolver.ErrUnsupported].
func (c *Client) DescribeQuorum(ctx context.Context) (*Quorum, error) {
	log := resolver.PartitionItem("__cluster_metadata", 0)
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{
		{Topic: log.Name, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: log.Partition}}},
	}
	var quorum *Quorum
	out := exchange(ctx, c, req, []resolver.Item{log}, func(out *outcomes, resp *kmsg.DescribeQuorumResponse) {
		if !out.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if out.record(log, p.ErrorCode, p.ErrorMessage) {
					quorum = &Quorum{
						Leader: p.LeaderID, Epoch: p.LeaderEpoch, HighWatermark: p.HighWatermark,
						Voters:    quorumReplicas(p.CurrentVoters, resp.Nodes),
						Observers: quorumReplicas(p.Observers, nil),
					}
				}
			}
		}
	})
	return quorum, out.err()
}

func quorumReplicas(
	states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState, nodes []kmsg.DescribeQuorumResponseNode,
) []QuorumReplica {
	listeners := map[int32][]Listener{}
	for _, node := range nodes {
		for _, l := range node.Listeners {
			listeners[node.NodeID] = append(listeners[node.NodeID], Listener{Name: l.Name, Host: l.Host, Port: l.Port})
		}
	}
	replicas := make([]QuorumReplica, len(states))
	for i, s := range states {
		replicas[i] = QuorumReplica{
			ID: s.ReplicaID, DirectoryID: s.ReplicaDirectoryID, LogEndOffset: s.LogEndOffset,
			LastFetch: s.LastFetchTimestamp, LastCaughtUp: s.LastCaughtUpTimestamp, Listeners: listeners[s.ReplicaID],
		}
	}
	slices.SortFunc(replicas, func(a, b QuorumReplica) int { return cmp.Compare(a.ID, b.ID) })
	return replicas
}

// AddVoter makes a running controller, which has caught up as an observer, a voter
// of a dynamic quorum. It needs Kafka 3.9 and kraft.version 1.
func (c *Client) AddVoter(ctx context.Context, voter Voter) error {
	if err := checkVoter(voter.ID, voter.DirectoryID); err != nil {
		return err
	}
	if len(voter.Listeners) == 0 {
		return resolver.Invalidf("nothing was sent: voter %d has no listener", voter.ID)
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := kmsg.NewPtrAddRaftVoterRequest()
	req.TimeoutMillis = brokerTimeout(ctx)
	req.VoterID = voter.ID
	req.VoterDirectoryID = voter.DirectoryID
	for _, l := range voter.Listeners {
		req.Listeners = append(req.Listeners, kmsg.AddRaftVoterRequestListener{
			Name: l.Name, Host: l.Host, Port: l.Port,
		})
	}
	item := nodeItem(voter.ID)
	out := exchange(ctx, c, req, []resolver.Item{item}, func(out *outcomes, resp *kmsg.AddRaftVoterResponse) {
		out.record(item, resp.ErrorCode, resp.ErrorMessage)
	})
	c.confirm(ctx, out, c.voterReadBack(voter, true))
	return out.err()
}

// RemoveVoter takes a voter out of a dynamic quorum. It does not check that the
// voters that are left have a live majority.
func (c *Client) RemoveVoter(ctx context.Context, id int32, directoryID [16]byte) error {
	if err := checkVoter(id, directoryID); err != nil {
		return err
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := &kmsg.RemoveRaftVoterRequest{VoterID: id, VoterDirectoryID: directoryID}
	item := nodeItem(id)
	out := exchange(ctx, c, req, []resolver.Item{item}, func(out *outcomes, resp *kmsg.RemoveRaftVoterResponse) {
		out.record(item, resp.ErrorCode, resp.ErrorMessage)
	})
	c.confirm(ctx, out, c.voterReadBack(Voter{ID: id, DirectoryID: directoryID}, false))
	return out.err()
}

func checkVoter(id int32, directoryID [16]byte) error {
	if directoryID == ([16]byte{}) {
		return resolver.Invalidf("nothing was sent: voter %d has no directory id; only a dynamic quorum can change", id)
	}
	return refuseUnknownBroker(id)
}

// voterReadBack looks whether a node is among the voters, or is not.
func (c *Client) voterReadBack(voter Voter, wantPresent bool) readBack {
	return readBack{atOwner: func(ctx context.Context, items []resolver.Item) visibilities {
		quorum, err := c.DescribeQuorum(ctx)
		if err != nil {
			return nil
		}
		present := slices.ContainsFunc(quorum.Voters, func(v QuorumReplica) bool {
			// A removal that names another directory leaves the node a voter.
			return v.ID == voter.ID && (v.DirectoryID == voter.DirectoryID || !wantPresent)
		})
		return visibilities{items[0]: writtenIf(present == wantPresent)}
	}}
}

// UnregisterController makes a KRaft cluster forget a controller that has gone for
// good, whose old feature levels would otherwise hold back upgrades. It needs Kafka
// 4.4. Brokers do not list controllers, so a lost reply leaves the outcome unknown.
func (c *Client) UnregisterController(ctx context.Context, id int32) error {
	if err := refuseUnknownBroker(id); err != nil {
		return err
	}
	item := nodeItem(id)
	req := &kmsg.UnregisterControllerRequest{ControllerID: id}
	return exchange(ctx, c, req, []resolver.Item{item}, func(out *outcomes, resp *kmsg.UnregisterControllerResponse) {
		out.record(item, resp.ErrorCode, resp.ErrorMessage)
	}).err()
}
