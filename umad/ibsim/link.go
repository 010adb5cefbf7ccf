package ibsim

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/madstack/madstack/internal/ibsimwire"
	"github.com/madstack/madstack/internal/softmad"
	"github.com/madstack/madstack/mad"
)

const (
	batchSize     = ibsimwire.BatchSize
	probeInterval = 500 * time.Millisecond
	hopPointer    = 6 // its offset in a directed-route SMP
)

var errGRH = fmt.Errorf("%w: ibsim carries no GRH", errors.ErrUnsupported)

// A link is a session as the hardware beneath a [softmad.Device].
type link struct {
	*session
	device   *softmad.Device
	identity identity
	routes   routeSet
	unowned  chan mad.Packet // requests that the device will refuse
	stop     chan struct{}
	running  sync.WaitGroup

	sending  sync.Mutex // guards the two below
	out      *ibsimwire.Writer
	sendWait time.Duration
	closing  atomic.Bool

	marking sync.Mutex // guards the two below
	claims  int        // on the SM mark: one for each listener, and one for AdvertiseSM
	left    bool       // the slot may be another client's by now
}

func startLink(s *session) *link {
	l := &link{
		session: s, unowned: make(chan mad.Packet, batchSize), stop: make(chan struct{}),
		out: ibsimwire.NewWriter(s.data), sendWait: 5 * time.Second,
	}
	l.device = softmad.NewDevice(l)
	l.running.Go(l.receive)
	l.running.Go(l.tend)
	return l
}

// Transmit implements [softmad.Link].
func (l *link) Transmit(packets []mad.Packet) (int, error) {
	l.sending.Lock()
	defer l.sending.Unlock()
	sent := 0
	for chunk := range slices.Chunk(packets, batchSize) {
		staged := 0
		for ; staged < len(chunk) && chunk[staged].Addr.GRH.GID.IsZero(); staged++ {
			encode(l.out.Frame(staged), &chunk[staged])
		}
		n, err := l.write(staged)
		if sent += n; err != nil {
			return sent, err
		}
		if staged < len(chunk) {
			return sent, errGRH
		}
	}
	return sent, nil
}

// write sends the first count frames. Only a full socket costs a deadline.
func (l *link) write(count int) (int, error) {
	sent, err := l.out.Write(0, count, false)
	for err == nil && sent < count {
		_ = l.data.SetWriteDeadline(time.Now().Add(l.sendWait)) // the write reports a closed socket
		if l.closing.Load() {
			return sent, net.ErrClosed
		}
		sent, err = l.out.Write(sent, count, true)
		_ = l.data.SetWriteDeadline(time.Time{})
	}
	switch {
	case err == nil:
	case l.closing.Load():
		err = net.ErrClosed
	case isHangUp(err):
		l.device.Remove(errExited)
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("ibsim %q has taken no packet for %v: %w", l.name, l.sendWait, os.ErrDeadlineExceeded)
	}
	return sent, bare(err)
}

func encode(f *ibsimwire.Frame, p *mad.Packet) {
	data := f.MAD()
	copy(data, p.Data)
	class := mad.Class(data[1])
	e := ibsimwire.Envelope{DLID: p.Addr.LID, DQP: p.Addr.QP, SQP: class.QP(), Length: mad.Size}
	if e.DLID == mad.PermissiveLID {
		e.SLID = mad.PermissiveLID
	}
	if class == mad.ClassSubnDirected {
		data[hopPointer] = 0 // ibsim discards any other, in a response too
	}
	f.SetEnvelope(e)
}

// decode returns a packet that borrows f, and whether the device will look for a listener.
func decode(f *ibsimwire.Frame) (p mad.Packet, isRequest bool) {
	e, data := f.Envelope(), f.MAD()
	clear(data[e.Length:])
	p = mad.Packet{Addr: mad.Addr{LID: e.SLID, QP: e.SQP}, Data: data, TimedOut: e.Bounced}
	h, _ := mad.ParseHeader(data) // the device drops what is malformed
	if h.Class.QP() == 0 {
		p.Addr.QP = 0 // libumad2sim names QP1 as the source of everything
	}
	if e.Bounced || h.IsResponse() {
		f.SetSlot(0) // as it was in the request: the device's agent numbers are small
		return p, false
	}
	return p, true
}

