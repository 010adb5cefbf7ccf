package cm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1"
)

const (
	standardVersion = 2
	maxCMRetries    = 15
	// maxUnsent bounds the answers that strangers can queue behind a full link.
	maxUnsent = 1 << 14
	// flushTime is how long Close lets a full link take the last messages.
	flushTime = time.Second
)

// Config sets up a [Manager]. A zero field takes its default.
type Config struct {
	// Version is the class version: 2, the standard one, by default. Any other
	// works beside the kernel's CM, but only between programs that agree on it.
	Version uint8
	// NodeGUID names this adapter to peers: the port's GUID by default.
	NodeGUID mad.GUID
	// Timeout is the wait for each try, rounded up to 4.096 µs times a power of
	// two, and at most 69 s: about 4 s by default, as in rdma_cm.
	Timeout time.Duration
	// Tries is how many times a message is sent, up to 16, which is the default.
	Tries int
	// Backlog caps the requests that wait in each [Listener]: 1,024 by default. More are rejected.
	Backlog int
}

// A Manager is the connection manager of one port. It is safe for concurrent use.
type Manager struct {
	service      *mad.Service
	general      *qp1.Client
	config       Config
	registration *mad.Registration
	stopSending  context.CancelFunc
	sent         chan struct{} // closed when the send loop has ended
	closeOnce    func() error

	mu        sync.Mutex
	work      *sync.Cond // of the send loop
	err       error
	machine   machine
	conns     map[*connection]*Conn
	listeners map[ServiceID]*Listener
	datagrams map[ServiceID]*datagramService
}

// NewManager starts a connection manager on service, which it borrows. If the
// kernel's CM or another program owns the class, the error wraps [mad.ErrRouteTaken].
func NewManager(ctx context.Context, service *mad.Service, config Config) (*Manager, error) {
	general, err := qp1.NewClient(ctx, service)
	if err != nil {
		return nil, err
	}
	m := &Manager{
		service: service, general: general, config: config.withDefaults(general.Port()), sent: make(chan struct{}),
		conns: map[*connection]*Conn{}, listeners: map[ServiceID]*Listener{}, datagrams: map[ServiceID]*datagramService{},
	}
	m.work, m.closeOnce = sync.NewCond(&m.mu), sync.OnceValue(m.close)
	m.machine = newMachine(m.config.NodeGUID, wire.CommID(rand.Uint32()), m.admit)
	route := mad.Route{Class: mad.ClassCM, Version: m.config.Version, Methods: mad.Methods(mad.Send)}
	if m.registration, err = service.HandleInOrder(route, m.serve); err != nil {
		if errors.Is(err, mad.ErrRouteTaken) && route.Version == standardVersion {
			err = fmt.Errorf("%w; the kernel's ib_cm module owns the CM class on this host: connect through it "+
				"with package verbs/rdmacm, or give all your own endpoints a private Config.Version, such as 3", err)
		}
		return nil, fmt.Errorf("start the connection manager: %w", err)
	}
	var sending context.Context
	sending, m.stopSending = context.WithCancel(context.WithoutCancel(ctx))
	go m.sendLoop(sending)
	return m, nil
}

func (c Config) withDefaults(port mad.Port) Config {
	c.Version, c.NodeGUID = cmp.Or(c.Version, standardVersion), cmp.Or(c.NodeGUID, port.GID.GUID())
	c.Timeout, c.Backlog = cmp.Or(max(c.Timeout, 0), 4*time.Second), cmp.Or(max(c.Backlog, 0), 1024)
	c.Tries = min(cmp.Or(max(c.Tries, 0), maxCMRetries+1), maxCMRetries+1)
	return c
}

// timers returns a request that holds only the manager's timeout and retries.
func (m *Manager) timers() wire.CMRequest {
	var timeout wire.TimeCode
	for timeout < maxTimeCode && timeout.Duration() < m.config.Timeout {
		timeout++
	}
	return wire.CMRequest{LocalResponseTimeout: timeout, RemoteResponseTimeout: timeout, MaxCMRetries: uint8(m.config.Tries - 1)}
}

