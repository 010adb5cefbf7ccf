package endpoint

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/madstack/madstack/qp1/cm"
)

const (
	backlog      = 1024
	offerBacklog = 8
)

// A Listener takes the requests for one service on several ports. It gives new
// ones to [Endpoint.Accept], and one that replaces a connection to the endpoint
// that had it. It is safe for concurrent use.
type Listener struct {
	listeners []*cm.Listener
	fresh     chan request
	done      chan struct{} // closed when no port listens any more

	mu       sync.Mutex
	sessions map[sessionID]*acceptor
	err      error // why the last port stopped
}

type request struct {
	*cm.Request
	port  Port
	hello hello
}

// refuse does nothing to a request that has been answered, which is the only way for it to fail.
func (r request) refuse(reason string) { _ = r.Reject([]byte(reason)) }

// Listen starts to take requests for a service on all the ports, even those that are down.
func Listen(service cm.ServiceID, ports ...Port) (*Listener, error) {
	if err := checkPorts(ports); err != nil {
		return nil, fmt.Errorf("listen: %w", err)
	}
	l := &Listener{fresh: make(chan request, backlog), done: make(chan struct{}), sessions: map[sessionID]*acceptor{}}
	for _, port := range ports {
		listener, err := port.CM.Listen(service)
		if err != nil {
			return nil, errors.Join(err, l.stop())
		}
		l.listeners = append(l.listeners, listener)
	}
	go func() {
		var serving sync.WaitGroup
		for i, listener := range l.listeners {
			serving.Go(func() { l.serve(ports[i], listener) })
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

func (l *Listener) serve(port Port, listener *cm.Listener) {
	for {
		r, err := listener.Next(context.Background())
		if err != nil {
			l.mu.Lock()
			l.err = err
			l.mu.Unlock()
			return
		}
		l.route(request{Request: r, port: port})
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
