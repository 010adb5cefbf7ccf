package sm

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// OpenSM's defaults, which applications have come to expect.
const (
	packetLifetime wire.TimeCode = 18 // about a second
	// leafQueueLifetime is shorter, so that a stuck adapter does not hold up the fabric.
	leafQueueLifetime wire.TimeCode = 16
	stallCount        uint8         = 7
	errorThreshold    uint8         = 8
)

const (
	// knowsExtendedSpeeds, in the modifier of a Set(PortInfo), lets a port keep its speeds above QDR.
	knowsExtendedSpeeds = 1 << 31
	// A link that was taken down gets this long to return.
	linkPause, maxLinkPauses = 100 * time.Millisecond, 20
)

// matchLinks gives both ends of each new link the MTU and the VLs that they share. A port may
// check these only in Init, so they get a Set of their own. A port that is in use keeps them.
func (p *programmer) matchLinks() {
	var adapters []*snapshot.Port
	for port := range usedPorts(p.Snapshot) {
		if want := matched(port); want == *port.Info {
			continue
		} else if port.Node.IsSwitch() {
			p.setPort(port, want)
		} else {
			adapters = append(adapters, port)
		}
	}
	p.wait()
	// An adapter shares out its buffers when the link starts, so OpenSM, too, starts it again.
	for _, port := range adapters {
		want := matched(port)
		want.State = mad.PortDown
		p.setPort(port, want)
	}
	p.wait()
	for pauses := 0; p.fatal == nil; pauses++ {
		adapters = slices.DeleteFunc(adapters, func(a *snapshot.Port) bool { return a.Info.State != mad.PortDown && *a.Info == matched(a) })
		if len(adapters) == 0 || pauses == maxLinkPauses {
			return // arming the rest will fail
		}
		select {
		case <-p.ctx.Done():
		case <-time.After(linkPause):
		}
		for _, port := range adapters {
			c := p.portInfoCall(port)
			c.refused = isSilence
			p.get(c, uint32(port.Number))
		}
		p.wait()
	}
}

func isSilence(_ *snapshot.Port, err error) bool { return errors.Is(err, mad.ErrTimeout) }

// matched returns a port's PortInfo, with the MTU and the VLs that it should have.
func matched(port *snapshot.Port) wire.PortInfo {
	want := *port.Info
	if want.State != mad.PortInit || isBasePort0(port) {
		return want
	}
	want.NeighborMTU, want.OperationalVLs = linkLimits(port.Info)
	if port.Peer != nil {
		mtu, vls := linkLimits(port.Peer.Info)
		want.NeighborMTU, want.OperationalVLs = min(want.NeighborMTU, mtu), min(want.OperationalVLs, vls)
	}
	return want
}

// linkLimits returns the most that a port allows. An MTU that it does not state limits nothing.
func linkLimits(info *wire.PortInfo) (mtu wire.MTU, vls uint8) {
	if mtu, vls = info.MTUCap, info.VLCap; mtu.Bytes() == 0 {
		mtu = wire.MTU4096
	}
	if info.State > mad.PortInit {
		mtu, vls = min(mtu, cmp.Or(info.NeighborMTU, mtu)), min(vls, cmp.Or(info.OperationalVLs, vls))
	}
	return mtu, vls
}

// armPorts gives the ports their addresses and settings, and arms those that are new.
func (p *programmer) armPorts() {
	for port := range usedPorts(p.Snapshot) {
		want := *port.Info
		if want.State <= mad.PortInit && !isBasePort0(port) {
			arm(port, &want)
		}
		if port == port.EndPort() {
			want.BaseLID, want.LMC, want.GIDPrefix = port.LID, port.LMC, p.prefix
			want.SMLID, want.SMSL, want.SubnetTimeout = p.Origin.LID, 0, packetLifetime
			// A host that was up before this master knew it must join its groups again.
			want.ClientReregister = p.strangers[port] && port.Info.State == mad.PortActive && want.CapabilityMask&wire.CapClientReregister != 0
		} else {
			// Only a port that faces an adapter, and has room for all its keys, has a table.
			want.PartitionEnforcementInbound = port.PKeys != nil && port.Node.Switch.InboundEnforcementCap
			want.PartitionEnforcementOutbound = port.PKeys != nil && port.Node.Switch.OutboundEnforcementCap
		}
		p.setPort(port, want)
	}
	p.confirm(mad.PortArmed)
}

func arm(port *snapshot.Port, want *wire.PortInfo) {
	want.State, want.LocalPhyErrors, want.OverrunErrors = mad.PortArmed, errorThreshold, errorThreshold
	if port.Node.IsSwitch() && port.Peer != nil {
		want.VLStallCount, want.HOQLife = stallCount, packetLifetime
		if !port.Peer.Node.IsSwitch() {
			want.HOQLife = leafQueueLifetime
		}
	}
}

func (p *programmer) activatePorts() {
	for port := range usedPorts(p.Snapshot) {
		if want := *port.Info; want.State == mad.PortArmed && !isBasePort0(port) {
			want.State = mad.PortActive
			p.setPort(port, want)
		}
	}
	p.confirm(mad.PortActive)
}

// setPort writes want, unless the port has it already. It adds the M_Key, or the port would lose it.
func (p *programmer) setPort(port *snapshot.Port, want wire.PortInfo) {
	key := p.keys[port]
	if port == port.EndPort() {
		key = cmp.Or(p.mKey, key)
	}
	if want == *port.Info && key == p.keys[port] {
		return
	}
	set, c := want.ForSet(), p.portInfoCall(port)
	set.MKey, set.ClientReregister = key, want.ClientReregister
	switch want.State {
	case port.Info.State:
	case mad.PortDown:
		set.State, c.refused = want.State, isSilence // the answer can go down with the link
	default:
		set.State, c.refused = want.State, p.confirmLater
	}
	modifier := uint32(port.Number)
	if port.EndPort().Info.CapabilityMask&wire.CapExtendedSpeeds != 0 {
		modifier |= knowsExtendedSpeeds
	}
	p.set(c, &set, modifier)
}

// confirmLater puts off the verdict on a refused change of state. If the answer to a
// Set is lost, the port refuses the retry because it has already obeyed.
func (p *programmer) confirmLater(port *snapshot.Port, err error) bool {
	if !errors.Is(err, mad.StatusInvalidValue) {
		return false
	}
	p.unconfirmed = append(p.unconfirmed, snapshot.Gap{Port: port, Err: err})
	return true
}

// confirm reads the unconfirmed ports, and fails those that have not reached state.
func (p *programmer) confirm(state mad.PortState) {
	p.wait()
	for _, d := range p.unconfirmed {
		p.get(p.portInfoCall(d.Port), uint32(d.Port.Number))
	}
	p.wait()
	for _, d := range p.unconfirmed {
		if d.Port.Info.State < state {
			p.fail(d.Port, d.Err)
		}
	}
	p.unconfirmed = nil
}
