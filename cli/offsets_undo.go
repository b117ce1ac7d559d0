package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/admin"
)

const undoFileVersion = 1

// An undoFile holds a group's offsets as they were before a change.
type undoFile struct {
	Version   int             `json:"version"`
	SavedAt   string          `json:"saved_at"`
	ClusterID string          `json:"cluster_id"`
	Group     string          `json:"group"`
	Type      admin.GroupType `json:"type"`
	Offsets   []undoOffset    `json:"offsets"`
}

// fits refuses a file from another cluster, and a mix of a share group's start
// offsets with another group's commits.
func (f *undoFile) fits(plan *admin.ResetPlan) error {
	if f.ClusterID != "" && f.ClusterID != plan.ClusterID {
		return fmt.Errorf("it is from the cluster %s, and this is %s", f.ClusterID, plan.ClusterID)
	}
	if (f.Type == admin.ShareGroup) != (plan.Type == admin.ShareGroup) {
		return fmt.Errorf("it is from a %s group, and this would be a %s group", f.Type, plan.Type)
	}
	return nil
}

type undoOffset struct {
	Topic     string `json:"topic"`
	Partition *int32 `json:"partition"`
	// Offset is a number, or null where there was no commit. It is raw because
	// a missing one must be told from null, which deletes a commit.
	Offset      json.RawMessage `json:"offset"`
	LeaderEpoch *int32          `json:"leader_epoch"`
	Metadata    string          `json:"metadata"`
}

func formatUndoFile(plan *admin.ResetPlan, now time.Time) ([]byte, error) {
	offsets := mapEach(plan.Changes, func(c *admin.OffsetChange) undoOffset {
		o := undoOffset{Topic: c.Old.Topic, Partition: &c.Old.Partition, LeaderEpoch: known(c.Old.LeaderEpoch), Metadata: c.Old.Metadata}
		if c.Old.At >= 0 {
			o.Offset = strconv.AppendInt(nil, c.Old.At, 10)
		}
		return o
	})
	data, err := json.MarshalIndent(undoFile{undoFileVersion, now.Format(time.RFC3339), plan.ClusterID, plan.Group, plan.Type, offsets}, "", "  ")
	return append(data, '\n'), err
}

func saveUndoFile(plan *admin.ResetPlan) (path string, err error) {
	data, err := formatUndoFile(plan, time.Now().UTC())
	if err != nil {
		return "", err
	}
	return saveState("undo", data)
}

func (s *session) readUndoFile(path, group string) (offsets kadm.Offsets, file *undoFile, err error) {
	data, err := s.readInput(path)
	if err != nil {
		return nil, nil, err
	}
	return parseUndoFile(path, data, group)
}

func parseUndoFile(path string, data []byte, group string) (offsets kadm.Offsets, file *undoFile, err error) {
	file = new(undoFile)
	err = json.Unmarshal(data, file)
	switch {
	case file.Version > undoFileVersion:
		return nil, nil, usageErrorf("%s is an undo file of version %d, and this kroute reads version %d", path, file.Version, undoFileVersion)
	case err != nil:
		return nil, nil, jsonInputError(path, data, err)
	case file.Version != undoFileVersion || len(file.Offsets) == 0:
		return nil, nil, usageErrorf(`%s is not an undo file: it lacks "version" or "offsets"`, path)
	case file.Group != group:
		return nil, nil, usageErrorf("%s is for the group %q, not %q", path, file.Group, group)
	}
	for i, o := range file.Offsets {
		if o.Topic == "" || o.Partition == nil || *o.Partition < 0 {
			return nil, nil, usageErrorf(`%s: entry %d of "offsets" needs a "topic" and a "partition"`, path, i+1)
		}
		at, err := strconv.ParseInt(string(o.Offset), 10, 64)
		if string(o.Offset) == "null" {
			at = -1
		} else if err != nil || at < 0 {
			return nil, nil, usageErrorf(`%s: %s/%d needs an "offset": a whole number from 0, or null for no commit`, path, o.Topic, *o.Partition)
		}
		if _, again := offsets.Lookup(o.Topic, *o.Partition); again {
			return nil, nil, usageErrorf("%s: %s/%d is listed twice", path, o.Topic, *o.Partition)
		}
		offsets.Add(kadm.Offset{Topic: o.Topic, Partition: *o.Partition, At: at, LeaderEpoch: *cmp.Or(o.LeaderEpoch, new(int32(-1))), Metadata: o.Metadata})
	}
	return offsets, file, nil
}
