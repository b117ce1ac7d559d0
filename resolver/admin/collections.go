package admin

import (
	"cmp"
	"slices"
)

// orZero returns what p points to, or the zero value if p is nil.
func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// nilIfEmpty gives a nullable string, for the protocol or for JSON.
func nilIfEmpty[S ~string](s S) *S {
	if s == "" {
		return nil
	}
	return &s
}

// sortedSet returns the distinct values, sorted, or nil if there is none.
func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// filter returns a new list of the values to keep.
func filter[T any](values []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(values), func(value T) bool { return !keep(value) })
}

// convertEach maps a list. It passes pointers, as kmsg's structs are large.
func convertEach[From, To any](from []From, convert func(*From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i := range from {
		to[i] = convert(&from[i])
	}
	return to
}

// store sets m[topic][partition].
func store[M ~map[string]P, P ~map[int32]V, V any](m M, topic string, partition int32, value V) {
	if m[topic] == nil {
		m[topic] = P{}
	}
	m[topic][partition] = value
}