// Close rejects the handshakes in progress and sends a DREQ for each
// connection, without waiting for answers. It leaves every QP as it is.
func (m *Manager) Close() error { return m.closeOnce() }

func (m *Manager) close() error {
	err := m.registration.Close()
	m.stop(ErrClosed)
	giveUp := time.AfterFunc(flushTime, m.stopSending)
	<-m.sent
	giveUp.Stop()
	m.stopSending()
	return err
}

func (m *Manager) stop(cause error) {
	m.drive(func(machine *machine) {
		if m.err != nil {
			return
		}
		m.err = cause
		for _, l := range m.listeners {
			l.end(cause)
		}
		for _, c := range machine.byLocal {
			machine.abandon(c, cause)
			c.err, c.outcome = cmp.Or(c.err, cause), cmp.Or(c.outcome, cause)
			machine.enter(c, closed, time.Time{})
		}
	})
}

// drive runs one step of the machine, and then sets timers and wakes those who wait.
func (m *Manager) drive(step func(*machine)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.machine.now = time.Now()
	step(&m.machine)
	for _, c := range m.machine.touched {
		if conn := m.conns[c]; conn != nil {
			conn.follow()
		}
	}
	clear(m.machine.touched)
	m.machine.touched = m.machine.touched[:0]
	m.work.Signal()
}

func (m *Manager) serve(_ mad.Responder, r mad.Request) error {
	known, ok := wire.Lookup(mad.ClassCM, r.Header.Attr)
	if !ok {
		return fmt.Errorf("unknown CM message %v", r.Header.Attr)
	}
	message, a := known.New(), arrival{r.From, r.Header.TID}
	if err := message.Decode(r.Data()); err != nil {
		return err
	}
	var answer wire.Attribute
	switch message := message.(type) {
	case *wire.CMLookup:
		answer = m.answerLookup(r.From, message)
	case *wire.CMRequest:
		if !m.isForUs(r.From, message) {
			_, _ = m.general.Refresh(r.Context()) // the port may have changed; if not, the request is rejected
		}
	}
	var err error
	m.drive(func(machine *machine) {
		switch {
		case m.err != nil:
		case len(machine.outbox) >= maxUnsent:
			err = fmt.Errorf("%w: %d CM messages wait for the link", mad.ErrLimit, maxUnsent)
		case answer != nil:
			machine.answer(a, answer)
		default:
			machine.receive(a, message)
		}
	})
	return err
}

// sendLoop keeps the messages in order, and a full link from holding up the machine.
func (m *Manager) sendLoop(ctx context.Context) {
	defer close(m.sent)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ended := make(chan struct{})
	defer close(ended)
	watcher.Go(func() {
		select {
		case <-m.service.Done():
			m.stop(m.service.Err())
		case <-ended:
		}
	})
	for packets := m.nextPackets(); len(packets) > 0; packets = m.nextPackets() {
		for _, p := range packets {
			m.transmit(ctx, p)
		}
	}
}

// nextPackets returns none only when the manager has stopped.
func (m *Manager) nextPackets() []packet {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.machine.outbox) == 0 && m.err == nil {
		m.work.Wait()
	}
	packets := m.machine.outbox
	m.machine.outbox = nil
	return packets
}

func (m *Manager) transmit(ctx context.Context, p packet) {
	message := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassCM, Version: m.config.Version, Method: mad.Send, TID: p.tid, Attr: p.message.AttrID()}.Put(message)
	p.message.Put(message[mad.HeaderSize:])
	err := m.service.Send(ctx, p.to, message)
	if err == nil || p.from == nil {
		return
	}
	// A caller is better served by the cause than by a timeout. Other messages count as lost.
	m.drive(func(machine *machine) {
		if p.from.state == requestSent || p.from.state == lookupSent {
			machine.end(p.from, err)
		}
	})
}
