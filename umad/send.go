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
	maxWrite   = 1<<30 - headerSize // os.File would split a longer write
	maxTimeout = math.MaxInt32 * time.Millisecond

	// segmentRetries is how often the kernel repeats segments that get no ACK, 2 s apart.
	segmentRetries = 3
	// With a shorter timeout, Linux neither repeats a later segment nor times out.
	minSegmentedTimeout = 2001 * time.Millisecond
)

type sender struct {
	mu         sync.Mutex
	frame      frame
	clients    [2]client // by QP
	rmppClient client
	listeners  []listener
	takesLIDs  [2]bool // by QP: a packet with no GRH has been accepted
	probed     bool    // whether needsGRH is known
	needsGRH   bool
}

// Send implements [mad.Transport]. It never waits: the kernel queues without
// bound. Where the port sends no SMPs, as on a virtual function or RoCE, the
// error for one wraps errors.ErrUnsupported.
func (t *Transport) Send(packets []mad.Packet) (int, error) {
	t.sender.mu.Lock()
	defer t.sender.mu.Unlock()
	for i := range packets {
		if t.pair != nil && isSMP(packets[i].Data) {
			if _, err := t.pair.smi.Send(packets[i : i+1]); err != nil {
				return i, err
			}
		} else if err := t.send(&packets[i]); err != nil {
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
	segmented := t.config.KernelRMPP && rmpp.IsActive(p.Data)
	least, most := max(minLength, rmpp.DataOffset(uint8(h.Class))), mad.Size
	if segmented {
		most = maxWrite
	}
	if len(p.Data) < least || len(p.Data) > most {
		return fmt.Errorf("%w: %d bytes, want %d to %d", mad.ErrMalformed, len(p.Data), least, most)
	}
	f := &t.sender.frame
	f.header = headerTo(&p.Addr)
	if f.header.agent, err = t.agentFor(h, p.Data); err != nil {
		return err
	}
	f.header.timeoutMS, f.header.retries = tracking(h, p, segmented)
	out := f.bytes()[:headerSize+mad.Size]
	if segmented {
		// Not padded, since the length is the message's. A long one gets a buffer for this write alone.
		out = append(out[:headerSize], p.Data...)
	} else {
		clear(f.data[copy(f.data[:], p.Data):mad.Size])
	}
	_, err = t.host.write(t.file, out)
	if err == nil && f.header.hasGRH == 0 {
		t.sender.takesLIDs[h.Class.QP()] = true
	}
	if h.Class.QP() == 0 && errors.Is(err, syscall.EPERM) {
		return noSMPsError{"its driver forbids QP0, as on a virtual function"}
	}
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errNoGID) {
		return t.whyRefused(h, p.Addr, out[headerSize:], err)
	}
	return err
}

// tracking returns how the kernel is to time a packet. Retries are for
// segments only: a request that has arrived whole is never repeated.
func tracking(h mad.Header, p *mad.Packet, segmented bool) (timeoutMS, retries uint32) {
	timeout := min(max(p.Timeout, 0), maxTimeout)
	if h.IsResponse() {
		timeout = 0
	}
	switch {
	case segmented && timeout == 0:
		retries = segmentRetries
	case segmented && len(p.Data) > mad.Size:
		timeout, retries = max(timeout, minSegmentedTimeout), segmentRetries
	}
	// Rounded up, because 0 would drop the response.
	return uint32((timeout + time.Millisecond - 1) / time.Millisecond), retries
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
	case t.sender.takesLIDs[h.Class.QP()]:
	// In the cases below, nothing like the packet can be outstanding.
	case h.Class.QP() == 0 && t.needsGRH():
		return noSMPsError{"it demands a GRH, as some virtual functions do"}
	case h.Class.QP() == 0:
		return noSMPsError{"its driver refuses QP0, as on a virtual function"}
	case t.needsGRH():
		return fmt.Errorf("the port takes no packet without a GRH: give the GID of %v too: %w", to, refusal)
	default:
		return fmt.Errorf("the kernel refused the packet (some virtual functions take none without a GRH): %w", refusal)
	}
	if rmpp.IsActive(data) && !t.config.KernelRMPP || !errors.Is(refusal, syscall.EINVAL) {
		return refusal // our own segments are exempt from the check for duplicates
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
