package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/mad"
)

// An ExitStatus is how the process ends.
type ExitStatus int

// The exit statuses.
const (
	ExitOK ExitStatus = iota
	ExitFailed
	ExitUsage
	ExitPartial // a partial result, or findings
)

// ErrClosedPipe ends a command whose reader has seen enough, which is no failure.
var ErrClosedPipe = errors.New("the output's reader has gone")

// A statusError gives an error an exit status other than exitFailed.
type statusError struct {
	error
	status ExitStatus
}

func (e *statusError) Unwrap() error { return e.error }

// WithStatus makes err end the process with status.
func WithStatus(status ExitStatus, err error) error { return &statusError{err, status} }

// Usagef returns an error in the command line.
func Usagef(format string, args ...any) error {
	return WithStatus(ExitUsage, fmt.Errorf(format, args...))
}

// StatusOf returns the exit status of a command's error.
func StatusOf(err error) ExitStatus {
	if _, leaked := errors.AsType[*mad.LeakReport](err); leaked {
		return ExitFailed
	}
	status := ExitOK
	for _, part := range joinedErrors(err) {
		e, hasStatus := errors.AsType[*statusError](part)
		switch {
		case errors.Is(part, ErrClosedPipe):
		case !hasStatus || e.status == ExitFailed:
			return ExitFailed // findings must not hide a failure beside them
		default:
			status = cmp.Or(status, e.status)
		}
	}
	return status
}

// joinedErrors undoes [errors.Join].
func joinedErrors(err error) (parts []error) {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	for _, part := range joined.Unwrap() {
		parts = append(parts, joinedErrors(part)...)
	}
	return parts
}

// isInterruption reports whether err says only that ctx has ended.
func isInterruption(ctx context.Context, err error) bool {
	return ctx.Err() != nil && !slices.ContainsFunc(joinedErrors(err), func(part error) bool {
		return !errors.Is(part, ctx.Err()) && !errors.Is(part, context.Cause(ctx))
	})
}

// A dataWriter is stdout. It remembers its first error, and writes nothing after it.
type dataWriter struct {
	w     io.Writer
	begun *atomic.Bool // set by the first write
	err   error
}

// Err returns the error that ended the output, if any has.
func (d *dataWriter) Err() error { return d.err }

func (d *dataWriter) Write(p []byte) (int, error) {
	if d.err != nil {
		return 0, d.err
	}
	d.begun.Store(true)
	n, err := d.w.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		d.err = ErrClosedPipe
	} else if err != nil {
		d.err = fmt.Errorf("cannot write the output: %w", err)
	}
	return n, d.err
}

// IsBadHostlist reports whether err is about how names were written, which is a usage error.
func IsBadHostlist(err error) bool {
	return errors.Is(err, hosts.ErrMalformed) || errors.Is(err, hosts.ErrTooLarge)
}
