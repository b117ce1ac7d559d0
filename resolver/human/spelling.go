package human

import (
	"cmp"
	"slices"
	"strings"
)

// DidYouMean returns "; did you mean X?" for the names closest to a mistyped
// word, or "" if none is close.
func DidYouMean(word string, names []string) string {
	const most = 4
	word = strings.ToLower(word)
	if len(word) > 64 {
		return ""
	}
	best := max(1, min(3, len(strings.TrimLeft(word, "-"))/3))
	var nearest, containing []string
	for _, name := range names {
		lower := strings.ToLower(name)
		switch d := editDistance(word, lower); {
		case d < best:
			best, nearest = d, []string{name}
		case d == best:
			nearest = append(nearest, name)
		case len(word) >= 4 && strings.Contains(lower, strings.TrimLeft(word, "-")):
			containing = append(containing, name)
		}
	}
	if len(nearest) == 0 {
		slices.SortStableFunc(containing, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
		nearest = containing
	}
	if len(nearest) == 0 {
		return ""
	}
	return "; did you mean " + strings.Join(nearest[:min(most, len(nearest))], " or ") + "?"
}

// editDistance counts the insertions, deletions, changes and swaps of
// neighbours that turn a into b.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
