package cli

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/planfile"
	"github.com/kroute/kroute/resolver"
)

// selectionFlags name partitions as Apache's tools do. Operands such as
// orders:0,1 do the same.
func selectionFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		listFlag("topic", "a `TOPIC`, or TOPIC:0,1 for some of its partitions; the same as an operand"),
		listFlag("partition", "only partition `N` of the topics"),
	}, more...)
}

// selection returns the partitions that operands and selectionFlags name. A
// topic with no partitions stands for all of its own.
func (s *session) selection() (kadm.TopicsSet, error) {
	common, err := s.idList("partition")
	if err != nil {
		return nil, err
	}
	var set kadm.TopicsSet
	var whole []string
	for _, word := range slices.Concat(s.args, s.flags.StringSlice("topic")) {
		topic, list, hasList := strings.Cut(word, ":")
		partitions := common
		if hasList {
			if partitions, err = parseIDList(list, ","); err != nil || topic == "" || len(common) > 0 {
				return nil, usageErrorf("%q is not TOPIC or TOPIC:0,1, or is given together with --partition", word)
			}
		}
		if set.Add(topic, partitions...); len(partitions) == 0 {
			whole = append(whole, topic)
		}
	}
	for _, topic := range whole {
		clear(set[topic])
	}
	if len(set) == 0 && len(common) > 0 {
		return nil, usageErrorf("--partition needs a topic")
	}
	return set, nil
}

// selectedPartitions looks up the partitions of set, or all if it is empty.
// They are sorted. Those that do not exist are failures.
func (s *session) selectedPartitions(ctx context.Context, set kadm.TopicsSet) ([]kadm.PartitionDetail, error) {
	topics, err := s.admin.ListTopicsWithInternal(ctx, set.Topics()...)
	errs := []error{err}
	var found []kadm.PartitionDetail
	for _, name := range topics.Names() {
		if topics[name].IsInternal && s.flags.Bool("exclude-internal-topics") {
			continue
		}
		for _, p := range topics[name].Partitions.Sorted() {
			if len(set[name]) == 0 || set.Lookup(name, p.Partition) {
				found = append(found, p)
			}
		}
		for p := range set[name] {
			if _, ok := topics[name].Partitions[p]; !ok && topics[name].Err == nil {
				errs = append(errs, partitionError(name, p, kerr.UnknownTopicOrPartition))
			}
		}
	}
	return found, errors.Join(errs...)
}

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

// readPlanFile reads one of Apache's JSON files. The caller needs a new context
// from s.work afterwards.
func readPlanFile[T any](s *session, path string, parse func([]byte) ([]T, error)) ([]T, error) {
	data, err := s.readInput(path)
	if err != nil {
		return nil, err
	}
	entries, err := parse(data)
	if fault, ok := errors.AsType[*planfile.Error](err); ok {
		return nil, inputErrorf(path, fault.Line, "%s", fault.Cause)
	}
	return entries, err
}

func partitionError(topic string, partition int32, err error) error {
	return &resolver.ItemError{Item: resolver.Item{Name: topic, Partition: partition}, Broker: resolver.NoBroker, Err: err}
}
