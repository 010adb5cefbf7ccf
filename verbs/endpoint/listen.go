package endpoint

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/madstack/madstack/qp1/cm"
	"github.com/madstack/madstack/verbs/internal/anycm"
)

const (
	backlog      = 1024
	offerBacklog = 8
)

// A Listener takes the requests for one service on several ports. It gives new
// ones to [Endpoint.Accept], and one that replaces a connection to the endpoint
// that had it. It is safe for concurrent use.
type Listener struct {
	listeners []anycm.Listener
	fresh     chan request
	done      chan struct{} // closed when no port listens any more

	mu       sync.Mutex
	sessions map[sessionID]*acceptor
	err      error // why the last port stopped
}

type request struct {
	anycm.Request
	port  localPort
	hello hello
}

// refuse does nothing to a request that has been answered, which is the only way for it to fail.
func (r request) refuse(reason string) { _ = r.Reject([]byte(reason)) }

// Listen starts to take requests for a service on all the ports, even those that are down.
func Listen(service cm.ServiceID, ports ...Port) (*Listener, error) {
	if err := checkPorts(ports); err != nil {
		return nil, fmt.Errorf("listen: %w", err)
	}
	return listen(len(ports), func(i int) (anycm.Listener, error) { return anycm.NewListener(ports[i].CM, service) },
		func(i int, _ anycm.Place) localPort { return ports[i] })
}

// listen opens count listeners. portOf gives the port on which a request to one of them arrived.
func listen(count int, open func(i int) (anycm.Listener, error), portOf func(i int, place anycm.Place) localPort) (*Listener, error) {
	l := &Listener{fresh: make(chan request, backlog), done: make(chan struct{}), sessions: map[sessionID]*acceptor{}}
	for i := range count {
		listener, err := open(i)
		if err != nil {
			return nil, errors.Join(err, l.stop())
		}
		l.listeners = append(l.listeners, listener)
	}
	go func() {
		var serving sync.WaitGroup
		for i, listener := range l.listeners {
			serving.Go(func() { l.serve(listener, func(place anycm.Place) localPort { return portOf(i, place) }) })
		}
		serving.Wait()
		refuseAll(l.fresh, "the listener is closed")
		close(l.done)
	}()
	return l, nil
}

// Close stops listening. Accepted endpoints stay connected, but can no longer fail over.
func (l *Listener) Close() error {
	err := l.stop()
	<-l.done
	return err
}

func (l *Listener) stop() (err error) {
	for _, listener := range l.listeners {
		err = errors.Join(err, listener.Close())
	}
	return err
}

func (l *Listener) serve(listener anycm.Listener, portOf func(anycm.Place) localPort) {
	for {
		r, err := listener.Next(context.Background())
		if err != nil {
			l.mu.Lock()
			l.err = err
			l.mu.Unlock()
			return
		}
		l.route(request{Request: r, port: portOf(r.Place())})
	}
}

func (l *Listener) route(r request) {
	var err error
	if r.hello, err = decodeHello(r.PrivateData()); err != nil {
		r.refuse("this service is for madstack endpoints")
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	to := l.fresh
	if r.hello.Attempt > 0 {
		a := l.sessions[r.hello.Session]
		if a == nil {
			r.refuse(forgottenMark)
			return
		}
		to = a.offers
	}
	select {
	case to <- r:
	default:
		r.refuse("too many requests are waiting")
	}
}

func refuseAll(requests chan request, reason string) {
	for {
		select {
		case r := <-requests:
			r.refuse(reason)
		default:
			return
		}
	}
}
