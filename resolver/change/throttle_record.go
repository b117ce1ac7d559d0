package change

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

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/kroute/kroute/resolver/admin"
)

// Version 1 also listed the partitions and the brokers that had to come to rest.
// The cluster says that, so they are no longer read.
const throttleRecordVersion = 2

// A throttleRecord is what the users of a Store have throttled on one cluster. There
// is one for all of a cluster's reassignments, because they share the brokers' rates.
type throttleRecord struct {
	Version int `json:"version"`
	admin.Throttle

	store  Store
	path   string
	unlock func()
}

func isEmptyThrottle(t admin.Throttle) bool { return len(t.Rates)+len(t.Replicas) == 0 }

// file returns the record's path, or "" if it is empty and so has no file.
func (r *throttleRecord) file() string {
	if isEmptyThrottle(r.Throttle) {
		return ""
	}
	return r.path
}

// listsAnEndedMove reports whether the record has entries for one of the partitions that are at rest.
func (r *throttleRecord) listsAnEndedMove(changes []*MoveChange) bool {
	listed := r.Partitions()
	return slices.ContainsFunc(changes, func(c *MoveChange) bool {
		return c.found.Heading == nil && listed.Lookup(c.Topic, c.Partition)
	})
}

func (s Store) throttlePath(ctx context.Context, client *admin.Client) (string, error) {
	cluster, err := clusterID(ctx, client)
	if err != nil {
		return "", err
	}
	dir, err := s.dir()
	return filepath.Join(dir, "throttle-"+url.QueryEscape(cluster)+".json"), err
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// openThrottleRecord is lockThrottleRecord for a caller that adds nothing. If there
// is no record it takes no lock, and so needs no directory that can be written.
func (s Store) openThrottleRecord(ctx context.Context, client *admin.Client) (*throttleRecord, error) {
	path, err := s.throttlePath(ctx, client)
	if err != nil {
		return nil, err
	}
	if isMissing(path) {
		return &throttleRecord{unlock: func() {}}, nil
	}
	return s.lockThrottleRecord(ctx, client)
}

// lockThrottleRecord returns the cluster's record, which may be empty. The caller calls its unlock.
func (s Store) lockThrottleRecord(ctx context.Context, client *admin.Client) (*throttleRecord, error) {
	path, err := s.throttlePath(ctx, client)
	if err != nil {
		return nil, err
	}
	// The lock has a file of its own, because the record is replaced and removed.
	unlock, err := lockFile(ctx, path+".lock")
	if err != nil {
		return nil, fmt.Errorf("locking the record of throttles, %s: %w", path, err)
	}
	record := &throttleRecord{store: s, path: path, unlock: unlock}
	if err := record.load(); err != nil {
		unlock()
		return nil, fmt.Errorf("reading the record of throttles, %s: %w", path, err)
	}
	return record, nil
}

// lockFile waits for the lock until ctx ends.
func lockFile(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	type result struct {
		file *lockedfile.File
		err  error
	}
	locked := make(chan result)
	go func() {
		file, err := lockedfile.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		select {
		case locked <- result{file, err}:
		case <-ctx.Done():
			if err == nil {
				file.Close()
			}
		}
	}()
	select {
	case r := <-locked:
		return func() { r.file.Close() }, r.err
	case <-ctx.Done():
		return nil, fmt.Errorf("another process may hold it: %w", ctx.Err())
	}
}

func (r *throttleRecord) load() error {
	data, err := os.ReadFile(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, r); err != nil {
		return err
	}
	if r.Version < 1 || r.Version > throttleRecordVersion {
		return fmt.Errorf("it has version %d, and this kroute reads versions 1 to %d", r.Version, throttleRecordVersion)
	}
	return nil
}

// save replaces the record's content, and removes its file if that is empty.
func (r *throttleRecord) save(throttle admin.Throttle) error {
	if r.path == "" {
		return nil // It was opened with no file, so there was nothing to take back.
	}
	r.Version, r.Throttle = throttleRecordVersion, throttle
	if isEmptyThrottle(throttle) {
		if err := os.Remove(r.path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	data, err := json.MarshalIndent(r, "", "  ")
	if err == nil {
		err = r.store.replace(r.path, data)
	}
	if err != nil {
		return fmt.Errorf("recording the throttle: %w", err)
	}
	return nil
}
