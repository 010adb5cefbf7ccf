package memcm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

const (
	maxRetries = 7
	// ackTimeout is about 2 s, so that a dead path is not found sooner than on a real one.
	ackTimeout wire.TimeCode = 19
)

var errUsed = errors.New("the route or request has been used")

type route struct {
	network *Network
	place   anycm.Place
	release func()
	used    atomic.Bool
}

// A request carries a handshake. Each of its channels takes one value.
type request struct {
	network  *Network
	place    anycm.Place
	dialer   cm.Params
	release  func()
	answered atomic.Bool
	reply    chan reply
	ready    chan *conn // the accepting side's, or nil if the dialer gave up
}

type reply struct {
	params cm.Params
	err    error
}

func padded(data []byte, size int) []byte {
	b := make([]byte, size)
	copy(b, data)
	return b
}

func checkSize(data []byte, limit int) error {
	if len(data) > limit {
		return fmt.Errorf("%d bytes of private data are over the limit of %d", len(data), limit)
	}
	return nil
}

func (n *Network) prepare(place anycm.Place, own, peer cm.Params, retries uint8) error {
	if own.Prepare == nil {
		return nil
	}
	return own.Prepare(cm.QPAttrs{
		Init: cm.InitAttrs{Port: place.Port},
		RTR: cm.RTRAttrs{
			Peer: mad.Addr{LID: n.port(place.Remote.Addr().String()).lid, QP: peer.QP}, MTU: wire.MTU1024,
			ResponderResources: min(own.ResponderResources, peer.InitiatorDepth),
		},
		RTS: cm.RTSAttrs{
			AckTimeout: ackTimeout, RetryCount: cmp.Or(retries, maxRetries), RNRRetryCount: cmp.Or(peer.RNRRetryCount, maxRetries),
			InitiatorDepth: min(own.InitiatorDepth, peer.ResponderResources),
		},
	})
}

func (r *route) Place() anycm.Place { return r.place }

func (r *route) Close() error {
	r.used.Store(true)
	r.release()
	return nil
}

func (r *route) Connect(ctx context.Context, params cm.Params) (anycm.Conn, error) {
	if r.used.Swap(true) {
		return nil, errUsed
	}
	defer r.release()
	if err := checkSize(params.PrivateData, anycm.MaxRequestData); err != nil {
		return nil, err
	}
	n := r.network
	if !n.reaches(r.place) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	far := anycm.Place{Device: r.place.Remote.Addr().String(), Port: 1, Local: r.place.Remote, Remote: r.place.Local}
	req := &request{network: n, place: far, dialer: params, reply: make(chan reply, 1), ready: make(chan *conn, 1)}
	defer close(req.ready)
	if err := n.deliver(ctx, req); err != nil {
		return nil, err
	}
	var rep reply
	select {
	case rep = <-req.reply:
	case <-ctx.Done():
		rep.err = ctx.Err()
	}
	if rep.err != nil {
		return nil, rep.err
	}
	if err := n.prepare(r.place, params, rep.params, params.RetryCount); err != nil {
		return nil, err
	}
	own, peer := n.newConn(r.place, padded(rep.params.PrivateData, anycm.MaxReplyData)), n.newConn(far, nil)
	own.peer, peer.peer, own.release = peer, own, n.hold()
	req.ready <- peer
	return own, nil
}

func (r *request) Place() anycm.Place { return r.place }

func (r *request) PrivateData() []byte { return padded(r.dialer.PrivateData, anycm.MaxRequestData) }

func (r *request) Reject(privateData []byte) error {
	if err := checkSize(privateData, anycm.MaxRejectData); err != nil {
		return err
	}
	if r.answered.Swap(true) {
		return errUsed
	}
	r.reject(privateData)
	return nil
}

func (r *request) reject(privateData []byte) {
	r.release()
	r.reply <- reply{err: &cm.RejectError{Reason: wire.RejectConsumer, PrivateData: padded(privateData, anycm.MaxRejectData)}}
}

func (r *request) Accept(ctx context.Context, params cm.Params) (anycm.Conn, error) {
	if err := checkSize(params.PrivateData, anycm.MaxReplyData); err != nil {
		return nil, err
	}
	if r.answered.Swap(true) {
		return nil, errUsed
	}
	if err := cmp.Or(ctx.Err(), r.network.prepare(r.place, params, r.dialer, r.dialer.RetryCount)); err != nil {
		r.reject(nil)
		return nil, err
	}
	r.reply <- reply{params: params}
	c := <-r.ready // which the dialer fills or closes at once
	if c == nil {
		r.release()
		return nil, &cm.RejectError{Reason: wire.RejectTimeout}
	}
	c.release = r.release
	return c, nil
}

type conn struct {
	network *Network
	place   anycm.Place
	data    []byte
	peer    *conn
	release func()
	ended   atomic.Bool
	done    chan struct{}
}

func (n *Network) newConn(place anycm.Place, data []byte) *conn {
	return &conn{network: n, place: place, data: data, done: make(chan struct{})}
}

func (c *conn) PrivateData() []byte   { return c.data }
func (c *conn) Done() <-chan struct{} { return c.done }

func (c *conn) Err() error {
	if c.ended.Load() {
		return cm.ErrDisconnected
	}
	return nil
}

func (c *conn) end() (first bool) {
	first = !c.ended.Swap(true)
	if first {
		close(c.done)
	}
	return first
}

func (c *conn) hangUp() error {
	if !c.end() {
		return nil
	}
	if !c.network.reaches(c.place) {
		return mad.ErrTimeout
	}
	c.peer.end()
	return nil
}

func (c *conn) Disconnect(context.Context) error { return c.hangUp() }

func (c *conn) Close() error {
	_ = c.hangUp() // which can only say that the peer did not hear
	c.release()
	return nil
}
