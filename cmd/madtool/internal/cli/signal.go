package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/madstack/madstack/mad"
)

const (
	// stallLimit is how long a write, or a run with nothing to clean up, may go on after a signal.
	stallLimit = 250 * time.Millisecond
	// cleanUpLimit is how long any run may. It leaves room to repeat one lost request to the SA.
	cleanUpLimit = 2 * time.Second
)

var errStalled = errors.New("interrupted while its reader was not reading")

// runState is what a signal needs to know of a run that may be stuck.
type runState struct {
	// needsCleanUp is set once a port is open or output has begun.
	needsCleanUp atomic.Bool
	// serves is set for a command whose ordinary end is a signal.
	serves atomic.Bool
}

// RunProcess executes a command line. It returns soon after ctx ends, even if
// the command takes no notice, so the process must then exit.
func RunProcess(ctx context.Context, stdout, stderr *os.File, root func(*App) *cobra.Command, args []string) ExitStatus {
	out, diagnostics := newInterruptibleFile(ctx, stdout), newInterruptibleFile(ctx, stderr)
	a := New(out, diagnostics)
	a.ownsProcess = true
	a.Wrappers = append(a.Wrappers, func(port mad.Transport) mad.Transport {
		a.state.needsCleanUp.Store(true)
		return port
	})
	done := make(chan ExitStatus, 1)
	go func() { done <- a.Execute(ctx, root(a), args) }()
	select {
	case status := <-done:
		return status
	case <-ctx.Done():
	}

	stalled, overdue := time.After(stallLimit), time.After(cleanUpLimit)
	for {
		select {
		case status := <-done:
			return status
		case <-overdue:
			fmt.Fprintf(diagnostics, "madtool: %v; gave up cleaning up after %v\n", context.Cause(ctx), cleanUpLimit)
			return ExitFailed
		case <-stalled:
			if a.state.needsCleanUp.Load() {
				continue
			}
			if a.state.serves.Load() {
				return ExitOK
			}
			fmt.Fprintln(diagnostics, "madtool:", context.Cause(ctx))
			return ExitFailed
		}
	}
}

// Await returns the result of a call that nothing can interrupt, or leaves it behind when ctx ends.
func Await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return *new(T), context.Cause(ctx)
	}
}

// An interruptibleFile fails a write that stalls once it has been interrupted,
// so that its caller gets to clean up. A deadline would not do: it needs
// non-blocking mode, which an inherited pipe shares with other processes.
type interruptibleFile struct {
	file        *os.File
	interrupted <-chan struct{}

	mu      sync.Mutex
	buffer  []byte // a write that was left behind must not read its caller's bytes
	stalled bool
}

func newInterruptibleFile(ctx context.Context, file *os.File) io.Writer {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return file // it has no reader to wait for
	}
	return &interruptibleFile{file: file, interrupted: ctx.Done()}
}

// Fd lets a terminal be recognised.
func (f *interruptibleFile) Fd() uintptr { return f.file.Fd() }

func (f *interruptibleFile) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stalled {
		return 0, errStalled
	}
	f.buffer = append(f.buffer[:0], p...)
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = f.file.Write(f.buffer)
		done <- err
	}()
	select {
	case err := <-done:
		return n, err
	case <-f.interrupted:
	}
	select {
	case err := <-done:
		return n, err
	case <-time.After(stallLimit):
		f.stalled = true
		return 0, errStalled
	}
}
