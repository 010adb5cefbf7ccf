package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

const (
	enterScreen = "\x1b[?1049h\x1b[?25l" // the alternate screen, with no cursor
	leaveScreen = "\x1b[?25h\x1b[?1049l"
	quitKeys    = "qQ\x03\x04\x1c" // a raw terminal sends Ctrl-C, Ctrl-D and Ctrl-\ as keys
)

// A Screen is the whole of the terminal on stdout.
type Screen struct {
	// Resized is ready when the screen should be drawn again.
	Resized <-chan os.Signal
	out     io.Writer
	fd      int
}

// HasScreen reports whether stdout is a terminal that can be drawn on.
func (a *App) HasScreen() bool {
	_, isTerminal := terminalWidth(a.Stdout.w)
	return isTerminal && os.Getenv("TERM") != "dumb"
}

// WithScreen takes over the terminal for show, and then restores it. It needs [App.HasScreen].
// The key q and a signal end show's context, and are no failure.
func (a *App) WithScreen(ctx context.Context, show func(context.Context, *Screen) error) error {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		before, err := term.MakeRaw(stdin)
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(stdin, before) }() // a failure has no remedy
		go awaitQuitKey(quit)                              // nothing can interrupt its read, so it ends with the process
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	// Stdout keeps its first error, which fails the run.
	_, _ = io.WriteString(a.Stdout, enterScreen)
	defer func() { _, _ = io.WriteString(a.Stdout, leaveScreen) }()
	screen := &Screen{Resized: resized, out: a.Stdout, fd: int(a.Stdout.w.(interface{ Fd() uintptr }).Fd())}
	if err := show(ctx, screen); !isInterruption(ctx, err) {
		return err
	}
	return nil
}

func awaitQuitKey(quit func()) {
	defer quit()
	for keys := bufio.NewReader(os.Stdin); ; {
		if key, err := keys.ReadByte(); err != nil || strings.IndexByte(quitKeys, key) >= 0 {
			return
		}
	}
}

// Size returns the screen's columns and lines.
func (s *Screen) Size() (width, height int) {
	width, height, err := term.GetSize(s.fd)
	if err != nil || width == 0 || height == 0 {
		return 80, 24 // a serial line does not know
	}
	return width, height
}

// Draw replaces what is shown with as much of text as fits, and marks the lines that it cuts. The text must be escaped already.
func (s *Screen) Draw(text string) error {
	width, height := s.Size()
	lines := strings.Split(text, "\n")
	lines = lines[:min(len(lines), height)]
	for i, line := range lines {
		// Erasing from the last column would take its character too.
		lines[i] = runewidth.Truncate(line, width-1, ">")
	}
	_, err := io.WriteString(s.out, "\x1b[H"+strings.Join(lines, "\x1b[K\r\n")+"\x1b[J")
	return err
}
