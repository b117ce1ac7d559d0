package render

// Known returns nil, which JSON shows as null, for the negative numbers with
// which Kafka says "none" or "not known".
func Known[N integer](n N) *N {
	if n < 0 {
		return nil
	}
	return &n
}

// NonEmpty returns nil, which JSON shows as null, for the empty string.
func NonEmpty[S ~string](s S) *S {
	if s == "" {
		return nil
	}
	return &s
}

// OrEmpty keeps a list from becoming JSON's null, which means "not known".
func OrEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// MapEach never returns nil, so that JSON shows an empty list.
func MapEach[From, To any](from []From, convert func(*From) To) []To {
	to := make([]To, len(from))
	for i := range from {
		to[i] = convert(&from[i])
	}
	return to
}
