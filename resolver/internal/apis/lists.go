package apis

// Pick gives the elements of all at some ascending indexes.
func Pick[E any](all []E, picked []int) []E {
	if len(picked) == len(all) {
		return all
	}
	some := make([]E, len(picked))
	for i, at := range picked {
		some[i] = all[at]
	}
	return some
}

// Indexes gives the numbers from 0 to n-1.
func Indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// each maps a list. It keeps nil apart from empty, as on the wire nil means "all".
func each[A, B any](from []A, fn func(*A) B) []B {
	if from == nil {
		return nil
	}
	to := make([]B, len(from))
	for i := range from {
		to[i] = fn(&from[i])
	}
	return to
}

// retain filters a list in place.
func retain[E any](list *[]E, keep func(*E) bool) {
	kept := (*list)[:0]
	for i := range *list {
		if keep(&(*list)[i]) {
			kept = append(kept, (*list)[i])
		}
	}
	*list = kept
}
