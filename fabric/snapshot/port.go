package snapshot

import (
	"cmp"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

// A Port is one port of a node. Refer to it by pointer, as its peer does.
type Port struct {
	Node *Node
	// Peer is the far end of the cable. It is nil if the link is down, or if what is there was not read.
	Peer *Port
	// GUID is the same on all ports of a switch. It is 0 on an adapter's port that was not reached.
	GUID   mad.GUID
	Number uint8

	// These come from Info by [Port.Interpret], or from a topology file. Each is zero if it is not known.
	State     mad.PortState
	LID       mad.LID // the base LID; a switch has it on port 0 alone
	LMC       uint8
	Rate      wire.LinkRate // as this end reports it; zero without a link
	Supported wire.LinkRate // the most lanes and the highest speed that the port supports

	// Info is nil if it was not read. Its MKey is zero. An adapter's port has it only if it was reached.
	Info *wire.PortInfo
	// Mellanox is read only where FDR10 could pass for QDR.
	Mellanox *wire.MellanoxPortInfo
	// Extended is read only for [Details], to tell which FEC the link uses.
	Extended *wire.PortInfoExtended
	// PKeys is the P_Key table, less the zeros at its end. It is nil if it was not read.
	PKeys []mad.PKey
	// Counters is the last reading, and Earlier the one before it, if the counters were watched.
	Counters, Earlier *pm.Counters
	// Registers has the vendor's registers that describe the port and its module.
	Registers []Register

	// Path is a shortest directed route from the origin. Only end ports have it: see [Port.Target].
	Path qp0.Path
}

// EndPort returns the port that holds p's address: port 0 on a switch, and otherwise p.
func (p *Port) EndPort() *Port {
	if p.Node.IsSwitch() {
		return &p.Node.Ports[0]
	}
	return p
}

// FirstPlane returns the lowest cabled port of p's adapter that has p's address. That is
// p itself, except on XDR adapters, whose planes are ports that share a GUID and a LID.
func (p *Port) FirstPlane() *Port {
	for number := 1; number < int(p.Number) && !p.Node.IsSwitch(); number++ {
		if first := &p.Node.Ports[number]; first.GUID == p.GUID && first.LID == p.LID && first.Peer != nil {
			return first
		}
	}
	return p
}

// Target returns where SMPs for p go, if the snapshot's source is [FromNodes].
// For an adapter the route arrives at p itself, as a Set must.
func (p *Port) Target() qp0.Target { return qp0.Target{Path: p.EndPort().Path} }

// HasLink reports whether p is known to have a link, whether or not its peer is known.
func (p *Port) HasLink() bool { return p.Peer != nil || p.State > mad.PortDown }

// Speeds returns what p's speed fields say together. It is zero without the
// PortInfo of p and of its end port, which says which of the fields count.
func (p *Port) Speeds() wire.Speeds {
	if p.Info == nil || p.EndPort().Info == nil {
		return wire.Speeds{}
	}
	speeds := p.Info.Speeds(p.EndPort().Info)
	if p.Mellanox != nil {
		speeds = p.Mellanox.Refine(speeds)
	}
	return speeds
}

// Interpret fills in p's state, address and rates from its raw attributes and its end port's.
func (p *Port) Interpret() {
	if p.Info == nil {
		return
	}
	p.State = p.Info.State
	if p == p.EndPort() {
		p.LID, p.LMC = 0, 0
		if p.Info.BaseLID.IsUnicast() {
			p.LID, p.LMC = p.Info.BaseLID, p.Info.LMC
		}
	}
	if p.Number == 0 {
		return
	}
	speeds := p.Speeds()
	p.Supported, p.Rate = wire.LinkRate{Width: p.Info.LinkWidthSupported.Widest(), Speed: speeds.Supported.Fastest()}, wire.LinkRate{}
	if p.State > mad.PortDown {
		p.Rate = wire.LinkRate{Width: p.Info.LinkWidthActive, Speed: speeds.Active}
	}
}

// Compare orders the ports of one snapshot by node and number.
func (p *Port) Compare(other *Port) int {
	return cmp.Or(cmp.Compare(p.Node.Index, other.Node.Index), cmp.Compare(p.Number, other.Number))
}

// String names the port and its node.
func (p *Port) String() string { return fmt.Sprintf("port %d of %v", p.Number, p.Node) }
