package sim

import (
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/madstack/madstack/internal/ibsimwire"
	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/internal/softmad"
	"github.com/madstack/madstack/mad"
)

// maxUnread is how many packets wait for a guest that does not read: 18 MiB.
const maxUnread = 1 << 16

// A guest is a client in another process. It tracks its own requests, so its
// packets bypass the port's device.
type guest struct {
	fabric  *Fabric
	port    *port
	slot    ibsimwire.Slot
	conn    *net.UnixConn
	file    *softmad.File // holds its routes and its IsSM capability, and carries nothing
	bounces bool          // it counts on ibsim's return of what cannot be delivered

	reading, writing sync.WaitGroup

	// The server changes these three, under the fabric's lock.
	claims        []claim
	takesRest     bool // it gets the requests that nobody has claimed
	advertisement io.Closer

	mu     sync.Mutex // guards the rest
	wake   sync.Cond
	outbox ring.Queue[ibsimwire.Frame]
	closed bool
}

func (f *Fabric) startGuest(end *port, slot ibsimwire.Slot, conn *net.UnixConn, hello ibsimwire.Hello) *guest {
	f.mu.Lock()
	defer f.mu.Unlock()
	g := &guest{
		fabric: f, port: end, slot: slot, conn: conn, file: f.deviceOf(end).Open(),
		bounces: hello.Dialect != ibsimwire.OfferRoutes, takesRest: hello.IsSM,
	}
	g.wake.L = &g.mu
	s := &f.served
	if s.bySlot == nil {
		s.bySlot, s.byPort = map[ibsimwire.Slot]*guest{}, map[*port][]*guest{}
	}
	s.bySlot[slot], s.byPort[end] = g, append(s.byPort[end], g)
	g.reading.Go(func() { _ = ibsimwire.ReadFrames(conn, g.transmit) }) // it ends when the guest leaves or dies
	g.writing.Go(g.write)
	return g
}

// transmit puts the guest's frames on the fabric.
func (g *guest) transmit(frames []*ibsimwire.Frame) {
	for _, original := range frames {
		e, sent := original.Envelope(), *original
		data := sent.MAD()
		clear(data[e.Length:])
		h, err := mad.ParseHeader(data)
		if err != nil {
			continue
		}
		if !h.IsResponse() {
			sent.SetSlot(g.slot)
		}
		if h.Class == mad.ClassSubnDirected {
			// ibsim's clients leave the hop pointer at 0 in a response too.
			data[hopPointerAt] = byte((*frame)(data).course().first)
		}
		packets := [...]mad.Packet{{Addr: mad.Addr{LID: e.DLID, QP: e.DQP}, Data: data}}
		g.fabric.mu.Lock()
		to, _ := adapter{g.fabric, g.port}.send(&packets[0]) // the protocol cannot refuse a packet, so it is lost
		g.fabric.mu.Unlock()
		switch {
		case to != nil:
			to.Deliver(packets[:])
		case g.bounces && !h.IsResponse():
			e.Bounced = true
			g.enqueue(e, original.MAD())
		}
	}
}

// Deliver implements [receiver].
func (g *guest) Deliver(packets []mad.Packet) {
	for _, p := range packets {
		g.enqueue(ibsimwire.Envelope{SLID: p.Addr.LID, SQP: p.Addr.QP, DQP: p.Addr.QP, Length: mad.Size}, p.Data)
	}
}

func (g *guest) enqueue(e ibsimwire.Envelope, data []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || g.outbox.Len() >= maxUnread {
		return
	}
	f := g.outbox.Extend()
	f.SetEnvelope(e)
	copy(f.MAD(), data)
	g.wake.Signal()
}

// write empties the outbox. It alone waits for the client.
func (g *guest) write() {
	defer g.dropOutbox()
	w := ibsimwire.NewWriter(g.conn)
	for n := g.fill(w); n > 0; n = g.fill(w) {
		for sent := 0; sent < n; {
			var err error
			if sent, err = w.Write(sent, n, true); err != nil {
				return
			}
		}
	}
}

// fill waits for frames and moves them to w. It returns 0 once the guest is closed.
func (g *guest) fill(w *ibsimwire.Writer) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.outbox.Len() == 0 && !g.closed {
		g.wake.Wait()
	}
	n := min(g.outbox.Len(), ibsimwire.BatchSize)
	for i := range n {
		*w.Frame(i) = *g.outbox.Front()
		g.outbox.Discard()
	}
	return n
}

func (g *guest) dropOutbox() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed, g.outbox = true, ring.Queue[ibsimwire.Frame]{}
	g.wake.Signal()
}

func (g *guest) isClosed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.closed
}

// close detaches the guest once all that it sent is on the fabric, a last RMPP ACK for one.
func (g *guest) close() {
	g.dropOutbox()
	// None of the calls on conn can fail while it is open.
	_ = g.conn.CloseRead()
	_ = g.conn.SetDeadline(time.Unix(1, 0))
	g.reading.Wait()
	g.writing.Wait()
	_ = g.conn.Close()

	f := g.fabric
	f.mu.Lock()
	delete(f.served.bySlot, g.slot)
	f.served.byPort[g.port] = slices.DeleteFunc(f.served.byPort[g.port], func(other *guest) bool { return other == g })
	f.mu.Unlock()
	_ = g.file.Close() // an adapter always clears IsSM
}
