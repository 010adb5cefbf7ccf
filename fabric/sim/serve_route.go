package sim

import (
	"io"
	"math"

	"github.com/madstack/madstack/internal/ibsimwire"
	"github.com/madstack/madstack/mad"
)

// A receiver takes what arrives at an end port: it is the port's device, or a guest.
type receiver interface {
	// Deliver borrows packets, and never waits for a reader.
	Deliver(packets []mad.Packet)
}

// served is what a fabric knows of its servers and their clients. The fabric's lock guards it.
type served struct {
	servers  []*server
	stopped  bool
	bySlot   map[ibsimwire.Slot]*guest
	byPort   map[*port][]*guest
	lastSlot ibsimwire.Slot
}

// nextSlot goes round all that fit in a TID's top 16 bits, so that an answer to a
// client that has left finds nobody. It skips 0, which is for [Fabric.Attach].
func (f *Fabric) nextSlot() (ibsimwire.Slot, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &f.served
	for range math.MaxUint16 {
		if s.lastSlot = s.lastSlot%math.MaxUint16 + 1; s.bySlot[s.lastSlot] == nil {
			return s.lastSlot, true
		}
	}
	return 0, false
}

// receiverOf chooses who gets a MAD that has reached an end port.
func (f *Fabric) receiverOf(end *port, data []byte) receiver {
	end = end.firstPlane()
	device, guests := f.deviceOf(end), f.served.byPort[end]
	if len(guests) == 0 {
		return device
	}
	h, err := mad.ParseHeader(data)
	if err != nil {
		return device
	}
	if h.IsResponse() {
		if g := f.served.bySlot[ibsimwire.Slot(h.TID>>48)]; g != nil && g.port == end {
			return g
		}
		return device
	}
	var fallback *guest
	for _, g := range guests {
		for _, c := range g.claims {
			if c.route.Matches(data) {
				return g
			}
		}
		if g.takesRest && (fallback == nil || g.advertisement != nil) {
			fallback = g
		}
	}
	if fallback == nil || device.Listens(data) {
		return device
	}
	return fallback
}

// A claim is a route whose requests go to a guest.
type claim struct {
	route    mad.Route
	listener io.Closer // keeps the port's other clients off the route
}

func (g *guest) claim(route mad.Route) error {
	g.fabric.mu.Lock()
	defer g.fabric.mu.Unlock()
	listener, err := g.file.Listen(route)
	if err == nil {
		g.claims = append(g.claims, claim{route, listener})
	}
	return err
}

func (g *guest) release(route mad.Route) bool {
	g.fabric.mu.Lock()
	defer g.fabric.mu.Unlock()
	for i, c := range g.claims {
		if c.route == route {
			g.claims = append(g.claims[:i], g.claims[i+1:]...)
			return c.listener.Close() == nil
		}
	}
	return false
}

// setSM sets or clears the port's IsSM capability, which has one holder.
func (g *guest) setSM(on bool) (err error) {
	advertisement := g.advertisement
	if on && advertisement == nil {
		// The trap that this raises may be for the guest itself, and is repeated if it comes too soon.
		if advertisement, err = g.file.AdvertiseSM(); err != nil {
			return err
		}
	} else if !on && advertisement != nil {
		advertisement, err = nil, advertisement.Close()
	}
	g.fabric.mu.Lock()
	defer g.fabric.mu.Unlock()
	g.advertisement, g.takesRest = advertisement, on
	return err
}
