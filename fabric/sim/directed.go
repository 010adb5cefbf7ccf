package sim

import (
	"encoding/binary"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
)

// The layout of a directed-route SMP.
const (
	directionAt   = 4
	hopPointerAt  = 6
	hopCountAt    = 7
	drSLIDAt      = 32
	drDLIDAt      = 34
	initialPathAt = 128
	returnPathAt  = 192
)

// A course is a directed route as it lies in the direction of travel, which
// lets requests and responses share one set of rules. The hop pointer runs from
// first to last, and one step further on arrival.
type course struct {
	exits       []byte // by hop pointer
	returning   bool
	step        int
	first, last int
	// Each is permissive if the directed part reaches that end of the journey,
	// and otherwise the LID at the far end of a LID-routed leg.
	source, destination mad.LID
}

func (f *frame) course() course {
	hops := int(f[hopCountAt])
	slid, dlid := mad.LID(binary.BigEndian.Uint16(f[drSLIDAt:])), mad.LID(binary.BigEndian.Uint16(f[drDLIDAt:]))
	if f[directionAt]&0x80 != 0 {
		return course{exits: f[returnPathAt:], returning: true, step: -1, first: hops + 1, last: 1, source: dlid, destination: slid}
	}
	return course{exits: f[initialPathAt:returnPathAt], step: 1, last: hops, source: slid, destination: dlid}
}

// hopsLeft is -1 for an SMP that has arrived, and less for a pointer that is off the course.
func (c *course) hopsLeft(pointer int) int {
	if (pointer-c.first)*c.step < 0 {
		return -2
	}
	return (c.last - pointer) * c.step
}

// checkRoute refuses what Linux would not send from an end port.
func checkRoute(from *port, frame *frame) error {
	c, pointer := frame.course(), int(frame[hopPointerAt])
	if c.source != mad.PermissiveLID {
		return nil
	}
	hops, left, isHost := frame[hopCountAt], c.hopsLeft(pointer), !from.node.isSwitch
	switch {
	case hops > qp0.MaxHops:
		return fmt.Errorf("%w: directed route of %d hops, want at most %d", mad.ErrMalformed, hops, qp0.MaxHops)
	case left < -1, left > 0 && isHost && pointer != c.first:
		return fmt.Errorf("%w: hop pointer %d in a directed route of %d hops", mad.ErrMalformed, pointer, hops)
	case left == 0 && isHost && c.destination != mad.PermissiveLID:
		return fmt.Errorf("%w: only a switch can pass a directed route on to LID %d", mad.ErrMalformed, c.destination)
	case left > 0:
		exit := c.exits[pointer+c.step]
		if out := from.node.port(uint32(exit)); out == nil || out.endPort() != from {
			return fmt.Errorf("%w: a directed route from %v cannot leave by port %d",
				mad.ErrMalformed, &from.node.model.Ports[from.number], exit)
		}
	}
	return nil
}

// direct moves a directed-route SMP from an end port, through up to three legs:
// by LID, along its path, and by LID again.
func (f *Fabric) direct(from *port, p *packet) *port {
	c, pointer := p.frame.course(), int(p.frame[hopPointerAt])
	left := c.hopsLeft(pointer)
	if p.frame[hopCountAt] > qp0.MaxHops || left < -1 {
		return nil
	}
	in := from
	if c.source != mad.PermissiveLID {
		if in = f.forward(from, p); in == nil || left > 0 && !in.node.isSwitch {
			return nil
		}
	} else {
		if left > 0 && p.dlid != mad.PermissiveLID {
			return nil // the neighbour would take it for a LID-routed packet
		}
		p.slid, p.dlid = mad.PermissiveLID, mad.PermissiveLID
	}
	for ; left > 0; left-- {
		pointer += c.step
		out := in.node.port(uint32(c.exits[pointer]))
		if out == nil {
			return nil
		}
		if in = out.cross(p); in == nil || left > 1 && !in.node.isSwitch {
			return nil
		}
		if !c.returning {
			p.frame[returnPathAt+pointer] = in.number
		}
		p.slid, p.dlid = mad.PermissiveLID, mad.PermissiveLID
	}
	p.frame[hopPointerAt] = byte(c.last + c.step)
	if left < 0 || c.destination == mad.PermissiveLID {
		return in
	}
	if !in.node.isSwitch {
		return nil
	}
	p.slid, p.dlid = in.endPort().info.BaseLID, c.destination
	return f.forward(in.endPort(), p)
}
