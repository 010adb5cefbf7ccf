package fuzz

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing/synctest"

	"github.com/madstack/madstack/mad"
)

var errRefused = errors.New("the link refused a packet")

// newService starts a service whose handlers' panics end the process, so that the fuzzer sees them.
func newService(transport mad.Transport, config mad.Config) *mad.Service {
	config.Logger = slog.New(slog.NewTextHandler(fatalWriter{}, &slog.HandlerOptions{Level: slog.LevelError}))
	return mad.NewService(transport, config)
}

type fatalWriter struct{}

func (fatalWriter) Write(record []byte) (int, error) { panic(string(record)) }

// A link is a transport with no kernel, so that any packet can reach the service. It works only in a bubble.
type link struct {
	offloads bool
	incoming chan mad.Packet
	closed   chan struct{}
	once     sync.Once

	mu       sync.Mutex
	sent     []mad.Packet
	refusals int
}

func newLink() *link { return &link{incoming: make(chan mad.Packet), closed: make(chan struct{})} }

// deliver returns once the service has done all that the packet leads to.
func (l *link) deliver(p mad.Packet) {
	select {
	case l.incoming <- p:
	case <-l.closed:
	}
	synctest.Wait()
}

// take returns what was sent since the last call.
func (l *link) take() []mad.Packet {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	sent := l.sent
	l.sent = nil
	return sent
}

func (l *link) refuseNext() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusals++
}

func (l *link) Send(packets []mad.Packet) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusals > 0 {
		l.refusals--
		return 0, errRefused
	}
	for _, p := range packets {
		p.Data = slices.Concat(p.Data, make([]byte, max(0, mad.Size-len(p.Data))))
		l.sent = append(l.sent, p)
	}
	return len(packets), nil
}

func (l *link) Recv(packets []mad.Packet) (int, error) {
	select {
	case packets[0] = <-l.incoming:
		return 1, nil
	case <-l.closed:
		return 0, net.ErrClosed
	}
}

func (*link) Listen(mad.Route) (io.Closer, error) { return io.NopCloser(nil), nil }
func (*link) AdvertiseSM() (io.Closer, error)     { return io.NopCloser(nil), nil }
func (l *link) OffloadsRMPP() bool                { return l.offloads }

func (*link) Port(context.Context) (mad.Port, error) {
	return mad.Port{State: mad.PortActive, LID: 2, SMLID: 1, PKeys: []mad.PKey{mad.DefaultPKey}}, nil
}

func (l *link) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}
