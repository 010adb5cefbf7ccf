package umad

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/madstack/madstack/mad"
)

// capSMDisabled is IsSMDisabled in a port's capability mask.
const capSMDisabled = 1 << 10

// A pair adds the device that takes a port's SMPs (SMI) to the one that takes
// the rest (GSI). The two share a port GUID, and only the GSI has IsSMDisabled.
type pair struct {
	smi   *Transport // its Recv is never called
	ready *os.File   // readable when either device is
}

// otherHalf returns the best port of the device that p is paired with, if there is one.
func (h *host) otherHalf(p LocalPort) (LocalPort, bool) {
	if p.LinkLayer != InfiniBand {
		return LocalPort{}, false
	}
	var halves []LocalPort
	for _, device := range h.dir("infiniband").list(".") {
		if device == p.Device || !h.hasGUID(device, p.GUID) {
			continue
		}
		ports, _ := h.ports(device) // one that has just gone is no half
		halves = append(halves, slices.DeleteFunc(ports, func(q LocalPort) bool { return q.GUID != p.GUID || q.noSMPs == p.noSMPs })...)
	}
	if len(halves) == 0 {
		return LocalPort{}, false
	}
	return slices.MaxFunc(halves, func(a, b LocalPort) int { return slices.Compare(merits(a), merits(b)) }), true
}

// hasGUID reads only GIDs, which the kernel caches, so a failing adapter cannot delay it.
func (h *host) hasGUID(device string, guid mad.GUID) bool {
	return slices.ContainsFunc(h.dir("infiniband", device).list("ports"), func(port string) bool {
		return h.dir("infiniband", device, "ports", port).gid(0).GUID() == guid
	})
}

// openPair opens the chosen port and, if it can, its other half.
func (h *host) openPair(config Config, chosen, other LocalPort) (*Transport, error) {
	gsi, err := h.openDevice(config, chosen)
	if err != nil {
		return nil, err
	}
	var smi *Transport
	if err = other.Problem; err == nil {
		smi, err = h.openDevice(config, other)
	}
	switch {
	case err != nil && chosen.noSMPs:
		gsi.noSMI = fmt.Errorf("%w: its SMPs go through %v: %w", errors.ErrUnsupported, other, err)
		return gsi, nil
	case err != nil:
		return gsi, nil // the SMI alone, through which a subnet manager can still bring the GSI up
	case !chosen.noSMPs:
		gsi, smi = smi, gsi
	}
	gsi.pair = &pair{smi: smi}
	var source syscall.RawConn
	if gsi.pair.ready, err = watchAll(gsi.raw, smi.raw); err == nil {
		source, err = gsi.pair.ready.SyscallConn()
	}
	if err != nil {
		return nil, errors.Join(gsi.failure("open", err), gsi.Close())
	}
	gsi.receiver.drainBoth(source, gsi.raw, smi.raw)
	return gsi, nil
}

// drainBoth makes r wait on source and read two devices. They take turns to go
// first, so that a flood on one cannot starve the other.
func (r *receiver) drainBoth(source, first, second syscall.RawConn) {
	drain := func(fd uintptr) { r.drain(fd) }
	r.source, r.callback = source, func(uintptr) bool {
		first, second = second, first
		closed := cmp.Or(first.Control(drain), second.Control(drain))
		r.err = cmp.Or(r.err, closed)
		return r.filled > 0 || r.err != nil
	}
}

func (p *pair) close() error {
	if p == nil {
		return nil
	}
	return errors.Join(closeOnce(p.ready), p.smi.Close())
}

func isSMP(data []byte) bool {
	h, err := mad.ParseHeader(data)
	return err == nil && h.Class.QP() == 0
}
