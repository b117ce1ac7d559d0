package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"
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

func topicScopeFlag() cli.Flag {
	return listFlag("topic", "a topic, or some of its partitions, as `TOPIC[:0,1,2]`")
}

// topicScope reads topicScopeFlag. A topic with no partitions stands for all of them.
func (s *session) topicScope() (kadm.TopicsSet, error) {
	scope := kadm.TopicsSet{}
	for _, value := range s.flags.StringSlice("topic") {
		topic, list, some := strings.Cut(value, ":")
		partitions, err := parseIDList(list, ",")
		if earlier, again := scope[topic]; topic == "" || some && err != nil || again && (!some || len(earlier) == 0) {
			return nil, usageErrorf("--topic %q: name each topic once, as TOPIC or TOPIC:0,1,2", value)
		}
		scope.Add(topic, partitions...)
	}
	return scope, nil
}
