package app

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/human"
)

// A commandLine is the arguments, sorted into their kinds. urfave/cli stops
// reading flags at the first operand, so without this step "delete-topics t
// --dry-run" would delete.
type commandLine struct {
	command  *Command // nil if none was named
	options  []option
	operands []string
	// emptyNames is set if the user has said that an empty word is meant.
	emptyNames bool
}

// An option is one use of a flag, under the flag's long name.
type option struct{ name, value string }

// reorder sorts args. On an error it still returns all that it understood, so
// that the error can be printed in the format asked for.
func reorder(all []*Command, args []string) (commandLine, error) {
	if len(args) > 0 && args[0] == "help" {
		args = append([]string{"--help"}, args[1:]...)
	}
	// The command is the first word that has only its own flags before it.
	for i, arg := range args {
		if c := findCommand(all, arg); c != nil {
			if before, err := scan(c, args[:i]); err == nil && len(before.operands) == 0 {
				line, err := scan(c, slices.Concat(args[:i], args[i+1:]))
				line.takeOperandFlags()
				return line, err
			}
		}
	}
	line, err := scan(nil, args)
	if len(line.operands) == 0 {
		return line, err
	}
	// A bad flag before the command, or a mistyped command?
	if i := slices.IndexFunc(args, func(arg string) bool { return findCommand(all, arg) != nil }); i >= 0 {
		if _, err := scan(findCommand(all, args[i]), args[:i]); err != nil {
			return line, err
		}
	}
	var names []string
	for _, c := range all {
		if !c.Hidden {
			names = append(names, c.Name)
		}
	}
	typed := line.operands[0]
	return line, Usagef("unknown command %q%s", typed, cmp.Or(adviseHabit(typed, nil), human.DidYouMean(typed, names)))
}

func findCommand(all []*Command, name string) *Command {
	if i := slices.IndexFunc(all, func(c *Command) bool { return c.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func findFlag(flags []cli.Flag, name string) cli.Flag {
	if i := slices.IndexFunc(flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) }); i >= 0 {
		return flags[i]
	}
	return nil
}

func takesValue(f cli.Flag) bool {
	documented, ok := f.(cli.DocGenerationFlag)
	return ok && documented.TakesValue()
}

func repeatable(f cli.Flag) bool {
	slice, ok := f.(cli.DocGenerationSliceFlag)
	return ok && slice.IsSliceFlag()
}

// scan reads the args of a command, which is nil if none is named, to their end. It returns the first error.
func scan(command *Command, args []string) (line commandLine, first error) {
	line.command = command
	flags := append(GlobalFlags(), Bool(new(bool), "version", ""))
	if command != nil {
		flags = command.AllFlags()
	}
	line.emptyNames = slices.Contains(args, "--"+allowEmptyFlag)
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		var err error
		switch lead, _ := utf8.DecodeRuneInString(arg); {
		case arg == "--":
			line.operands = append(line.operands, args...)
			return line, first
		case lead == '-' && arg != "-":
			args, err = line.scanFlag(flags, arg, args)
		case lead != '-' && unicode.Is(unicode.Dash, lead):
			// A word processor turns --dry-run into something that looks the same.
			const advice = "type a flag with two hyphens, or put a name after --"
			err = Usagef("%q begins with a typographic dash; %s", arg, advice)
		default:
			line.operands = append(line.operands, arg)
		}
		first = cmp.Or(first, err)
	}
	return line, first
}

// scanFlag adds the flag in arg, and returns the arguments left after its value.
func (l *commandLine) scanFlag(flags []cli.Flag, arg string, rest []string) ([]string, error) {
	written, value, inline := strings.Cut(arg, "=")
	flag := findFlag(flags, strings.TrimPrefix(written[1:], "-"))
	if flag == nil {
		var names []string
		for _, f := range flags {
			names = append(names, "--"+f.Names()[0])
		}
		advice := cmp.Or(adviseHabit(written, l.command), human.DidYouMean(written, names))
		return rest, Usagef("unknown flag %s%s", written, advice)
	}
	switch {
	case inline:
	case !takesValue(flag) && len(rest) > 0 && strings.EqualFold(rest[0], "false"):
		// Or "--yes false" would be consent, with one more operand.
		return rest, Usagef("%[1]s takes no separate value; write %[1]s=false, or put a name after --", written)
	case !takesValue(flag):
		value = "true"
	case len(rest) == 0:
		return rest, Usagef("%s needs a value", written)
	case looksLikeFlag(rest[0]):
		return rest, Usagef("%[1]s needs a value; one that begins with a dash is written %[1]s=VALUE", written)
	default:
		value, rest = rest[0], rest[1:]
	}
	name := flag.Names()[0]
	if value == "" && l.emptyNames && takesNames(flag) {
		l.options = append(l.options, option{name, value})
		return rest, nil
	}
	value, err := checkValue(flag, value)
	if err != nil {
		return rest, err
	}
	overridable := name == "output" || name == "timeout" // so that a shell alias may set them
	if old, ok := l.value(name); ok && old != value && !repeatable(flag) && !overridable {
		return rest, Usagef("--%s is given twice, with different values", name)
	}
	l.options = append(l.options, option{name, value})
	return rest, nil
}

// looksLikeFlag is false for "-", which means stdin, and for negative numbers.
func looksLikeFlag(arg string) bool {
	lead, size := utf8.DecodeRuneInString(arg)
	return unicode.Is(unicode.Dash, lead) && len(arg) > size && (arg[size] < '0' || arg[size] > '9')
}

// checkValue returns value in the form that the flag package reads as it was
// meant: left alone, it would take 010 for eight.
func checkValue(flag cli.Flag, value string) (string, error) {
	name := flag.Names()[0]
	if value == "" {
		return "", Usagef("--%s has an empty value; is a shell variable unset?", name)
	}
	switch flag.(type) {
	case *cli.BoolFlag:
		on, err := strconv.ParseBool(value)
		if err != nil {
			return "", Usagef("--%s takes no value", name)
		}
		return strconv.FormatBool(on), nil
	case *cli.IntFlag, *cli.Int64Flag:
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return "", Usagef("--%s needs a whole number, not %q", name, value)
		}
		return strconv.FormatInt(n, 10), nil
	case *cli.DurationFlag:
		if d, err := time.ParseDuration(value); err != nil || d < 0 {
			const advice = "a duration with a unit and no sign, such as 500ms, 15s or 2h"
			return "", Usagef("--%s needs %s, not %q", name, advice, value)
		}
	}
	if name == "output" && !slices.Contains(render.Formats(), value) {
		return "", Usagef("--output is table, json or tsv, not %q", value)
	}
	return value, nil
}

// value returns the last value given for a flag.
func (l commandLine) value(name string) (string, bool) {
	for _, o := range slices.Backward(l.options) {
		if o.name == name {
			return o.value, true
		}
	}
	return "", false
}

func (l commandLine) has(name string) bool {
	value, _ := l.value(name)
	return value == "true"
}

func (l commandLine) format() render.Format {
	value, _ := l.value("output")
	return cmp.Or(render.Format(value), render.Table)
}

// args spells the line as urfave/cli needs it: command, flags, "--", operands.
func (l commandLine) args() []string {
	args := []string{l.command.Name}
	for _, o := range l.options {
		args = append(args, "--"+o.name+"="+o.value)
	}
	return slices.Concat(args, []string{"--"}, l.operands)
}
