package app

import (
	"context"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/inspect"
)

// A Selection names partitions as Apache's tools do, with --topic and
// --partition. Operands such as orders:0,1 do the same. A command embeds it in
// its options, and so has its Parse.
type Selection struct {
	// Set is filled in by Parse, or by Match. A topic with no partitions stands for all of its own.
	Set kadm.TopicsSet
	// Pattern is for a command to bind to [TopicPattern] or [WholeTopicPattern]. It must then call Match.
	Pattern *regexp.Regexp

	partitions []int32
}

// Flags returns the selection's flags, followed by more.
func (s *Selection) Flags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		IDs(&s.partitions, "partition", "only partition `N` of the topics; TOPIC:0,1 does the same"),
	}, more...)
}

// Parse reads the flags and the operands.
func (s *Selection) Parse(in Input) (err error) {
	if len(in.Operands) == 0 && len(s.partitions) > 0 {
		return Usagef("--partition needs a topic")
	}
	s.Set, err = ParseTopics(in.Operands, s.partitions...)
	return err
}

// Match fills Set with the topics of Pattern, if there is one. No match is an error,
// because an empty Set stands for all topics.
func (s *Selection) Match(ctx context.Context, session *Session) error {
	if s.Pattern == nil {
		return nil
	}
	if session.line.command.Writes() {
		names, err := change.MatchTopics(ctx, session.Client, s.Pattern)
		for _, name := range names {
			s.Set.Add(name)
		}
		return err
	}
	topics, err := inspect.Topics(ctx, session.Client, inspect.TopicSelection{Pattern: s.Pattern})
	if err == nil && len(topics) == 0 {
		return resolver.Refusef(kerr.UnknownTopicOrPartition, "no topic's name holds a match of %s", s.Pattern)
	}
	for _, topic := range topics {
		s.Set.Add(topic.Topic)
	}
	return err
}

// ParseTopics reads words such as orders and orders:0,1. A bare topic gets the
// partitions in common, and with none of those it stands for all of its own.
func ParseTopics(words []string, common ...int32) (kadm.TopicsSet, error) {
	var set kadm.TopicsSet
	for _, word := range words {
		topic, list, hasList := strings.Cut(word, ":")
		partitions := common
		var err error
		if hasList {
			partitions, err = ParseIDs(list, ",")
		}
		earlier, again := set[topic]
		switch {
		case topic == "" || err != nil:
			return nil, Usagef("%q is not TOPIC or TOPIC:0,1", word)
		case strings.Contains(topic, "/"):
			// Output names a partition so, and no topic's name holds a slash.
			return nil, Usagef("%q is no topic; name a partition as TOPIC:0", word)
		case hasList && len(common) > 0:
			return nil, Usagef("%q lists partitions, so leave out --partition", word)
		case again && (len(earlier) == 0) != (len(partitions) == 0):
			return nil, Usagef("%s is named both whole and by partition; name it in one way", topic)
		}
		set.Add(topic, partitions...)
	}
	return set, nil
}
