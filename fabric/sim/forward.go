package sim

import "github.com/madstack/madstack/mad"

// A frame is one MAD.
type frame [mad.Size]byte

func (f *frame) class() mad.Class { return mad.Class(f[1]) }

// A packet is a MAD in flight, with what its link and transport headers would hold.
//
// The functions that move one return the port by which it enters the node
// where it stops, or nil if it is lost.
type packet struct {
	frame      *frame
	slid, dlid mad.LID
	qp         mad.QPN
	sl         mad.SL
	pkey       mad.PKey
	sgid, dgid mad.GID // zero without a GRH
	queued     bool    // an agent has taken a copy, and answers later
}

// sourceAt returns the sender's address, as the end port that receives p sees it.
func (p *packet) sourceAt(end *port) mad.Addr {
	addr := mad.Addr{LID: p.slid, QP: p.qp, SL: p.sl}
	if p.dlid != mad.PermissiveLID {
		addr.PathBits = uint8(p.dlid & end.pathMask())
	}
	return addr
}

// carry takes a packet from an end port to the host that receives it. If an
// agent answers on the way, the packet becomes the response. An agent that
// takes time keeps the packet, and sends the response itself.
func (f *Fabric) carry(from *port, p *packet) *port {
	in := f.travel(from, p)
	if in == nil || in.node.silent || f.repress(in.endPort(), p.frame) || !f.authorize(in.endPort(), p) {
		return nil
	}
	h, ok := in.node.agentRequest(p.frame)
	switch {
	case !ok:
		return in
	case h.Class.QP() != 0:
		var addr mad.Addr
		if !in.endPort().admit(&addr, p.pkey, p.dgid) {
			return nil
		}
		p.pkey = in.endPort().pkey(int(addr.PKeyIndex))
		if h.Class == mad.ClassPerf {
			answerPerf(in.endPort(), h, p.frame)
		} else if !answerVendor(in.node, h, p.frame) {
			return nil
		}
	case h.Class == mad.ClassSubnLID && in.node.directedOnly:
		return nil
	case f.agents.serviceTime > 0:
		f.agents.enqueue(in, h, p)
		return nil
	default:
		answerSMP(in, h, p.frame)
	}
	return f.sendBack(in, p)
}

// sendBack takes an agent's response to the sender of the request that came in by a port.
func (f *Fabric) sendBack(in *port, p *packet) *port {
	from := in.endPort()
	if !from.owns(p.dlid) {
		p.dlid = from.info.BaseLID
	}
	p.slid, p.dlid, p.sgid, p.dgid = p.dlid, p.slid, p.dgid, p.sgid
	return f.travel(from, p)
}

func (f *Fabric) travel(from *port, p *packet) *port {
	if p.frame.class() == mad.ClassSubnDirected {
		return f.direct(from, p)
	}
	return f.forward(from, p)
}

// Reachable reports whether data gets from the end port with one LID to that
// with another, over active links and by the switches' present tables. The data
// carries the sender's first P_Key. A closed fabric carries nothing.
func (f *Fabric) Reachable(from, to mad.LID) bool {
	const dataQP = 2
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return false
	}
	for _, n := range f.nodes {
		for i := range n.ports {
			p := &n.ports[i]
			if p.isEndPort() && p.owns(from) && f.forward(p, &packet{slid: from, dlid: to, qp: dataQP, pkey: p.pkey(0)}) != nil {
				return true
			}
		}
	}
	return false
}

// forward moves a packet from an end port by its destination LID.
func (f *Fabric) forward(from *port, p *packet) *port {
	if !p.dlid.IsUnicast() || !from.carries(p) {
		return nil
	}
	if from.owns(p.dlid) {
		return from
	}
	in := from
	if !from.node.isSwitch {
		in = from.cross(p)
	}
	// A route that outlasts the switches has met one twice, and would for ever.
	for left := f.switches; in != nil && in.node.isSwitch; left-- {
		out := in.node.exit(p.dlid)
		if out == nil || out == in || left == 0 {
			return nil
		}
		if out.number == 0 {
			break
		}
		in = out.cross(p)
	}
	if in == nil || !in.endPort().owns(p.dlid) || !in.endPort().carries(p) {
		return nil
	}
	return in
}

// carries reports whether the port's state lets a packet through. SMPs need only a trained link.
func (p *port) carries(packet *packet) bool {
	return p.info.State == mad.PortActive || packet.qp == 0 && p.info.State != mad.PortDown
}

// cross moves a packet over the port's cable.
func (p *port) cross(packet *packet) *port {
	peer := p.peer
	if peer == nil || !p.carries(packet) || !peer.carries(packet) {
		return nil
	}
	if packet.qp != 0 && (p.info.PartitionEnforcementOutbound && !p.inPartition(packet.pkey) ||
		peer.info.PartitionEnforcementInbound && !peer.inPartition(packet.pkey)) {
		return nil
	}
	return peer
}
