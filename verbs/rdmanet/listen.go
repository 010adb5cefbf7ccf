package rdmanet

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/madstack/madstack/internal/framing"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

const (
	// backlog bounds the connections that are being made or wait for Accept, as each locks memory.
	backlog = 16
	// handshakeTimeout frees the place of a peer that asks to connect and then falls silent.
	handshakeTimeout = 10 * time.Second
)

// Listen takes connections at "host:port". No host means every adapter, and
// port 0 a free one. RDMA has its own ports, apart from TCP's.
//
// Up to 16 connections are made before Accept asks for them, and further peers
// wait. If one cannot be made for lack of locked memory or the like, its peer is
// refused and Accept returns a temporary error, which net/http logs and outlives.
func Listen(address string) (net.Listener, error) {
	return listen(anycm.Kernel(), address)
}

type listener struct {
	network  anycm.Network
	requests anycm.Listener
	arrivals chan arrival
	stop     context.CancelCauseFunc
	life     context.Context // its cause is what Accept returns from then on
	workers  sync.WaitGroup
	closed   atomic.Bool
}

// An arrival is a result for Accept.
type arrival struct {
	conn net.Conn
	err  error
}

// A shortage is a failure on our side to make one connection.
type shortage struct{ error }

func (s shortage) Unwrap() error { return s.error }
func (shortage) Temporary() bool { return true }

func listen(network anycm.Network, address string) (net.Listener, error) {
	addrs, err := lookup(context.Background(), address)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: networkName, Err: err}
	}
	requests, err := network.Listen(addrs[0])
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: networkName, Addr: newAddr(addrs[0]), Err: err}
	}
	l := &listener{network: network, requests: requests, arrivals: make(chan arrival)}
	l.life, l.stop = context.WithCancelCause(context.Background())
	l.workers.Go(l.serve)
	return l, nil
}

func (l *listener) serve() {
	places := make(chan struct{}, backlog)
	for {
		places <- struct{}{} // every worker ends with the listener, so this cannot outlast it
		request, err := l.requests.Next(l.life)
		if err != nil {
			l.stop(err)
			return
		}
		l.workers.Go(func() {
			l.answer(request)
			<-places
		})
	}
}

// answer makes a connection and waits for Accept to take it. A handshake that
// fails is the peer's affair, as it is with TCP.
func (l *listener) answer(request anycm.Request) {
	if framing.CheckHello(request.PrivateData()) != nil {
		_ = request.Reject(framing.Hello())
		return
	}
	place := request.Place()
	q, err := openQueue(l.network, place)
	if err != nil {
		_ = request.Reject(framing.Hello())
		l.offer(arrival{err: shortage{err}})
		return
	}
	ctx, cancel := context.WithTimeout(l.life, handshakeTimeout)
	defer cancel()
	link, err := request.Accept(ctx, q.params())
	if err != nil {
		_ = q.close()
		return
	}
	if c := newConn(link, place, q); !l.offer(arrival{conn: c}) {
		c.reset()
	}
}

func (l *listener) offer(a arrival) (taken bool) {
	select {
	case l.arrivals <- a:
		return true
	case <-l.life.Done():
		return false
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case a := <-l.arrivals:
		return a.conn, l.opError("accept", a.err)
	case <-l.life.Done():
		return nil, l.opError("accept", context.Cause(l.life))
	}
}

// Close resets the connections that Accept has not returned, and leaves the others alone.
func (l *listener) Close() error {
	if l.closed.Swap(true) {
		return l.opError("close", net.ErrClosed)
	}
	l.stop(net.ErrClosed)
	l.workers.Wait()
	return l.opError("close", l.requests.Close())
}

func (l *listener) Addr() net.Addr { return newAddr(l.requests.Addr()) }

func (l *listener) opError(op string, err error) error {
	if err == nil {
		return nil
	}
	return &net.OpError{Op: op, Net: networkName, Addr: l.Addr(), Err: err}
}
