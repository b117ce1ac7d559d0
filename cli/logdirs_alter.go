package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver/admin"
)

func alterLogDirsCommand() *command {
	return &command{
		name: "alter-log-dirs", category: categoryCluster, operands: "[TOPIC…]", effect: writes,
		summary: "Move replicas to another log directory of their broker",
		details: "A topic without partitions means those of its partitions that the broker holds. " +
			"Moving a replica to the directory that it is in cancels a move in progress.",
		examples: []string{"kroute alter-log-dirs orders:0,1 --broker 2 --dir /data/disk2 --wait"},
		flags: selectionFlags(
			listFlag("broker", "the `BROKER` whose replicas move"),
			stringFlag("dir", "the `PATH` to move them to, as describe-log-dirs shows it"),
			boolFlag("wait", "wait until the data is copied"),
			waitTimeoutFlag(),
		),
		run: runAlterLogDirs,
	}
}

// A dirChange is one replica on its way to another directory.
type dirChange struct {
	Broker    int32      `json:"broker"`
	Topic     string     `json:"topic"`
	Partition int32      `json:"partition"`
	Old       string     `json:"old_dir"`
	New       string     `json:"dir"`
	Status    itemStatus `json:"status"`
}

func runAlterLogDirs(ctx context.Context, s *session) error {
	moves, err := s.planLogDirs(ctx)
	if err != nil {
		return err
	}
	changes := make([]dirChange, len(moves))
	for i, m := range moves {
		if changes[i] = (dirChange{m.Broker, m.Topic, m.Partition, m.From, m.To, itemPlanned}); m.Done() {
			changes[i].Status = itemUnchanged
		}
	}
	show := func() report {
		return statusReport(changes, []string{"BROKER", "TOPIC", "PARTITION", "OLD", "NEW"}, func(c dirChange) (itemStatus, []cell) {
			return c.Status, []cell{number(c.Broker), text(c.Topic), number(c.Partition), text(c.Old), text(c.New)}
		})
	}
	return s.apply(show(), nil, "", func(ctx context.Context) error {
		moves = slices.DeleteFunc(moves, admin.DirMove.Done)
		err := s.admin.MoveDirs(ctx, moves)
		failed, statuses := failedItems(err), make(map[replicaID]itemStatus)
		for _, m := range moves {
			statuses[replicaOf(m)] = statusAfter(failed.of(m.Topic, m.Partition), itemMoving)
		}
		if s.flags.Bool("wait") {
			end, waitErr := s.followMoves(nil, slices.DeleteFunc(moves, func(m admin.DirMove) bool { return statuses[replicaOf(m)] != itemMoving }))
			err = errors.Join(err, waitErr)
			for _, m := range end.dirs {
				if m.Done() {
					statuses[replicaOf(m)] = itemMoved
				} else if m.Heading != m.To {
					statuses[replicaOf(m)] = itemFailed
				}
			}
		}
		for i, c := range changes {
			changes[i].Status = cmp.Or(statuses[replicaID{c.Topic, c.Partition, c.Broker}], c.Status)
		}
		return s.print(show(), err)
	})
}

func (s *session) planLogDirs(ctx context.Context) ([]admin.DirMove, error) {
	set, setErr := s.selection()
	brokers, err := s.idList("broker")
	if err = cmp.Or(setErr, err); err != nil {
		return nil, err
	}
	if len(set) == 0 || len(brokers) != 1 || !s.flags.IsSet("dir") {
		return nil, usageErrorf("name the topics, one --broker and a --dir")
	}
	partitions, err := s.selectedPartitions(ctx, set)
	var moves []admin.DirMove
	for _, p := range partitions {
		if slices.Contains(p.Replicas, brokers[0]) {
			moves = append(moves, admin.DirMove{Broker: brokers[0], Topic: p.Topic, Partition: p.Partition, To: s.flags.String("dir")})
		} else if set.Lookup(p.Topic, p.Partition) {
			err = errors.Join(err, partitionError(p.Topic, p.Partition, refusalf(kerr.ReplicaNotAvailable, "broker %d holds no replica of it", brokers[0])))
		}
	}
	if err == nil && len(moves) == 0 {
		err = refusalf(kerr.ReplicaNotAvailable, "broker %d holds no replica of those topics", brokers[0])
	}
	if err == nil {
		moves, err = s.admin.PlanDirMoves(ctx, moves)
	}
	if err != nil {
		return nil, s.nothingChanged(err)
	}
	return moves, nil
}
