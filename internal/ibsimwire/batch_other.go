//go:build !linux

package ibsimwire

import (
	"errors"
	"net"
)

// A Writer sends frames, on Linux only.
type Writer struct{ frames [BatchSize]Frame }

// NewWriter returns a writer that always fails.
func NewWriter(*net.UnixConn) *Writer { return new(Writer) }

// Frame returns one of the writer's [BatchSize] frames.
func (w *Writer) Frame(i int) *Frame { return &w.frames[i] }

// Write fails.
func (*Writer) Write(from, _ int, _ bool) (int, error) { return from, errors.ErrUnsupported }

// ReadFrames fails.
func ReadFrames(*net.UnixConn, func([]*Frame)) error { return errors.ErrUnsupported }

// Answer fails.
func Answer(*net.UnixConn, string, Control) error { return errors.ErrUnsupported }
