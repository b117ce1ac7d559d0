package app

import (
	"regexp"

	"github.com/urfave/cli/v2"
)

// Pattern is the flag --pattern.
func Pattern(to **regexp.Regexp, usage string) cli.Flag { return Regexp(to, "pattern", usage) }

// Regexp takes a regular expression.
func Regexp(to **regexp.Regexp, name, usage string) cli.Flag {
	return Parsed(name, usage, func(value string) (err error) {
		if *to, err = regexp.Compile(value); err != nil {
			return Usagef("--%s: %w", name, err)
		}
		return nil
	})
}
