package render

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Control sequences for a terminal.
const (
	// EraseLine clears from the cursor to the end of the line.
	EraseLine  = "\x1b[K"
	cursorHome = "\x1b[H"
	eraseBelow = "\x1b[J"
	wrapOff    = "\x1b[?7l"
	wrapOn     = "\x1b[?7h"
)

// Terminal returns the file descriptor of a reader or a writer, if it is a terminal.
func Terminal[Stream any](stream Stream) (fd int, ok bool) {
	file, ok := any(stream).(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// TerminalSize returns zeros unless w is a terminal that takes control sequences.
func TerminalSize(w io.Writer) (width, height int) {
	fd, ok := Terminal(w)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, 0
	}
	width, height, _ = term.GetSize(fd)
	if width == 0 || height == 0 {
		return 80, 24
	}
	return width, height
}

// PageFor returns a page with the width and the colours that w can show.
func PageFor(w io.Writer) Page {
	width, _ := TerminalSize(w)
	return Page{Width: width, colour: width > 0 && os.Getenv("NO_COLOR") == ""}
}
