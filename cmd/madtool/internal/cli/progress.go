package cli

import (
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	progressDelay    = 500 * time.Millisecond // quicker jobs show no bar
	progressInterval = 100 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// A Progress is a bar on the last line of a terminal. A nil one shows nothing.
type Progress struct {
	done, total atomic.Int64
	restore     func() // gives the app its own writers back

	mu      sync.Mutex // guards the rest, and the terminal
	screen  io.Writer
	width   int
	bar     *progressbar.ProgressBar
	timer   *time.Timer // nil once stopped
	visible bool
	midLine bool // other output has left its line unfinished
}

// StartProgress shows a bar, if stderr is a terminal, until stop. Meanwhile the
// app's output makes way for it. Neither call may overlap a write of the app's.
func (a *App) StartProgress(label string) *Progress {
	width, ok := terminalWidth(a.Stderr)
	if !ok || os.Getenv("TERM") == "dumb" {
		return nil
	}
	p := newProgress(a.Stderr, width, label)
	stdout, stderr := a.Stdout.w, a.Stderr
	p.restore = func() { a.Stdout.w, a.Stderr = stdout, stderr }
	a.Stderr = besideProgress{p, stderr}
	if _, shared := terminalWidth(stdout); shared {
		a.Stdout.w = besideProgress{p, stdout}
	}
	return p
}

func terminalWidth(w io.Writer) (width int, isTerminal bool) {
	file, ok := w.(interface{ Fd() uintptr })
	if !ok {
		return 0, false
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if width == 0 {
		width = 80 // a serial line does not know
	}
	return width, err == nil
}

func newProgress(screen io.Writer, width int, label string) *Progress {
	// The library only composes the line, so that all drawing happens under our lock.
	p := &Progress{screen: screen, width: width, restore: func() {}, bar: progressbar.NewOptions(-1,
		progressbar.OptionSetWriter(io.Discard), progressbar.OptionSetDescription(label), progressbar.OptionSetWidth(24),
		progressbar.OptionShowCount(), progressbar.OptionSetSpinnerChangeInterval(0))}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(progressDelay, p.draw)
	return p
}

// Set is cheap enough for every item. The total may change, and is 0 while unknown.
func (p *Progress) Set(done, total int) {
	if p != nil {
		p.done.Store(int64(done))
		p.total.Store(int64(total))
	}
}

// Stop erases the bar. It may be called again.
func (p *Progress) Stop() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
		p.erase()
		p.restore()
	}
}

func (p *Progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	p.timer.Reset(progressInterval)
	if p.midLine {
		return
	}
	done, total := p.done.Load(), p.total.Load()
	if total > 0 {
		done = min(done, total-1) // a full bar never moves again, though the total may grow
		if total != p.bar.GetMax64() {
			p.bar.ChangeMax64(total)
		}
	}
	_ = p.bar.Set64(done) // fails only past the total
	// A line that wraps could not be erased.
	line := runewidth.Truncate(strings.TrimSpace(p.bar.String()), p.width-1, "")
	_, _ = io.WriteString(p.screen, eraseLine+line)
	p.visible = true
}

func (p *Progress) erase() {
	if p.visible {
		_, _ = io.WriteString(p.screen, eraseLine)
		p.visible = false
	}
}

// besideProgress writes to the terminal that shows a bar.
type besideProgress struct {
	progress *Progress
	w        io.Writer
}

func (b besideProgress) Write(text []byte) (int, error) {
	p := b.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(text) > 0 {
		p.erase()
		p.midLine = text[len(text)-1] != '\n'
	}
	return b.w.Write(text)
}
