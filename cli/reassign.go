package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/formats"
	"github.com/kroute/kroute/resolver/admin"
)

const (
	itemMoving itemStatus = "moving"
	itemMoved  itemStatus = "moved"

	reassignmentFileFlag = "reassignment-json-file"
	logDirThrottleFlag   = "replica-alter-log-dirs-throttle"
)

func reassignPartitionsCommand() *command {
	return &command{
		name: "reassign-partitions", category: categoryCluster, operands: "[FILE]", effect: destroys,
		summary: "Move partitions between brokers, as a plan says",
		details: "The plan is the JSON file of kafka-reassign-partitions, which plan-balance also writes; - is stdin. Nothing moves unless all of it can. " +
			"The plan that rolls it back is printed, and saved in the state directory first.\n\n" +
			"A throttle is recorded in the state directory too. --wait, --verify and --cancel take it back once no throttled partition is moving: " +
			"they remove only what kroute added, and restore earlier rates. To change the rate, run the plan again with another --throttle.",
		examples: []string{
			"kroute reassign-partitions plan.json --throttle 50000000 --wait",
			"kroute reassign-partitions plan.json --verify",
			"kroute reassign-partitions plan.json --cancel",
		},
		flags: []cli.Flag{
			stringFlag(reassignmentFileFlag, "the plan's `FILE`; the same as the operand"),
			boolFlag("execute", "start the moves, which is the default"),
			boolFlag("verify", "move nothing: exit 0 if the plan is complete, and then remove the throttle"),
			boolFlag("cancel", "cancel the plan's moves that are in progress"),
			boolFlag("additional", "start even though other reassignments are in progress"),
			intFlag("throttle", 0, "limit each broker's traffic for the moves to `BYTES` a second"),
			intFlag(logDirThrottleFlag, 0, "limit copying between a broker's log dirs to `BYTES` a second"),
			boolFlag("preserve-throttles", "leave the throttle in place"),
			boolFlag("wait", "wait until the data is copied, with a progress bar"),
			waitTimeoutFlag(),
		},
		run: runReassignPartitions,
	}
}

// A reassignment is a plan file beside the cluster's state.
type reassignment struct {
	path    string
	targets kadm.AlterPartitionAssignmentsReq
	dirs    []admin.DirMove
	limits  admin.ThrottleLimits
	moves   []admin.Move
	results []movedPartition // one for each move
	// unread are the partitions with a directory move that could not be looked at.
	unread kadm.TopicsSet
}

func (r *reassignment) count(status itemStatus) (n int) {
	for _, m := range r.results {
		n += countTrue(m.Status == status)
	}
	return n
}

type movedPartition struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Old       []int32 `json:"old_replicas"`
	New       []int32 `json:"replicas"`
	// OldDirs and NewDirs are by broker, for the replicas whose directory the plan names.
	OldDirs map[int32]string `json:"old_log_dirs,omitempty"`
	NewDirs map[int32]string `json:"log_dirs,omitempty"`
	Status  itemStatus       `json:"status"`
}

func runReassignPartitions(_ context.Context, s *session) error {
	r, err := s.readReassignment()
	switch {
	case err != nil:
		return err
	case s.flags.Bool("verify"):
		return s.verifyReassignment(s.work(), r)
	case s.flags.Bool("cancel"):
		return s.cancelReassignment(s.work(), r)
	}
	if err := s.planReassignment(s.work(), r); err != nil {
		return s.nothingChanged(err)
	}
	pending := r.count(itemPlanned)
	return s.apply(r.report(pending > 0), nil, questionAbout(pending, "Reassign %s?", "partition"), func(ctx context.Context) error {
		if pending > 0 {
			if err := s.prepareReassignment(ctx, r); err != nil {
				return err
			}
			err = s.startReassignment(ctx, r)
		}
		if s.flags.Bool("wait") {
			err = errors.Join(err, s.awaitReassignment(r))
		}
		err = errors.Join(err, s.releaseThrottle(r))
		return s.print(r.report(pending > 0), err)
	})
}

func (s *session) readReassignment() (*reassignment, error) {
	paths := s.args
	if s.flags.IsSet(reassignmentFileFlag) {
		paths = append(paths, s.flags.String(reassignmentFileFlag))
	}
	rate, rateErr := s.rangedFlag("throttle", 1, math.MaxInt64)
	dirRate, dirRateErr := s.rangedFlag(logDirThrottleFlag, 1, math.MaxInt64)
	starts := s.flags.Bool("execute") || s.flags.Bool("additional") || rate > 0 || dirRate > 0
	switch err := cmp.Or(rateErr, dirRateErr); {
	case err != nil:
		return nil, err
	case len(paths) != 1:
		return nil, usageErrorf("name one plan, as an operand or with --%s", reassignmentFileFlag)
	case countTrue(starts, s.flags.Bool("verify"), s.flags.Bool("cancel")) > 1:
		return nil, usageErrorf("--verify and --cancel go neither with each other nor with --execute, --additional or a throttle")
	}
	entries, err := readPlanFile(s, paths[0], formats.ParseReassignments)
	r := &reassignment{path: paths[0], limits: admin.ThrottleLimits{Replication: rate, LogDirs: dirRate}}
	for _, e := range entries {
		r.targets.Assign(e.Topic, e.Partition, e.Replicas)
		for i, dir := range e.LogDirs {
			if dir != formats.AnyDir {
				r.dirs = append(r.dirs, admin.DirMove{Broker: e.Replicas[i], Topic: e.Topic, Partition: e.Partition, To: dir})
				r.limits.LogDirBrokers = append(r.limits.LogDirBrokers, e.Replicas[i])
			}
		}
	}
	return r, err
}

