package replay

import (
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/sasubnet"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// The layout of an SMP.
const (
	hopCountAt    = 7
	smpDataAt     = 64
	initialPathAt = 128
)

// Target returns where to send the Gets for an end port of the snapshot.
func (t *Transport) Target(end *snapshot.Port) (qp0.Target, error) {
	if t.snapshot.Source == snapshot.FromNodes {
		return end.Target(), nil
	}
	if owner, _ := t.subnet.Owner(end.LID); owner == end {
		return qp0.Target{LID: end.LID}, nil
	}
	paths := map[*snapshot.Port]qp0.Path{t.origin: {}}
	for queue := []*snapshot.Port{t.origin}; len(queue) > 0 && queue[0] != nil; queue = queue[1:] {
		at := queue[0]
		if at == end {
			return qp0.Target{Path: paths[at]}, nil
		}
		for i := range at.Node.Ports {
			exit := &at.Node.Ports[i]
			if exit.Peer == nil || !t.mayLeave(at, exit) || paths[at].Hops() == qp0.MaxHops {
				continue
			}
			if _, seen := paths[exit.Peer.EndPort()]; !seen {
				paths[exit.Peer.EndPort()], queue = paths[at].Then(exit.Number), append(queue, exit.Peer.EndPort())
			}
		}
	}
	return qp0.Target{}, fmt.Errorf("%v has no LID of its own, and no directed route leads there", end)
}

// mayLeave reports whether a directed route can go on from the port at by exit. Only switches pass one on.
func (t *Transport) mayLeave(at, exit *snapshot.Port) bool {
	return at.Node.IsSwitch() || at == t.origin && exit == at
}

// answerSMP turns a Get into its response.
func (t *Transport) answerSMP(h mad.Header, p *mad.Packet) (err error) {
	var in *snapshot.Port
	if hops := int(p.Data[hopCountAt]); h.Class == mad.ClassSubnLID {
		in, err = t.arrivalByLID(p.Addr.LID)
	} else {
		in, err = t.arrivalByPath(p.Data[initialPathAt+1:][:min(hops, qp0.MaxHops)])
	}
	if err != nil {
		return err
	}
	attribute, err := t.attribute(in, h)
	status, refused := errors.AsType[mad.Status](err)
	if err != nil && !refused {
		return err
	}
	clear(p.Data[smpDataAt:initialPathAt])
	if !refused {
		attribute.Put(p.Data[smpDataAt:])
	}
	h.Reply(status).Put(p.Data)
	return nil
}

// arrivalByLID returns the port by which a packet for a LID enters its node. Where
// the tables do not tell, that is the port through which the node was read.
func (t *Transport) arrivalByLID(lid mad.LID) (*snapshot.Port, error) {
	end, err := t.subnet.Owner(lid)
	if err != nil || !end.Node.IsSwitch() {
		return end, err
	}
	if exits, err := analysis.Follow(t.snapshot, t.origin, lid); err == nil && len(exits) > 0 {
		return exits[len(exits)-1].Peer, nil
	}
	if in := end.Node.Port(int(end.Node.Info.LocalPort)); in != nil {
		return in, nil
	}
	return end, nil
}

func (t *Transport) arrivalByPath(exits []uint8) (*snapshot.Port, error) {
	in := t.origin
	if in == nil {
		return nil, sasubnet.Lacksf("a port from which a directed route could start")
	}
	for _, number := range exits {
		switch exit := in.Node.Port(int(number)); {
		case exit == nil || !t.mayLeave(in, exit):
			return nil, fmt.Errorf("a directed route cannot leave %v by port %d", in.Node, number)
		case exit.Peer == nil && exit.State == mad.PortDown:
			return nil, fmt.Errorf("%v is Down", exit)
		case exit.Peer == nil:
			return nil, sasubnet.Lacksf("a node behind %v", exit)
		default:
			in = exit.Peer
		}
	}
	return in, nil
}

// attribute returns what a node gave for a Get that came in by a port. An error that
// is a [mad.Status] is the node's refusal of what it cannot have, such as a port past its last.
func (t *Transport) attribute(in *snapshot.Port, h mad.Header) (wire.Attribute, error) {
	n := in.Node
	switch h.Attr {
	case wire.AttrNodeInfo:
		info := n.Info
		info.PortGUID, info.LocalPort = in.EndPort().GUID, in.Number
		return &info, nil
	case wire.AttrNodeDescription:
		if !t.hasGap(snapshot.ItemDescription, func(p *snapshot.Port) bool { return p.Node == n }) {
			return &wire.NodeDescription{Description: wire.TextOf(n.Description)}, nil
		}
	case wire.AttrPortInfo, wire.AttrMellanoxPortInfo:
		return t.portAttribute(in, h)
	case wire.AttrPKeyTable:
		return pkeyBlock(in, h.Modifier)
	case wire.AttrSwitchInfo, wire.AttrLinearFT:
		return switchAttribute(n, h)
	case wire.AttrSMInfo:
		for _, m := range t.snapshot.Managers {
			if m.Port == in.EndPort() && m.Info != nil {
				return m.Info, nil
			}
		}
	}
	return nil, sasubnet.Lacksf("this attribute of %v", n)
}

func (t *Transport) hasGap(item snapshot.Item, at func(*snapshot.Port) bool) bool {
	return slices.ContainsFunc(t.snapshot.Gaps, func(g snapshot.Gap) bool { return g.Missing == item && at(g.Port) })
}

func (t *Transport) portAttribute(in *snapshot.Port, h mad.Header) (wire.Attribute, error) {
	const managerFlags = 3 << 30 // by which a manager says that it knows the extended speeds
	p := in.EndPort()
	if number := h.Modifier &^ managerFlags; number != 0 {
		p = in.Node.Port(int(number))
	}
	switch {
	case p == nil:
		return nil, mad.StatusInvalidValue
	case p.Info == nil:
		return nil, sasubnet.Lacksf("the PortInfo of %v", p)
	case h.Attr == wire.AttrPortInfo:
		info := *p.Info
		info.LocalPort = in.Number
		return &info, nil
	case p.Mellanox != nil:
		return p.Mellanox, nil
	case p.Speeds().Active == wire.QDR && t.snapshot.Source == snapshot.FromNodes &&
		!t.hasGap(snapshot.ItemMellanox, func(at *snapshot.Port) bool { return at == p }):
		return nil, mad.StatusUnsupportedAttr // it is from before FDR10
	}
	return nil, sasubnet.Lacksf("this attribute of %v", p)
}

func switchAttribute(n *snapshot.Node, h mad.Header) (wire.Attribute, error) {
	switch {
	case !n.IsSwitch():
		return nil, mad.StatusUnsupportedAttr
	case h.Attr == wire.AttrLinearFT:
		if block, held := sasubnet.RouteBlock(n.Forwarding, int(h.Modifier)); held {
			return &block, nil
		}
		return nil, sasubnet.Lacksf("block %d of the forwarding table of %v", h.Modifier, n)
	case n.Switch == nil:
		return nil, sasubnet.Lacksf("the SwitchInfo of %v", n)
	}
	return n.Switch, nil
}

func pkeyBlock(in *snapshot.Port, modifier uint32) (wire.Attribute, error) {
	p, block := in.FirstPlane(), int(modifier&0xffff)
	if in.Node.IsSwitch() {
		p = in.Node.Port(int(modifier >> 16))
	}
	switch {
	case p != nil && p.PKeys == nil:
		return nil, sasubnet.Lacksf("the P_Key table of %v", p)
	case p == nil || block >= sasubnet.PKeyBlocks(p):
		return nil, mad.StatusInvalidValue
	}
	return new(sasubnet.PKeyBlock(p, block)), nil
}
