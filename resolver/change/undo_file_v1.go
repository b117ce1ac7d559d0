package change

import (
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// undoFileV1 is the rest of an undo file of version 1: one group's offsets as
// they were before a reset.
type undoFileV1 struct {
	Group   string          `json:"group"`
	Type    admin.GroupType `json:"type"`
	Offsets []struct {
		Topic     string `json:"topic"`
		Partition *int32 `json:"partition"`
		// Offset is a number, or null where there was no commit. It is raw because
		// a missing one must be told from null, which deletes a commit.
		Offset      json.RawMessage `json:"offset"`
		LeaderEpoch *int32          `json:"leader_epoch"`
		Metadata    string          `json:"metadata"`
	} `json:"offsets"`
}

// parseUndoV1 checks each field, since this version has no checksum.
func parseUndoV1(data []byte) (groupRecords, error) {
	var file undoFileV1
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, resolver.Invalidf("it is damaged: %w", err)
	}
	if file.Group == "" || len(file.Offsets) == 0 {
		return nil, resolver.Invalidf(`it is not an undo file: it lacks "group" or "offsets"`)
	}
	group := groupRecord{Group: file.Group, Type: file.Type, AfterUnknown: true}
	var seen kadm.TopicsSet
	for i, o := range file.Offsets {
		if o.Topic == "" || o.Partition == nil || *o.Partition < 0 {
			return nil, resolver.Invalidf(`entry %d of "offsets" needs a "topic" and a "partition"`, i+1)
		}
		record := offsetRecord{Topic: o.Topic, Partition: *o.Partition}
		item := resolver.PartitionItem(record.Topic, record.Partition)
		if seen.Lookup(record.Topic, record.Partition) {
			return nil, resolver.Invalidf("%s is listed twice", item)
		}
		seen.Add(record.Topic, record.Partition)

		if string(o.Offset) != "null" {
			at, err := strconv.ParseInt(string(o.Offset), 10, 64)
			if err != nil || at < 0 {
				return nil, resolver.Invalidf(`%s needs an "offset": a whole number from 0, or null for no commit`,
					item)
			}
			epoch := *cmp.Or(o.LeaderEpoch, new(int32(-1)))
			record.Before = &commitRecord{Offset: at, LeaderEpoch: epoch, Metadata: o.Metadata}
		}
		group.Offsets = append(group.Offsets, record)
	}
	return groupRecords{group}, nil
}