// receive never waits for a send, because ibsim reads nothing while it cannot write to us.
func (l *link) receive() {
	packets := make([]mad.Packet, 0, batchSize)
	err := ibsimwire.ReadFrames(l.data, func(frames []*ibsimwire.Frame) {
		packets = packets[:0]
		for _, f := range frames {
			p, isRequest := decode(f)
			if !isRequest || l.routes.match(p.Data) {
				packets = append(packets, p)
				continue
			}
			p.Data = slices.Clone(p.Data)
			select {
			case l.unowned <- p:
			default: // the requester's timeout covers it
			}
		}
		l.device.Deliver(packets)
	})
	if isHangUp(err) {
		err = errExited
	}
	l.device.Remove(bare(err))
}

// tend does the work that may wait, or that no packet prompts.
func (l *link) tend() {
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for {
		select {
		case p := <-l.unowned:
			l.device.Deliver([]mad.Packet{p})
		case <-ticker.C:
			if isHangUp(l.probe()) {
				l.device.Remove(errExited)
			}
		case <-l.stop:
			return
		}
	}
}

// SetSM implements [softmad.Link]. Calls nest: the mark stays until the last claim is gone.
func (l *link) SetSM(on bool) error {
	l.marking.Lock()
	defer l.marking.Unlock()
	switch {
	case l.left && on:
		return net.ErrClosed
	case l.left:
	case on:
		if l.claims == 0 {
			if err := l.mark(true, answerWait); err != nil {
				return err
			}
		}
		l.claims++
	default:
		if l.claims--; l.claims == 0 {
			return unlessGone(l.mark(false, closeWait))
		}
	}
	return nil
}

// subscribe starts or stops the flow of a route's requests from the simulator.
func (l *link) subscribe(route mad.Route, on bool) error {
	if !l.routed {
		return l.SetSM(on)
	}
	l.marking.Lock()
	defer l.marking.Unlock()
	var err error
	switch {
	case l.left && on:
		return net.ErrClosed
	case l.left:
	case on:
		if _, err = l.ask(context.Background(), answerWait, ibsimwire.Claim, ibsimwire.RouteData(route)); errors.Is(err, errRefused) {
			err = mad.ErrRouteTaken
		}
	default:
		_, err = l.ask(context.Background(), closeWait, ibsimwire.Release, ibsimwire.RouteData(route))
		err = unlessGone(err)
	}
	if err != nil {
		return fmt.Errorf("listen for %v on simulator %q: %w", route, l.name, err)
	}
	return nil
}

func (l *link) mark(on bool, wait time.Duration) error {
	_, err := l.ask(context.Background(), wait, ibsimwire.SetIsSM, ibsimwire.Flag(on))
	if l.routed && errors.Is(err, errRefused) {
		err = errors.New("another subnet manager holds this port")
	}
	if err != nil {
		return fmt.Errorf("change IsSM on ibsim %q: %w", l.name, err)
	}
	return nil
}

// refuseSends unblocks a Transmit that waits for the simulator.
func (l *link) refuseSends() {
	l.closing.Store(true)
	_ = l.data.SetWriteDeadline(longAgo) // the socket is still open
}

// close leaves the simulator. The receiver runs to the last, or ibsim might never read our goodbye.
func (l *link) close() error {
	close(l.stop)
	// ibsim reads control messages first, and would lose a final ACK or response to Disconnect.
	for end := time.Now().Add(closeWait); hasUnread(l.data) && time.Now().Before(end); {
		time.Sleep(200 * time.Microsecond)
	}
	// A simulator that has stopped is waited for once. It finds the goodbye if it goes on.
	wait := closeWait
	if hasUnread(l.data) {
		wait = stoppedWait
	}
	var unmarked error
	l.marking.Lock()
	l.left = true
	if l.claims > 0 {
		unmarked = unlessGone(l.mark(false, wait))
	}
	l.marking.Unlock()
	if errors.Is(unmarked, errSilent) {
		wait = stoppedWait
	}
	err := unlessGone(l.leave(wait))
	if err != nil {
		err = fmt.Errorf("leave ibsim %q: %w", l.name, err)
	}
	l.closeSockets()
	l.running.Wait()
	return errors.Join(unmarked, err)
}

// unlessGone forgives a failure to undo something in a simulator that has exited.
func unlessGone(err error) error {
	if errors.Is(err, mad.ErrDeviceGone) {
		return nil
	}
	return err
}

// A routeSet holds the routes that are listened for.
type routeSet struct {
	mu     sync.Mutex
	routes []mad.Route
}

func (s *routeSet) add(route mad.Route) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes = append(s.routes, route)
}

func (s *routeSet) remove(route mad.Route) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes = slices.DeleteFunc(s.routes, func(r mad.Route) bool { return r == route })
}

func (s *routeSet) match(request []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.routes, func(r mad.Route) bool { return r.Matches(request) })
}
