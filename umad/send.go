package umad

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/rmpp"
)

const (
	minLength  = 36 // the kernel reads an RMPP header from every class
	maxHops    = 63
	maxTimeout = math.MaxInt32 * time.Millisecond
)

type sender struct {
	mu      sync.Mutex
	frame   frame
	clients [2]struct { // by QP
		id         agentID
		registered bool
		takesLIDs  bool // a packet with no GRH has been accepted
	}
}

// Send implements [mad.Transport]. It never waits: the kernel queues without
// bound. Without QP0, the error for an SMP wraps errors.ErrUnsupported.
func (t *Transport) Send(packets []mad.Packet) (int, error) {
	t.sender.mu.Lock()
	defer t.sender.mu.Unlock()
	for i := range packets {
		if err := t.send(&packets[i]); err != nil {
			return i, t.failure("send on", err)
		}
	}
	return len(packets), nil
}

func (t *Transport) send(p *mad.Packet) error {
	h, err := mad.ParseHeader(p.Data)
	if err != nil {
		return err
	}
	if least := max(minLength, rmpp.DataOffset(uint8(h.Class))); len(p.Data) < least || len(p.Data) > mad.Size {
		return fmt.Errorf("%w: %d bytes, want %d to %d", mad.ErrMalformed, len(p.Data), least, mad.Size)
	}
	f := &t.sender.frame
	f.header = headerTo(&p.Addr)
	if f.header.agent, err = t.agentFor(h); err != nil {
		return err
	}
	if p.Timeout > 0 && !h.IsResponse() {
		// Rounded up, because 0 would drop the response.
		f.header.timeoutMS = uint32((min(p.Timeout, maxTimeout) + time.Millisecond - 1) / time.Millisecond)
	}
	clear(f.data[copy(f.data[:], p.Data):mad.Size])
	_, err = t.file.Write(f.bytes()[:headerSize+mad.Size])
	if err == nil && f.header.hasGRH == 0 {
		t.sender.clients[h.Class.QP()].takesLIDs = true
	}
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errNoGID) {
		return t.whyRefused(h, p.Addr, f.data[:mad.Size], err)
	}
	return err
}

// whyRefused finds the cause of an EINVAL, which is a duplicate TID once the others are ruled out.
func (t *Transport) whyRefused(h mad.Header, to mad.Addr, data []byte, refusal error) error {
	if h.Class == mad.ClassSubnDirected {
		if err := checkDirectedRoute(h, data, t.local.Number); err != nil {
			return err
		}
	}
	switch {
	case !to.GRH.GID.IsZero():
		if err := t.checkGRH(to.GRH); err != nil {
			return err
		}
	case t.local.LinkLayer == Ethernet:
		return errors.New("a RoCE port has no LIDs: address the packet by GID")
	case !t.sender.clients[h.Class.QP()].takesLIDs:
		// Nothing like it can be outstanding. sysfs does not show which ports demand a GRH.
		return fmt.Errorf("the kernel refused the packet (some virtual functions take none without a GRH): %w", refusal)
	}
	if rmpp.IsActive(data) || !errors.Is(refusal, syscall.EINVAL) {
		return refusal // RMPP packets are exempt from the check for duplicates
	}
	return mad.ErrDuplicateTID
}

// checkDirectedRoute finds the faults for which the kernel refuses an SMP from the given port.
func checkDirectedRoute(h mad.Header, smp []byte, port uint8) error {
	pointer, hops := int(h.ClassSpecific>>8), int(h.ClassSpecific&0xff)
	returning := h.Outcome() != h.Status
	// The path and the pointer matter only where the directed part starts here.
	lid, exit, start := smp[32:34], smp[128+1], 0
	if returning {
		lid, exit, start = smp[34:36], smp[192+min(hops, maxHops)], hops+1
	}
	switch {
	case hops > maxHops:
		return fmt.Errorf("%w: a directed route of %d hops, want at most %d", mad.ErrMalformed, hops, maxHops)
	case lid[0] != 0xff || lid[1] != 0xff:
		return nil
	case pointer != start:
		return fmt.Errorf("%w: hop pointer %d, want %d", mad.ErrMalformed, pointer, start)
	case hops > 0 && port != 0 && exit != port:
		return fmt.Errorf("%w: the directed route leaves by port %d, not by this one", mad.ErrMalformed, exit)
	}
	return nil
}

func (t *Transport) checkGRH(grh mad.GRH) error {
	dir := t.host.dirOf(t.local)
	source := dir.gid(grh.LocalIndex)
	if dir.err != nil || source.IsZero() {
		return fmt.Errorf("the port has no GID at index %d", grh.LocalIndex)
	}
	if netip.AddrFrom16(source).Is4In6() != netip.AddrFrom16(grh.GID).Is4In6() {
		return fmt.Errorf("GID %v, at index %d, cannot reach %v: one is IPv4 and the other is not", source, grh.LocalIndex, grh.GID)
	}
	return nil
}
