package apis

import (
	"fmt"
	"math"
)

// Range is the versions from Min to Max.
type Range struct{ Min, Max int16 }

// AnyVersion is the range with no bounds.
func AnyVersion() Range { return Range{Min: 0, Max: math.MaxInt16} }

// Within gives the versions that are in both ranges.
func (r Range) Within(other Range) Range {
	return Range{Min: max(r.Min, other.Min), Max: min(r.Max, other.Max)}
}

// Empty reports whether the range holds no version.
func (r Range) Empty() bool { return r.Min > r.Max }

func (r Range) String() string {
	switch {
	case r.Empty():
		return "no version"
	case r.Min == r.Max:
		return fmt.Sprintf("v%d", r.Min)
	case r.Max == math.MaxInt16:
		return fmt.Sprintf("v%d or later", r.Min)
	default:
		return fmt.Sprintf("v%d to v%d", r.Min, r.Max)
	}
}

// Possible gives the versions that can carry what the request means.
func (s *Spec) Possible() Range { return s.possible }

// Versions gives those to send the request at, within the caller's limits. It is
// empty if there is none.
func (s *Spec) Versions(limits Range) Range {
	possible := s.possible.Within(limits)
	if usual := possible.Within(s.usual); !usual.Empty() {
		return usual
	}
	return possible
}

// need rules out the versions before v if a field that came with v is used.
// kmsg silently drops a field that a version lacks, which would make a write
// of a dry run.
func (s *Spec) need(used bool, v int16) *Spec {
	if used {
		s.possible.Min = max(s.possible.Min, v)
	}
	return s
}

// usuallyFrom leaves the versions before v to a caller who pins them.
func (s *Spec) usuallyFrom(v int16) *Spec {
	s.usual.Min = v
	return s
}

// switchAt is for an API whose new form replaces the old one at version v.
func (s *Spec) switchAt(v int16, newForm bool) *Spec {
	if !newForm {
		s.possible.Max = min(s.possible.Max, v-1)
	}
	return s.need(newForm, v)
}

// topicIDsFrom is for an API that has topic ids in place of names from version
// v on. A name would leave as a zero id there.
func (s *Spec) topicIDsFrom(v int16, byID bool) *Spec {
	if !byID {
		s.usual.Max = v - 1
		s.TopicIDsFrom = v
	}
	return s.need(byID, v)
}

func onlyID(name string, id [16]byte) bool { return name == "" && id != [16]byte{} }
