package app

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// A Session is one run of one command.
type Session struct {
	Streams
	frameFlags
	Operands []string
	Format   render.Format

	// Client is nil for an offline command. Nothing is dialled before the first request.
	Client *admin.Client

	// Interrupt ends only on Ctrl-C. It is for commands that run until stopped.
	Interrupt context.Context

	program   Program
	config    resolver.Config // as the user gave it
	line      commandLine
	remaining time.Duration // of --timeout
	printed   bool          // stdout has had a report
	answered  bool          // something in the last report succeeded
	cleanups  []func()

	stderr  sync.Mutex           // --explain writes from many goroutines
	status  bool                 // stderr ends in an unfinished progress line
	watched []*resolver.Resolver // whose waits that line names
}

// Given reports whether a flag is on the command line, for flags that need or
// exclude each other.
func (s *Session) Given(flag string) bool {
	_, given := s.line.value(flag)
	return given
}

// onClose runs cleanup when the command has ended.
func (s *Session) onClose(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *Session) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// Notef writes one escaped line to stderr.
func (s *Session) Notef(format string, args ...any) {
	line := render.Escape(fmt.Sprintf(format, args...))
	s.stderr.Lock()
	defer s.stderr.Unlock()
	s.clearStatus()
	fmt.Fprintln(s.Err, line)
}

// Progress redraws a progress bar on stderr, if that is a terminal. The next
// output removes it.
func (s *Session) Progress(done, total int64, label string) {
	const barWidth = 24
	share := min(1, float64(done)/float64(max(1, total)))
	s.showStatus(fmt.Sprintf("▕%-*s▏ %3.0f%%  %s", barWidth, render.Bar(share, 1, barWidth), 100*share, label))
}

// statusWidth is 0 where stderr cannot show a line that is redrawn.
func (s *Session) statusWidth() int {
	if s.program.Interactive {
		return 80
	}
	width, _ := render.TerminalSize(s.Err)
	return width
}

func (s *Session) showStatus(text string) {
	width := s.statusWidth()
	if width == 0 {
		return
	}
	line := []rune(render.Escape(text))
	s.stderr.Lock()
	defer s.stderr.Unlock()
	s.status = true
	fmt.Fprint(s.Err, "\r", string(line[:min(len(line), width-1)]), render.EraseLine)
}

func (s *Session) endProgress() {
	s.stderr.Lock()
	defer s.stderr.Unlock()
	s.clearStatus()
}

func (s *Session) clearStatus() {
	if s.status {
		fmt.Fprint(s.Err, "\r", render.EraseLine)
		s.status = false
	}
}
