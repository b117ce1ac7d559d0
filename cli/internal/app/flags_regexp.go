package app

import (
	"regexp"

	"github.com/urfave/cli/v2"
)

// Pattern is the flag --pattern.
func Pattern(to **regexp.Regexp, usage string) cli.Flag { return Regexp(to, "pattern", usage) }

// TopicPattern is --pattern for the topics of a read.
func TopicPattern(to **regexp.Regexp) cli.Flag {
	return Pattern(to, "the topics in whose name this `REGEXP` finds a match")
}

// WholeTopicPattern is --pattern for the topics of a write.
func WholeTopicPattern(to **regexp.Regexp) cli.Flag {
	return Pattern(to, "the topics whose whole name this `REGEXP` matches, but for Kafka's own; it asks first")
}

// Regexp takes a regular expression.
func Regexp(to **regexp.Regexp, name, usage string) cli.Flag {
	return Parsed(name, usage, func(value string) (err error) {
		if *to, err = regexp.Compile(value); err != nil {
			return Usagef("--%s: %w", name, err)
		}
		return nil
	})
}
