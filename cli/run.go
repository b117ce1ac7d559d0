package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
)

// Streams are a command's standard streams. A stream counts as a terminal if
// it is an *os.File that is one.
type Streams = app.Streams

// Main runs kroute with the process's arguments, streams and signals, and
// returns its exit code. A second signal kills the process.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return Run(ctx, os.Args[1:], Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
}

// Run runs one command line, given without the program's name, and returns its
// exit code. Cancelling ctx interrupts the command as Ctrl-C does.
func Run(ctx context.Context, args []string, streams Streams) int {
	return program(nil).Run(ctx, args, streams)
}

func (s *session) dispatch(args []string) error {
	all := legacyCommands()
	line, err := reorder(all, args)
	s.command, s.format = line.command, line.format()
	switch {
	case err != nil:
		return err
	case line.has("version") && line.command == nil:
		return s.printVersion()
	case line.command == nil && line.has("help"):
		return writeOverview(s.Out, all)
	case line.command == nil:
		return errors.Join(writeOverview(s.Err, all), usageErrorf("no command given"))
	case line.has("help"):
		return writeHelp(s.Out, line.command)
	}

	// Help stays off in urfave/cli because all its apps share one help flag.
	app := &cli.App{
		Name: "kroute", HideHelp: true, HideVersion: true, DisableSliceFlagSeparator: true,
		Reader: s.In, Writer: s.Out, ErrWriter: s.Err,
		ExitErrHandler: func(*cli.Context, error) {},
		Commands: []*cli.Command{{
			Name: line.command.name, Flags: line.command.allFlags(), HideHelp: true, HideHelpCommand: true,
			OnUsageError: func(_ *cli.Context, err error, _ bool) error { return usageErrorf("%w", err) },
			Action:       s.execute,
		}},
	}
	return app.RunContext(s.untimed, append([]string{"kroute"}, line.args()...))
}

func (s *session) execute(parsed *cli.Context) error {
	s.flags, s.args = parsed, parsed.Args().Slice()
	if err := s.command.checkOperands(s.args); err != nil {
		return err
	}
	if s.timeout = parsed.Duration("timeout"); s.timeout <= 0 {
		return usageErrorf("--timeout must be above zero, such as 15s")
	}
	s.config.ReadOnly = parsed.Bool("read-only")
	if !s.command.offline {
		if err := s.configure(); err != nil {
			return err
		}
	}
	if err := s.refuseWrite(); err != nil {
		return err
	}
	return s.command.run(s.startClock(), s)
}
