// Package anycm is what verbs/endpoint and verbs/rdmanet need of a connection
// manager: dial or listen, and get a connected queue pair and word of its end.
//
// The caller makes the queue pair (QP) on the device that a [Route] or a
// [Request] names, and connects it in [cm.Params.Prepare]. No manager touches it.
// Errors are those of package cm, whichever manager is below.
package anycm

import (
	"context"
	"errors"
	"net/netip"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs"
)

// The private data that every manager carries. It arrives padded with zeros.
const (
	MaxRequestData = 56
	MaxReplyData   = 196
	MaxRejectData  = 148
)

// MaxRetries is the highest retry count with which a send to a dead peer fails
// everywhere. Soft-RoCE takes 7 to mean for ever.
const MaxRetries = 6

// Refused reports whether a connected QP turned a receive away because it has failed.
// That is no cause to report: the QP's CQ gives the true one.
func Refused(err error) bool {
	_, refused := errors.AsType[*verbs.WrongStateError](err)
	return refused
}

// A Network is a connection manager that names peers by IP address.
type Network interface {
	// Resolve finds the way to a peer. If from is the zero Addr, the routing table chooses it.
	Resolve(ctx context.Context, from netip.Addr, to netip.AddrPort) (Route, error)
	// Listen takes requests. An unspecified address means all, and port 0 a free one.
	Listen(addr netip.AddrPort) (Listener, error)
	// Open opens the device that a [Place] names. The caller closes it.
	Open(device string) (*verbs.Context, error)
}

// A Place is where a connection runs. The addresses are zero with package cm's manager.
type Place struct {
	Device        string
	Port          uint8
	Local, Remote netip.AddrPort
}

// A Route is a resolved way to a listener, good for one Connect.
type Route interface {
	Place() Place
	// Connect uses the route up, whether or not it succeeds. A refusal wraps a [*cm.RejectError].
	Connect(ctx context.Context, params cm.Params) (Conn, error)
	// Close frees a route that was not used. After Connect it does nothing.
	Close() error
}

// A Listener takes requests.
type Listener interface {
	Addr() netip.AddrPort
	// Next waits for a request. Any error but the context's is the last,
	// and after Close it wraps [cm.ErrClosed].
	Next(ctx context.Context) (Request, error)
	// Close refuses the requests that Next has not returned, and leaves connections alone.
	Close() error
}

// A Request is a peer's wish to connect. Answer it with Accept or Reject.
type Request interface {
	Place() Place
	PrivateData() []byte
	// Accept waits for the peer to confirm.
	Accept(ctx context.Context, params cm.Params) (Conn, error)
	// Reject does nothing but fail once the request has been answered.
	Reject(privateData []byte) error
}

// A Conn is an established connection. Close it even after it has ended.
type Conn interface {
	// PrivateData is the peer's reply, on the side that dialed.
	PrivateData() []byte
	// Done is closed when the connection ends. Move the QP to the error state then.
	// A peer that dies with its host or its link does not end it: only a send shows that.
	Done() <-chan struct{}
	// Err is nil until Done is closed. It wraps [cm.ErrDisconnected] if either side asked for the end.
	Err() error
	// Disconnect ends the connection, and waits for the peer to confirm.
	Disconnect(ctx context.Context) error
	// Close ends the connection without waiting, and frees it.
	Close() error
}
