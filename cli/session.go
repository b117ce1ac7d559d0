package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// A session is one run of one command.
type session struct {
	Streams
	flags  *cli.Context
	args   []string // the operands
	format format

	// These are unset for an offline command. Nothing is dialled before the
	// first request.
	config   resolver.Config
	resolver *resolver.Resolver
	admin    *admin.Client
	// dial, if set, stands in for the network of a named cluster.
	dial func(ctx context.Context, network, addr string) (net.Conn, error)

	// untimed ends only on Ctrl-C. It is for commands that run until stopped.
	untimed  context.Context
	timeout  time.Duration
	deadline time.Time

	command  *command
	printed  bool // stdout has had its JSON object
	cleanups []func()

	stderr sync.Mutex // --explain writes from many goroutines
	status bool       // stderr ends in an unfinished progress line
}

func newSession(ctx context.Context, streams Streams) *session {
	return &session{Streams: streams, untimed: ctx}
}

func (s *session) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// notef writes one escaped line to stderr.
func (s *session) notef(format string, args ...any) {
	line := escape(fmt.Sprintf(format, args...))
	s.stderr.Lock()
	defer s.stderr.Unlock()
	s.clearStatus()
	fmt.Fprintln(s.Err, line)
}

// progress redraws a progress bar on stderr, if that is a terminal. The next
// output removes it.
func (s *session) progress(done, total int64, label string) {
	width := terminalWidth(s.Err)
	if width == 0 {
		return
	}
	const barWidth = 24
	share := min(1, float64(done)/float64(max(1, total)))
	line := []rune(fmt.Sprintf("▕%-*s▏ %3.0f%%  %s", barWidth, bar(share, 1, barWidth).text, 100*share, escape(label)))
	s.stderr.Lock()
	defer s.stderr.Unlock()
	s.status = true
	fmt.Fprint(s.Err, "\r", string(line[:min(len(line), width-1)]), eraseLine)
}

func (s *session) endProgress() {
	s.stderr.Lock()
	defer s.stderr.Unlock()
	s.clearStatus()
}

func (s *session) clearStatus() {
	if s.status {
		fmt.Fprint(s.Err, "\r", eraseLine)
		s.status = false
	}
}

const (
	cursorHome = "\x1b[H"
	eraseLine  = "\x1b[K"
	eraseBelow = "\x1b[J"
)

// terminal returns stream's file descriptor if it is a terminal.
func terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// terminalSize returns zeros unless w is a terminal that takes control sequences.
func terminalSize(w io.Writer) (width, height int) {
	fd, ok := terminal(w)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, 0
	}
	if width, height, _ = term.GetSize(fd); width == 0 || height == 0 {
		return 80, 24
	}
	return width, height
}

func terminalWidth(w io.Writer) int {
	width, _ := terminalSize(w)
	return width
}
