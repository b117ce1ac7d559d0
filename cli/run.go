package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/kroute/kroute/cli/internal/app"
)

// Streams are a command's standard streams. A stream counts as a terminal if
// it is an *os.File that is one.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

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
	return app.Program{Commands: commands}.Run(ctx, args, app.Streams(streams))
}
