package cli

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// idList reads the broker or partition numbers in the named flags, each of
// which may be repeated or hold a list.
func (s *session) idList(flags ...string) ([]int32, error) {
	var all []int32
	for _, flag := range flags {
		for _, value := range s.flags.StringSlice(flag) {
			ids, err := parseIDList(value, ",")
			if err != nil {
				return nil, usageErrorf("--%s needs numbers from 0 up, not %q", flag, value)
			}
			all = append(all, ids...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

func parseIDList(list, separator string) ([]int32, error) {
	var ids []int32
	for word := range strings.SplitSeq(list, separator) {
		id, err := strconv.ParseUint(strings.TrimSpace(word), 10, 31)
		if err != nil {
			return nil, err
		}
		ids = append(ids, int32(id))
	}
	return ids, nil
}

// rangedFlag returns a whole-number flag, or -1 if it was not given.
func (s *session) rangedFlag(name string, least, most int64) (int64, error) {
	n := s.flags.Int64(name)
	switch {
	case !s.flags.IsSet(name):
		return -1, nil
	case n < least && most == math.MaxInt64:
		return 0, usageErrorf("--%s must be %d or more, not %d", name, least, n)
	case n < least || n > most:
		return 0, usageErrorf("--%s must be from %d to %d, not %d", name, least, most, n)
	}
	return n, nil
}

// keyValues reads a repeated KEY=VALUE flag. Its errors show no value.
func (s *session) keyValues(flag string) (map[string]string, error) {
	pairs := make(map[string]string)
	for _, pair := range s.flags.StringSlice(flag) {
		key, value, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return nil, usageErrorf("--%s needs KEY=VALUE, and is repeated for each key", flag)
		}
		if _, twice := pairs[key]; twice {
			return nil, usageErrorf("--%s gives %s twice", flag, key)
		}
		pairs[key] = value
	}
	return pairs, nil
}

// choices returns the values of a list flag, which may also be separated by
// commas. A mistyped value would silently match nothing, so it is refused.
func (s *session) choices(flag string, allowed ...string) ([]string, error) {
	var chosen []string
	for _, list := range s.flags.StringSlice(flag) {
		for value := range strings.SplitSeq(list, ",") {
			i := slices.IndexFunc(allowed, func(a string) bool { return strings.EqualFold(a, strings.TrimSpace(value)) })
			if i < 0 {
				return nil, usageErrorf("--%s %q: choose from %s", flag, value, strings.Join(allowed, ", "))
			}
			chosen = append(chosen, allowed[i])
		}
	}
	return chosen, nil
}

// durationOrCount reads a duration, or a bare number in the unit that Apache's
// flag of the same name has.
func (s *session) durationOrCount(flag, unit string) (time.Duration, error) {
	value := cmp.Or(s.flags.String(flag), "0")
	d, err := time.ParseDuration(value)
	if _, notCount := strconv.ParseUint(value, 10, 64); notCount == nil {
		d, err = time.ParseDuration(value + unit)
	}
	if err != nil || d < 0 {
		return 0, usageErrorf("--%s needs a duration such as 15m, not %q", flag, value)
	}
	return d, nil
}

// parseBrokerList reads broker ids, each alone or separated by commas.
func parseBrokerList(words []string) ([]int32, error) {
	var all []int32
	for _, word := range words {
		ids, err := parseIDList(word, ",")
		if err != nil {
			return nil, usageErrorf("%q is not a broker id; describe-cluster lists them", word)
		}
		all = append(all, ids...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}