// planReassignment fails unless the whole plan can start.
func (s *session) planReassignment(ctx context.Context, r *reassignment) (err error) {
	if r.moves, err = s.admin.PlanReassignment(ctx, r.targets); err != nil {
		return err
	}
	if r.dirs, err = s.admin.PlanDirMoves(ctx, r.dirs); err != nil {
		return err
	}
	r.tabulate(itemUnchanged, itemPlanned, itemPlanned)
	if s.flags.Bool("additional") {
		return nil
	}
	moving, err := s.admin.ListPartitionReassignments(ctx, nil)
	for _, m := range r.moves {
		if m.Underway() {
			delete(moving[m.Topic], m.Partition)
		}
	}
	if others := moving.Sorted(); len(others) > 0 {
		return refusalf(kerr.ReassignmentInProgress, "other reassignments are in progress (%s, such as %s/%d); wait for them, or add --additional",
			counted(len(others), "partition"), others[0].Topic, others[0].Partition)
	}
	return err
}

// tabulate makes a result for each move. Its status says whether the partition
// is where the plan wants it, on its way there, or neither.
func (r *reassignment) tabulate(arrived, underway, elsewhere itemStatus) {
	dirs := make(map[formats.Partition][]admin.DirMove)
	for _, d := range r.dirs {
		key := formats.Partition{Topic: d.Topic, Partition: d.Partition}
		dirs[key] = append(dirs[key], d)
	}
	r.results = make([]movedPartition, len(r.moves))
	for i, m := range r.moves {
		result := movedPartition{Topic: m.Topic, Partition: m.Partition, Old: m.From, New: m.To, OldDirs: map[int32]string{}, NewDirs: map[int32]string{}}
		done, heading := m.Done(), m.Done() || m.Underway()
		for _, d := range dirs[formats.Partition{Topic: m.Topic, Partition: m.Partition}] {
			if result.NewDirs[d.Broker] = d.To; d.From != "" {
				result.OldDirs[d.Broker] = d.From
			}
			done, heading = done && d.Done(), heading && (m.Underway() || d.Done() || d.Heading == d.To)
		}
		switch {
		case r.unread.Lookup(m.Topic, m.Partition):
			result.Status = itemUnknown
		case done:
			result.Status = arrived
		case heading:
			result.Status = underway
		default:
			result.Status = elsewhere
		}
		r.results[i] = result
	}
}

func (r *reassignment) report(withRollback bool) report {
	out := statusReport(r.results, []string{"TOPIC", "PARTITION", "OLD", "NEW"}, func(m movedPartition) (itemStatus, []cell) {
		return m.Status, []cell{text(m.Topic), number(m.Partition), numbers(m.Old), numbers(m.New)}
	})
	table := out.view
	out.view = func(p *page) {
		table(p)
		p.aside("TOPIC", "PARTITION", "BROKER", "OLD-DIR", "NEW-DIR")
		for _, d := range r.dirs {
			p.row(text(d.Topic), number(d.Partition), number(d.Broker), text(d.From), text(d.To))
		}
		if withRollback {
			p.linef(toneStrong, "The plan that rolls this back:")
			for line := range strings.Lines(string(r.rollback())) {
				p.linef(tonePlain, "%s", strings.TrimSuffix(line, "\n"))
			}
		}
	}
	return out
}

func (r *reassignment) rollback() []byte {
	plan := make([]formats.Reassignment, len(r.results))
	for i, m := range r.results {
		plan[i] = formats.Reassignment{Topic: m.Topic, Partition: m.Partition, Replicas: m.Old}
		if len(m.OldDirs) > 0 {
			for _, broker := range m.Old {
				plan[i].LogDirs = append(plan[i].LogDirs, cmp.Or(m.OldDirs[broker], formats.AnyDir))
			}
		}
	}
	return formats.FormatReassignments(plan)
}

// prepareReassignment saves the way back and sets the throttle.
func (s *session) prepareReassignment(ctx context.Context, r *reassignment) error {
	path, err := saveState("rollback", r.rollback())
	if err != nil {
		return s.nothingChanged(fmt.Errorf("saving the rollback plan: %w", err))
	}
	if err := s.setThrottle(ctx, r); err != nil {
		s.notef("The throttle could not be set, so nothing was moved.")
		return errors.Join(err, s.releaseThrottle(r))
	}
	s.notef("To roll back: %s", s.suggest("reassign-partitions", []string{"--additional"}, path))
	if slices.ContainsFunc(r.moves, admin.Move.Underway) {
		s.notef("These moves had already begun. Only the first run's rollback plan also restores those that have ended, and the order of replicas.")
	}
	return nil
}

func (s *session) startReassignment(ctx context.Context, r *reassignment) error {
	var targets kadm.AlterPartitionAssignmentsReq
	for _, m := range r.moves {
		if !m.Done() {
			targets.Assign(m.Topic, m.Partition, m.To)
		}
	}
	started, err := s.admin.With(admin.AllowFewerReplicas()).AlterPartitionAssignments(ctx, targets)
	dirsErr := s.admin.MoveDirs(ctx, slices.DeleteFunc(slices.Clone(r.dirs), func(d admin.DirMove) bool {
		return d.Done() || started[d.Topic][d.Partition].Err != nil
	}))
	failedDirs := failedItems(dirsErr)
	for i, m := range r.results {
		if m.Status == itemPlanned {
			r.results[i].Status = statusAfter(cmp.Or(started[m.Topic][m.Partition].Err, failedDirs.of(m.Topic, m.Partition)), itemMoving)
		}
	}
	return errors.Join(err, dirsErr)
}
