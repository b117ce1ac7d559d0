package app

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/human"
)

// Each function here binds a flag to a field of an options struct. What the field
// holds beforehand is the default, which help shows unless it is zero or -1. In a
// usage text, the words in backquotes name the flag's value.

// Bool is a flag without a value.
func Bool(to *bool, name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, Destination: to}
}

// String never takes an empty value, so "" means that the flag was not given.
func String(to *string, name, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Usage: usage, Value: *to, Destination: to}
}

// Name is for one name, which can be empty under --allow-empty-name.
func Name(to **string, name, usage string) cli.Flag {
	return Parsed(name, usage, func(value string) error {
		*to = &value
		return nil
	})
}

// Parsed hands the flag's value to parse, if the flag is given.
func Parsed(name, usage string, parse func(value string) error) cli.Flag {
	action := func(_ *cli.Context, value string) error { return parse(value) }
	return &cli.StringFlag{Name: name, Usage: usage, Action: action}
}

// takesNames reports whether a flag's field can tell an empty value from none.
func takesNames(flag cli.Flag) bool {
	single, ok := flag.(*cli.StringFlag)
	return repeatable(flag) || ok && single.Destination == nil
}

// Duration takes a duration that is not negative.
func Duration(to *time.Duration, name, usage string) cli.Flag {
	return &cli.DurationFlag{Name: name, Usage: usage, Value: *to, Destination: to}
}

// Period takes a duration above zero, which may be in days or weeks. Its error shows the examples.
func Period(to *time.Duration, name, usage, examples string) cli.Flag {
	return Parsed(name, usage, func(value string) (err error) {
		*to, err = human.ParseDuration(value)
		if err != nil || *to <= 0 {
			return Usagef("--%s needs a duration above zero, such as %s, not %q", name, examples, value)
		}
		return nil
	})
}

// WaitTimeout belongs to every command that calls [Session.Wait].
func WaitTimeout(to *time.Duration) cli.Flag {
	return Duration(to, "wait-timeout", "give up waiting after this `DURATION`; by default never")
}

// Int takes a whole number from least to most.
func Int[N ~int | ~int16 | ~int32 | ~int64](to *N, name string, least, most N, usage string) cli.Flag {
	return &cli.Int64Flag{Name: name, Usage: usage, Value: int64(*to), Action: func(_ *cli.Context, n int64) error {
		switch {
		case n < int64(least) && int64(most) == math.MaxInt64:
			return Usagef("--%s must be %d or more, not %d", name, least, n)
		case n < int64(least) || n > int64(most):
			return Usagef("--%s must be from %d to %d, not %d", name, least, most, n)
		}
		*to = N(n)
		return nil
	}}
}

// Each may be repeated, and hands each value to parse. Values are not split at commas.
func Each(name, usage string, parse func(value string) error) cli.Flag {
	action := func(_ *cli.Context, values []string) error {
		for _, value := range values {
			if err := parse(value); err != nil {
				return err
			}
		}
		return nil
	}
	return &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true, Action: action}
}

// List may be repeated, and keeps its values as they are.
func List(to *[]string, name, usage string) cli.Flag {
	return Each(name, usage, func(value string) error {
		*to = append(*to, value)
		return nil
	})
}

// IDs takes broker or partition numbers, repeated or with commas, and sorts them.
func IDs(to *[]int32, name, usage string) cli.Flag {
	return Each(name, usage, func(value string) error {
		ids, err := ParseIDs(value, ",")
		if err != nil {
			return Usagef("--%s needs numbers from 0 up, not %q", name, value)
		}
		*to = slices.Compact(slices.Sorted(slices.Values(append(*to, ids...))))
		return nil
	})
}

// ParseIDs reads a list of broker or partition numbers, and keeps their order.
func ParseIDs(list, separator string) ([]int32, error) {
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

// KeyValues takes KEY=VALUE, repeated for each key. Its errors show no value.
func KeyValues(to *map[string]string, name, usage string) cli.Flag {
	*to = map[string]string{}
	return Each(name, usage, func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		if !ok || key == "" {
			return Usagef("--%s needs KEY=VALUE, and is repeated for each key", name)
		}
		if _, twice := (*to)[key]; twice {
			return Usagef("--%s gives %s twice", name, key)
		}
		(*to)[key] = value
		return nil
	})
}

// Choices takes some of allowed, in any letter case, repeated or with commas. A
// mistyped value would silently match nothing, so it is refused.
func Choices(to *[]string, name, usage string, allowed ...string) cli.Flag {
	return Each(name, usage, func(list string) error {
		for value := range strings.SplitSeq(list, ",") {
			typed := strings.TrimSpace(value)
			i := slices.IndexFunc(allowed, func(a string) bool { return strings.EqualFold(a, typed) })
			if i < 0 {
				return Usagef("--%s %q: choose from %s", name, value, strings.Join(allowed, ", "))
			}
			*to = append(*to, allowed[i])
		}
		return nil
	})
}

// Alias gives a flag that takes a value a second name.
func Alias(alias string, flag cli.Flag) cli.Flag {
	switch f := flag.(type) {
	case *cli.StringFlag:
		f.Aliases = append(f.Aliases, alias)
	case *cli.StringSliceFlag:
		f.Aliases = append(f.Aliases, alias)
	case *cli.Int64Flag:
		f.Aliases = append(f.Aliases, alias)
	default:
		panic("--" + flag.Names()[0] + " cannot have an alias")
	}
	return flag
}

// CountTrue counts the conditions that hold, for flags that exclude each other.
func CountTrue(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

// Pattern is the flag --pattern.
func Pattern(to **regexp.Regexp, usage string) cli.Flag { return Regexp(to, "pattern", usage) }

// TopicPattern is --pattern for the topics of a read.
func TopicPattern(to **regexp.Regexp) cli.Flag {
	return Pattern(to, "the topics in whose name this `REGEXP` finds a match")
}

// GroupPattern is --pattern for the groups of a read.
func GroupPattern(to **regexp.Regexp) cli.Flag {
	return Pattern(to, "only groups whose name holds a match of this `REGEXP`")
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
