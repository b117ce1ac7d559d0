package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/admin"
)

const throttleRecordVersion = 1

// A throttleRecord is what kroute has throttled on one cluster. There is one
// for all of a cluster's reassignments, because they share the brokers' rates.
type throttleRecord struct {
	Version int `json:"version"`
	// Partitions must all have come to rest before the throttle is removed, as
	// must their copies between the directories of LogDirBrokers.
	Partitions    map[string][]int32 `json:"partitions"`
	LogDirBrokers []int32            `json:"log_dir_brokers,omitempty"`
	admin.Throttle

	path string
}

// loadThrottle returns the cluster's record, with no partitions if there is none.
func (s *session) loadThrottle() (*throttleRecord, error) {
	dir, err := stateDir()
	if err != nil {
		return nil, err
	}
	name := "throttle-" + url.QueryEscape(s.resolver.Snapshot().ClusterID()) + ".json"
	record := &throttleRecord{Version: throttleRecordVersion, Partitions: map[string][]int32{}, path: filepath.Join(dir, name)}
	data, err := os.ReadFile(record.path)
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	}
	if err == nil {
		err = json.Unmarshal(data, record)
	}
	if err == nil && (record.Version != throttleRecordVersion || len(record.Partitions) == 0) {
		err = fmt.Errorf("it is not a record of version %d", throttleRecordVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the record of throttles, %s: %w", record.path, err)
	}
	return record, nil
}

func (t *throttleRecord) save() error {
	data, err := json.MarshalIndent(t, "", "  ")
	if err != nil {
		return err
	}
	temporary, err := saveState(".throttle", data)
	if err != nil {
		return err
	}
	return os.Rename(temporary, t.path)
}

// setThrottle records the throttle before it sets it, so that a crash between
// the two leaves nothing that cannot be taken back.
func (s *session) setThrottle(ctx context.Context, r *reassignment) error {
	if r.limits.Replication <= 0 && r.limits.LogDirs <= 0 {
		return nil
	}
	record, err := s.loadThrottle()
	if err != nil {
		return err
	}
	if record.Throttle, err = s.admin.PlanThrottle(ctx, r.moves, r.limits, record.Throttle); err != nil {
		return err
	}
	if len(record.Rates) == 0 {
		s.notef("No throttle is needed: the plan copies no data that it would limit.")
		return nil
	}
	for _, m := range r.moves {
		record.Partitions[m.Topic] = append(record.Partitions[m.Topic], m.Partition)
	}
	for topic, partitions := range record.Partitions {
		record.Partitions[topic] = slices.Compact(slices.Sorted(slices.Values(partitions)))
	}
	record.LogDirBrokers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(record.LogDirBrokers, r.limits.LogDirBrokers))))
	if err := record.save(); err != nil {
		return fmt.Errorf("recording the throttle: %w", err)
	}
	return s.admin.SetThrottle(ctx, record.Throttle)
}

// releaseThrottle takes back the recorded throttle if nothing under it is
// moving, and otherwise says how to do that later. A move whose outcome is
// unknown may yet start. It has a deadline of its own, as it follows a wait or a
// step that may have run out of time.
func (s *session) releaseThrottle(r *reassignment) error {
	record, err := s.loadThrottle()
	if err != nil || len(record.Partitions) == 0 || s.flags.Bool("preserve-throttles") {
		return err
	}
	ctx, cancel := context.WithTimeout(s.untimed, s.timeout)
	defer cancel()
	busy, err := s.throttleInUse(ctx, record)
	if err == nil && !busy && r.count(itemUnknown) == 0 {
		if err = s.admin.RemoveThrottle(ctx, record.Throttle); err == nil {
			s.notef("The throttle was removed.")
			return os.Remove(record.path)
		}
		s.notef("Part of the throttle could not be removed. If its broker is gone for good, delete %s", record.path)
	}
	s.notef("The throttle stays until the moves have ended and you run: %s", s.suggest("reassign-partitions", []string{"--verify"}, r.path))
	return err
}

func (s *session) throttleInUse(ctx context.Context, record *throttleRecord) (busy bool, err error) {
	var set kadm.TopicsSet
	for topic, partitions := range record.Partitions {
		set.Add(topic, partitions...)
	}
	moving, err := s.admin.ListPartitionReassignments(ctx, set)
	if err != nil || len(moving) > 0 || len(record.LogDirBrokers) == 0 {
		return len(moving) > 0, err
	}
	dirs, err := s.admin.DescribeLogDirs(ctx, set, record.LogDirBrokers...)
	dirs.Each(func(d kadm.DescribedLogDir) {
		d.Topics.Each(func(p kadm.DescribedLogDirPartition) { busy = busy || p.IsFuture })
	})
	return busy, err
}
