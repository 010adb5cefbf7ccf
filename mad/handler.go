package mad

import (
	"context"
	"errors"
	"runtime/debug"
	"time"
)

// A Handler serves one incoming request. If its error wraps a [Status], the
// service answers with that status. Any other error, a [*StatusError] from a call
// of its own included, is counted and logged, and the request goes unanswered.
// So does one whose handler panics or calls runtime.Goexit, and the service goes on.
//
// A repeat of a request that is queued or being served is dropped. A peer that
// lost the reply still brings the same request a second time.
type Handler func(w Responder, r Request) error

// A Request is an incoming message, reassembled if it came by RMPP. Its bytes
// are borrowed until the handler returns.
type Request struct {
	From        Addr
	Header      Header
	buf         Buf
	ctx         context.Context
	fingerprint fingerprint
}

// Context ends when the handler's registration or service is closed.
func (r Request) Context() context.Context { return r.ctx }

// Bytes returns the whole message.
func (r Request) Bytes() []byte { return r.buf.Bytes() }

// Data returns the message from where its attribute starts.
func (r Request) Data() []byte { return r.Bytes()[r.Header.Class.DataOffset():] }

// Keep returns a copy of the message that outlives the handler. The caller owns it.
func (r Request) Keep() (Buf, error) {
	message := r.Bytes()
	kept, err := r.buf.slot.pool.copyOf(message, &r.Header, time.Now())
	if err != nil {
		return Buf{}, err
	}
	return kept.handOver(), nil
}

// work serves requests until the registration stops.
func (r *Registration) work() {
	var (
		request Request
		lane    *lane
	)
	defer func() {
		if lane == nil {
			return
		}
		// Only a panic or runtime.Goexit leaves a request in hand. Another worker takes over.
		r.service.config.Logger.Error("MAD handler panicked", request.logged("panic", recover(), "stack", string(debug.Stack()))...)
		e := r.service.lockUntimed()
		defer e.unlock()
		e.drop(DropHandlerError)
		e.served(r, lane, &request)
		r.workers.Go(r.work)
	}()
	e := r.service.lockUntimed()
	for {
		lane = r.backlog.await(&request)
		e.unlock()
		if lane == nil {
			return
		}
		stopping, failed := r.ctx.Err() != nil, false
		if !stopping {
			failed = r.serve(&request)
		}
		e = r.service.lockUntimed()
		if stopping {
			e.drop(DropUnhandled)
		} else if failed {
			e.drop(DropHandlerError)
		}
		e.served(r, lane, &request)
	}
}

// serve runs the handler, and reports whether it failed.
func (r *Registration) serve(request *Request) (failed bool) {
	w := Responder{registration: r, to: request.From, header: request.Header, fingerprint: request.fingerprint}
	copy(w.first[:], request.Bytes())
	err := r.handler(w, *request)
	if err == nil {
		return false
	}
	_, fromOwnCall := errors.AsType[*StatusError](err)
	if status, ok := errors.AsType[Status](err); ok && !fromOwnCall {
		err = w.Fail(status)
	}
	if err != nil && r.ctx.Err() == nil {
		r.service.config.Logger.Warn("MAD handler failed", request.logged("error", err)...)
	}
	return err != nil
}

// logged returns slog's arguments for the request, followed by more.
func (r *Request) logged(more ...any) []any {
	return append([]any{"class", r.Header.Class, "method", r.Header.Method, "attribute", r.Header.Attr, "from", r.From}, more...)
}
