package sim

import (
	"cmp"
	"encoding/binary"
	"net"

	"github.com/madstack/madstack/internal/ibsimwire"
	"github.com/madstack/madstack/mad"
)

// answer acts on the control message that came from address.
func (s *server) answer(address string, c ibsimwire.Control) ibsimwire.Control {
	g, ok := s.guests[address], true
	switch {
	case c.Type == ibsimwire.Connect:
		c.Data, ok = s.connect(address, c.Data.Hello())
	case g == nil || g.slot != c.Slot:
		ok = false
	case c.Type == ibsimwire.Disconnect:
		s.detach(address)
	case c.Type == ibsimwire.SetIsSM:
		ok = s.insist(g, func() error { return g.setSM(c.Data.Flag()) })
	case c.Type == ibsimwire.Claim:
		ok = s.insist(g, func() error { return g.claim(c.Data.Route()) })
	case c.Type == ibsimwire.Release:
		ok = g.release(c.Data.Route())
	default:
		c.Data, ok = g.describe(c)
	}
	if !ok {
		c.Type = ibsimwire.Refused
	}
	return c
}

// insist tries twice to take something, since its holder may have died just now.
func (s *server) insist(g *guest, take func() error) bool {
	if take() == nil {
		return true
	}
	s.reap()
	return !g.isClosed() && take() == nil
}

func (s *server) connect(address string, hello ibsimwire.Hello) (ibsimwire.Data, bool) {
	s.detach(address) // a dead process had the same ID
	if len(s.guests) >= maxGuests {
		s.reap()
	}
	welcome := ibsimwire.Hello{QP: hello.QP, IsSM: hello.IsSM}
	if hello.Dialect == ibsimwire.OfferRoutes {
		welcome.Dialect = ibsimwire.AcceptRoutes
	}
	f := s.fabric
	model, err := f.find(hello.Node)
	if err != nil || f.portOf(model) == nil || len(s.guests) >= maxGuests {
		return welcome.Data(), false
	}
	slot, ok := f.nextSlot()
	if !ok {
		return welcome.Data(), false
	}
	// A socket of its own keeps a client apart from whatever an earlier one left unread.
	conn, err := net.DialUnix("unixgram", &net.UnixAddr{Name: ibsimwire.SlotSocket(s.name, slot)},
		&net.UnixAddr{Name: ibsimwire.ClientSocket(s.name, ibsimwire.ClientID(hello.ID))})
	if err != nil {
		return welcome.Data(), false
	}
	s.guests[address] = f.startGuest(f.portOf(model).endPort(), slot, conn, hello)
	welcome.ID, welcome.Node = uint32(slot), cmp.Or(hello.Node, model.Node.Description)
	return welcome.Data(), true
}

// describe answers a question about the guest's port, which on Linux sysfs would.
func (g *guest) describe(question ibsimwire.Control) (data ibsimwire.Data, ok bool) {
	g.fabric.mu.Lock()
	defer g.fabric.mu.Unlock()
	p := g.port
	node := p.node.info(p)
	switch question.Type {
	case ibsimwire.GetPort:
		data = ibsimwire.PortData(p.info.BaseLID, p.info.State)
	case ibsimwire.GetVendor:
		data = ibsimwire.VendorData(node.VendorID, node.DeviceID, node.Revision)
	case ibsimwire.GetGID:
		data = ibsimwire.GIDData(p.info.GIDPrefix, node.NodeGUID)
	case ibsimwire.GetGUID:
		data = ibsimwire.GUIDData(node.NodeGUID)
	case ibsimwire.GetNodeInfo:
		// libumad2sim takes the port's GUID to be the node's plus the port's number, and OpenSM needs the port's right.
		node.NodeGUID = node.PortGUID - mad.GUID(p.number)
		node.Put(data[:])
	case ibsimwire.GetPortInfo:
		if number := question.Data[0]; number != 0 {
			p = cmp.Or(p.node.port(uint32(number)), p)
		}
		info := p.info
		info.LocalPort, info.MKey = p.number, 0
		info.Put(data[:])
	case ibsimwire.GetPKeys:
		for i := range pkeysPerBlock {
			binary.BigEndian.PutUint16(data[2*i:], uint16(p.pkey(i)))
		}
	default:
		return data, false
	}
	return data, true
}
