package main

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/madstack/madstack/mad"
)

type exitStatus int

const (
	exitOK exitStatus = iota
	exitFailed
	exitUsage
	exitPartial // a partial result, or findings
)

// errClosedPipe ends a command whose reader has seen enough, which is no failure.
var errClosedPipe = errors.New("the output's reader has gone")

// A statusError gives an error an exit status other than exitFailed.
type statusError struct {
	error
	status exitStatus
}

func (e *statusError) Unwrap() error { return e.error }

func withStatus(status exitStatus, err error) error { return &statusError{err, status} }

func usagef(format string, args ...any) error {
	return withStatus(exitUsage, fmt.Errorf(format, args...))
}

func statusOf(err error) exitStatus {
	if _, leaked := errors.AsType[*mad.LeakReport](err); leaked {
		return exitFailed
	}
	if err == nil || errors.Is(err, errClosedPipe) {
		return exitOK
	}
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	return exitFailed
}

// A dataWriter is stdout. It remembers its first error, and writes nothing after it.
type dataWriter struct {
	w   io.Writer
	err error
}

func (d *dataWriter) Write(p []byte) (int, error) {
	if d.err != nil {
		return 0, d.err
	}
	n, err := d.w.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		d.err = errClosedPipe
	} else if err != nil {
		d.err = fmt.Errorf("cannot write the output: %w", err)
	}
	return n, d.err
}
