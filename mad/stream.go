package mad

import (
	"cmp"
	"context"
	"errors"
	"io"
)

var errStreamClosed = errors.New("read from a closed MAD stream")

// A Stream reads one response while its segments arrive: the headers of its
// first MAD, then its data. It is for one goroutine.
//
// The service receives at full speed however slowly the stream is read, up to
// [Limits].ResponseBytes. A transfer that breaks is asked for again only while
// nothing has been read, so the bytes never mix two answers.
type Stream struct {
	service   *Service
	ctx       context.Context
	call      *call // nil once closed
	stopWatch func() bool
	size      int64
}

// Stream sends a request as [Service.Do] does, and returns at once. The
// context governs the whole response. The caller must close the stream.
func (s *Service) Stream(ctx context.Context, to Addr, request []byte, policy *Policy) *Stream {
	c := s.begin(ctx, to, request, policy, awaitStream)
	st := &Stream{service: s, ctx: ctx, call: c}
	// The transfer ends on cancellation even while nobody reads.
	st.stopWatch = context.AfterFunc(ctx, func() {
		err := cancellation(ctx)
		e := s.lock()
		defer e.unlock()
		if st.call != nil {
			e.finish(c, err)
		}
	})
	return st
}

// Read returns the bytes that have arrived, and waits if there are none. Only
// a whole response ends in io.EOF; the other errors are those of [Service.Do].
func (st *Stream) Read(p []byte) (int, error) {
	s, c := st.service, st.call
	if c == nil {
		return 0, errStreamClosed
	}
	if err := cancellation(st.ctx); err != nil {
		_ = st.Close()
		return 0, err
	}
	for len(p) > 0 {
		e := s.lockUntimed()
		n, err := e.readStream(st, p)
		e.unlock()
		if n > 0 || err != nil {
			return n, err
		}
		<-c.wake
	}
	return 0, nil
}

// readStream returns neither bytes nor an error if the reader must wait.
func (e *lockedEngine) readStream(st *Stream, p []byte) (int, error) {
	switch c := st.call; {
	case c.body.chunks.Len() > 0 && c.body.header.Outcome() == 0:
		c.read, st.size = true, int64(c.body.size)
		if c.transfer != nil {
			st.size = c.transfer.in.Announced()
		}
		return c.body.read(p), nil
	case c.state == callFinished:
		return 0, cmp.Or(c.err, io.EOF)
	}
	return 0, nil
}

// Size returns the response's length as the peer announced it, or 0 if it did
// not or nothing has been read yet. It suits a progress bar, not an allocation.
func (st *Stream) Size() int64 { return st.size }

// Close frees what was not read, and aborts the transfer if it is still running. It never fails.
func (st *Stream) Close() error {
	s, c := st.service, st.call
	if c == nil {
		return nil
	}
	st.stopWatch()
	e := s.lock()
	defer e.unlock()
	e.finish(c, errStreamClosed)
	c.body.release()
	e.collect(c)
	e.recycle(c)
	st.call = nil
	return nil
}
