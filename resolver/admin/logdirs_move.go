package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// DirMove takes one replica to another log directory of its broker.
type DirMove struct {
	Broker    int32
	Topic     string
	Partition int32
	To        string

	// [Client.PlanDirMoves] fills in the rest.

	// From is where the replica is, or "" if the broker has none.
	From string
	// Heading is where a copy is being made, or "".
	Heading string
	// Size is the replica's bytes, and Copied the copy's.
	Size, Copied int64
	// Cordoned says that To takes no new replicas.
	Cordoned bool
}

// Done reports whether the replica rests in the directory that is wanted.
func (m DirMove) Done() bool { return m.From == m.To && m.Heading == "" }

// PlanDirMoves compares moves with their brokers' directories, and changes
// nothing. It leaves out, as failures, those whose broker does not answer or
// has no such directory.
func (c *Client) PlanDirMoves(ctx context.Context, moves []DirMove) ([]DirMove, error) {
	if len(moves) == 0 {
		return nil, nil
	}
	var partitions kadm.TopicsSet
	var brokers []int32
	for _, m := range moves {
		partitions.Add(m.Topic, m.Partition)
		brokers = append(brokers, m.Broker)
	}
	all, err := c.DescribeLogDirs(ctx, partitions, brokers...)
	// An offline directory matters only to a move that names it.
	failed := filter(resolver.Failures(err), func(f *resolver.ItemError) bool { return all[f.Broker] == nil })
	var planned []DirMove
	for _, m := range moves {
		if all[m.Broker] == nil {
			continue
		}
		m, err := m.against(all[m.Broker])
		if err != nil {
			item := resolver.PartitionItem(m.Topic, m.Partition)
			failed = append(failed, &resolver.ItemError{Item: item, Broker: m.Broker, Err: err})
			continue
		}
		planned = append(planned, m)
	}
	return planned, resolver.Partial(failed)
}

// against fills in a move from its broker's directories.
func (m DirMove) against(dirs kadm.DescribedLogDirs) (DirMove, error) {
	m = DirMove{Broker: m.Broker, Topic: m.Topic, Partition: m.Partition, To: m.To}
	if _, exact := dirs[m.To]; !exact {
		m.To = path.Clean(m.To)
	}
	target, found := dirs[m.To]
	if !found {
		names := strings.Join(slices.Sorted(maps.Keys(dirs)), ", ")
		return m, &explainedError{kerr.LogDirNotFound, fmt.Sprintf("%s is not one of %s", m.To, names)}
	}
	for _, dir := range dirs {
		if replica, ok := dir.Topics.Lookup(m.Topic, m.Partition); ok && replica.IsFuture {
			m.Heading, m.Copied = dir.Dir, replica.Size
		} else if ok {
			m.From, m.Size = dir.Dir, replica.Size
		}
	}
	m.Cordoned = target.IsCordoned
	return m, target.Err
}

// MoveDirs starts moves on all their brokers. It gives a broker a few seconds
// to create a replica that a reassignment has only just given it. A move to
// where the replica is cancels a copy in progress.
func (c *Client) MoveDirs(ctx context.Context, moves []DirMove) error {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	byBroker := make(map[int32][]DirMove)
	for _, m := range moves {
		byBroker[m.Broker] = append(byBroker[m.Broker], m)
	}
	var writes []func(context.Context) error
	for broker, moves := range byBroker {
		writes = append(writes, func(ctx context.Context) error { return c.moveBrokerDirs(ctx, broker, moves) })
	}
	return steps.Parallel(ctx, writes...)
}

func (c *Client) moveBrokerDirs(ctx context.Context, broker int32, moves []DirMove) (err error) {
	req := kadm.AlterReplicaLogDirsReq{}
	for _, m := range moves {
		partitions := req[m.To]
		partitions.Add(m.Topic, m.Partition)
		req[m.To] = partitions
	}
	short, cancel := context.WithTimeout(ctx, readBackBudget)
	defer cancel()
	for range attempts(short) { // Asking again for a move that has begun changes nothing.
		if _, err = c.AlterBrokerReplicaLogDirs(ctx, broker, req); !errors.Is(err, kerr.ReplicaNotAvailable) {
			break
		}
	}
	return err
}
