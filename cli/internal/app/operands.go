package app

import (
	"strings"

	"github.com/urfave/cli/v2"
)

// operandFlag is --topic for a command whose operands are topics, and --group where they are groups, since
// Apache's scripts name them so. It is nil for any other command.
func (c *Command) operandFlag() cli.Flag {
	for _, kind := range []string{"TOPIC", "GROUP"} {
		if strings.HasPrefix(strings.TrimPrefix(c.Operands, "["), kind) {
			return List(new([]string), strings.ToLower(kind), "a `"+kind+"`; the same as an operand")
		}
	}
	return nil
}

// takeOperandFlags puts the values of the command's operand flag after its operands.
func (l *commandLine) takeOperandFlags() {
	flag := l.command.operandFlag()
	for _, o := range l.options {
		if flag != nil && o.name == flag.Names()[0] {
			l.operands = append(l.operands, o.value)
		}
	}
}
