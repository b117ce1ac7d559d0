package app

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/admin"
)

// Streams are a command's standard streams. A stream counts as a terminal if
// it is an *os.File that is one. A nil In is empty.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// A Program is a set of commands.
type Program struct {
	// Commands makes the commands anew for each run, since they hold their options.
	Commands func() []*Command
	// Dial, if set, stands in for the network of a named cluster.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
	// Interactive has stdin and stderr taken for a terminal.
	Interactive bool
}

// Run runs one command line, given without the program's name, and returns its
// exit code. Cancelling ctx interrupts the command as Ctrl-C does.
func (p Program) Run(ctx context.Context, args []string, streams Streams) int {
	if streams.In == nil {
		streams.In = strings.NewReader("")
	}
	s := &Session{Streams: streams, frameFlags: *defaultFrameFlags(), Interrupt: ctx, program: p}
	defer s.close()
	return s.finish(s.dispatch(args))
}

// Check reports whether a line, as typed in a shell, names a command with flags
// and operands that it takes. It runs nothing.
func (p Program) Check(typed string) error {
	words := splitWords(typed)
	line, err := reorder(p.Commands(), words[1:])
	switch {
	case err != nil:
		return err
	case words[0] != "kroute" || line.command == nil:
		return Usagef("no command given")
	}
	return line.command.checkOperands(line)
}

func (s *Session) dispatch(args []string) error {
	all := s.program.Commands()
	line, err := reorder(all, args)
	s.line = line
	s.Format = line.format()
	switch {
	case err != nil:
		return err
	case line.has("version") && line.command == nil:
		return s.printVersion()
	case line.command == nil && line.has("help"):
		return writeOverview(s.Out, all)
	case line.command == nil:
		return errors.Join(writeOverview(s.Err, all), Usagef("no command given"))
	case line.has("help"):
		return writeHelp(s.Out, line.command)
	}
	if err := s.bind(); err != nil {
		return err
	}
	return s.execute(line.command)
}

// bind stores each flag's value in its options struct.
func (s *Session) bind() error {
	command := s.line.command
	// Help stays off in urfave/cli because all its apps share one help flag.
	parser := &cli.App{
		Name: "kroute", HideHelp: true, HideVersion: true, DisableSliceFlagSeparator: true,
		Reader: s.In, Writer: s.Out, ErrWriter: s.Err,
		ExitErrHandler: func(*cli.Context, error) {},
		Commands: []*cli.Command{{
			Name: command.Name, Flags: command.bindFlags(&s.frameFlags), HideHelp: true, HideHelpCommand: true,
			OnUsageError: func(_ *cli.Context, err error, _ bool) error { return Usagef("%w", err) },
			Action:       func(*cli.Context) error { return nil },
		}},
	}
	s.Operands = s.line.operands
	if err := parser.Run(append([]string{"kroute"}, s.line.args()...)); err != nil {
		return err
	}
	if s.Timeout <= 0 {
		return Usagef("--timeout must be above zero, such as 15s")
	}
	return command.checkOperands(s.line)
}

func (s *Session) execute(command *Command) error {
	s.config.ReadOnly = s.readOnly
	if !command.Offline {
		if err := s.connect(); err != nil {
			return err
		}
	}
	if err := s.refuseWrite(); err != nil {
		return err
	}
	if command.Parse != nil {
		if err := command.Parse(Input{s}); err != nil {
			return err
		}
	}
	s.remaining = s.Timeout
	if command.Writes() {
		return s.write(command)
	}
	err := s.timed(func(ctx context.Context) error { return command.Run(ctx, s) })
	s.noteDoubts(err)
	return err
}

// noteDoubts tells of a listing that nothing could prove whole, unless the command's error has.
func (s *Session) noteDoubts(err error) {
	if s.Client == nil || errors.Is(err, admin.ErrUnproven) {
		return
	}
	for _, doubt := range []error{s.Client.GroupListingDoubt(), s.Client.TransactionListingDoubt()} {
		if doubt != nil {
			s.Notef("Note: %s.", doubt)
		}
	}
}
