package cli

import "fmt"

// known returns nil, which JSON shows as null, for the negative numbers with
// which Kafka says "none" or "not known".
func known[N integer](n N) *N {
	if n < 0 {
		return nil
	}
	return &n
}

// nonEmpty returns nil, which JSON shows as null, for the empty string.
func nonEmpty[S ~string](s S) *S {
	if s == "" {
		return nil
	}
	return &s
}

// orEmpty keeps a list from becoming JSON's null, which means "not known".
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// mapEach never returns nil, so that JSON shows an empty list.
func mapEach[From, To any](from []From, convert func(*From) To) []To {
	to := make([]To, len(from))
	for i := range from {
		to[i] = convert(&from[i])
	}
	return to
}

func countTrue(conditions ...bool) (n int) {
	for _, c := range conditions {
		if c {
			n++
		}
	}
	return n
}

// counted gives "1 group" or "2 groups".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
