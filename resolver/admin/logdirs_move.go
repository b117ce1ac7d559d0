package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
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
	failed := slices.DeleteFunc(resolver.Failures(err), func(f *resolver.ItemError) bool { return all[f.Broker] != nil })
	var planned []DirMove
	for _, m := range moves {
		dirs := all[m.Broker]
		if dirs == nil {
			continue
		}
		m = DirMove{Broker: m.Broker, Topic: m.Topic, Partition: m.Partition, To: m.To}
		if _, exact := dirs[m.To]; !exact {
			m.To = path.Clean(m.To)
		}
		target, found := dirs[m.To]
		if !found {
			target.Err = &explainedError{kerr.LogDirNotFound, fmt.Sprintf("%s is not one of %s", m.To, strings.Join(slices.Sorted(maps.Keys(dirs)), ", "))}
		}
		if target.Err != nil {
			failed = append(failed, &resolver.ItemError{Item: resolver.PartitionItem(m.Topic, m.Partition), Broker: m.Broker, Err: target.Err})
			continue
		}
		for _, dir := range dirs {
			if replica, ok := dir.Topics.Lookup(m.Topic, m.Partition); ok && replica.IsFuture {
				m.Heading, m.Copied = dir.Dir, replica.Size
			} else if ok {
				m.From, m.Size = dir.Dir, replica.Size
			}
		}
		planned = append(planned, m)
	}
	return planned, resolver.Partial(failed)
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
	var wg sync.WaitGroup
	errs := make([]error, len(byBroker))
	for i, broker := range slices.Sorted(maps.Keys(byBroker)) {
		wg.Go(func() { errs[i] = c.moveBrokerDirs(ctx, broker, byBroker[broker]) })
	}
	wg.Wait()
	return resolver.Join(errs...)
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
