package formats

import (
	"bytes"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
)

// AnyDir in Reassignment.LogDirs leaves the choice of directory to the broker.
const AnyDir = "any"

// Reassignment is one entry of kafka-reassign-partitions' plan.
type Reassignment struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Replicas  []int32 `json:"replicas"`
	// LogDirs is empty, or holds AnyDir or an absolute path for each replica.
	LogDirs []string `json:"log_dirs,omitempty"`
}

// Deletion is one entry of kafka-delete-records' file.
type Deletion struct {
	Partition
	// Offset is the first offset to keep. -1 stands for the high watermark.
	Offset int64
}

// ParseElections reads kafka-leader-election's file.
func ParseElections(text []byte) ([]Partition, error) {
	return scan(text, func(e entry) (Partition, error) { return e.Partition, nil })
}

// ParseDeletions reads kafka-delete-records' file.
func ParseDeletions(text []byte) ([]Deletion, error) {
	return scan(text, func(e entry) (Deletion, error) {
		offset, err := e.integer("offset", -1, 64)
		return Deletion{Partition: e.Partition, Offset: offset}, err
	})
}

// ParseReassignments reads kafka-reassign-partitions' plan. It can be empty, as
// that of plan-balance is if there is nothing to move.
func ParseReassignments(text []byte) ([]Reassignment, error) {
	plan, err := scan(text, func(e entry) (r Reassignment, err error) {
		r.Topic, r.Partition = e.Topic, e.Partition.Partition
		if r.Replicas, err = e.replicas(); err != nil {
			return r, err
		}
		r.LogDirs, err = e.logDirs(len(r.Replicas))
		return r, err
	})
	if errors.Is(err, errEmptyList) {
		return nil, nil
	}
	return plan, err
}

func (e entry) replicas() ([]int32, error) {
	f, err := e.require("replicas")
	if err != nil {
		return nil, err
	}
	var raws []json.RawMessage
	if json.Unmarshal(f.raw, &raws) != nil || len(raws) == 0 {
		return nil, e.s.errorf(f.at, `"replicas" of %s must list at least one broker id, not %s`, e.Partition,
			excerpt(f.raw))
	}
	replicas := make([]int32, len(raws))
	seen := make(map[int64]bool, len(raws))
	for i, raw := range raws {
		id, err := e.number(field{raw, f.at}, "a broker id", 0, 32)
		if err != nil {
			return nil, err
		}
		if seen[id] {
			return nil, e.s.errorf(f.at, `"replicas" of %s lists broker %d twice`, e.Partition, id)
		}
		seen[id], replicas[i] = true, int32(id)
	}
	return replicas, nil
}

func (e entry) logDirs(replicas int) ([]string, error) {
	f, ok := e.fields["log_dirs"]
	if !ok {
		return nil, nil
	}
	var dirs []string
	if json.Unmarshal(f.raw, &dirs) != nil {
		return nil, e.s.errorf(f.at, `"log_dirs" of %s must be a list of paths, not %s`, e.Partition, excerpt(f.raw))
	}
	if dirs != nil && len(dirs) != replicas {
		return nil, e.s.errorf(f.at, `%s has %d replicas but %d "log_dirs"`, e.Partition, replicas, len(dirs))
	}
	for _, dir := range dirs {
		if dir != AnyDir && !isAbsolute(dir) {
			return nil, e.s.errorf(f.at, `a log dir of %s must be "any" or an absolute path, not %q`, e.Partition, dir)
		}
	}
	if !slices.ContainsFunc(dirs, func(dir string) bool { return dir != AnyDir }) {
		return nil, nil
	}
	return dirs, nil
}

// isAbsolute also takes the paths that a broker on Windows lists, such as D:\kafka.
func isAbsolute(dir string) bool {
	return path.IsAbs(dir) || strings.HasPrefix(dir, `\\`) || strings.Index(dir, `:\`) == 1
}

// FormatReassignments writes a plan that ParseReassignments and Apache's tool
// both read, a partition on each line.
func FormatReassignments(plan []Reassignment) []byte {
	var b bytes.Buffer
	b.WriteString(`{"version":1,"partitions":[`)
	for i, r := range plan {
		if i > 0 {
			b.WriteByte(',')
		}
		line, _ := json.Marshal(r) // Strings and numbers always encode.
		b.WriteString("\n  ")
		b.Write(line)
	}
	b.WriteString("\n]}\n")
	return b.Bytes()
}
