package sim

import (
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/internal/softmad"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	endPortCaps = wire.CapTrap | wire.CapMaskNotice | wire.CapSLMapping | wire.CapLEDInfo | wire.CapSystemImageGUID
	switchCaps  = endPortCaps | wire.CapMulticastFDBTop
	hostCaps    = endPortCaps | wire.CapClientReregister
)

// A port is one port of a node.
type port struct {
	node      *node
	peer      *port           // the far end of the cable, or nil
	device    *softmad.Device // nil until needed
	pkeys     []mad.PKey      // nil until set
	info      wire.PortInfo
	mellanox  wire.MellanoxPortInfo
	cable     wire.LinkRate // the best that the cable lets it run at
	number    uint8
	unplugged bool
}

// powerOn needs the port 0 of a switch to come before its other ports.
func (p *port) powerOn(model *fabric.Port, typical wire.LinkRate) {
	p.info = wire.PortInfo{
		State: mad.PortDown, PhysState: wire.PhysPolling, LinkDownDefaultState: wire.PhysPolling,
		MTUCap: wire.MTU4096, NeighborMTU: wire.MTU4096, VLCap: eightVLs, OperationalVLs: eightVLs,
		VLArbHighCap: vlArbCap, VLArbLowCap: vlArbCap,
	}
	if p.isEndPort() {
		p.info.GIDPrefix, p.info.RespTime = mad.DefaultGIDPrefix, firmwareRespTime
		p.info.BaseLID, p.info.LMC = model.LID, model.LMC
		p.info.CapabilityMask, p.info.GUIDCap = hostCaps, hostGUIDCap
		if p.node.isSwitch {
			p.info.CapabilityMask, p.info.GUIDCap = switchCaps, switchGUIDCap
		}
	}
	p.fitRates(model, typical)
	if model.Peer != nil || p.number == 0 {
		p.info.State, p.info.PhysState = mad.PortInit, wire.PhysLinkUp
		p.runAt(p.cable)
	}
	if p.isBasePort0() {
		p.info.State, p.info.VLArbHighCap, p.info.VLArbLowCap = mad.PortActive, 0, 0
	}
}

// endPort returns the port that holds p's address.
func (p *port) endPort() *port {
	if p.node.isSwitch {
		return &p.node.ports[0]
	}
	return p
}

func (p *port) isEndPort() bool { return p.endPort() == p }

// isBasePort0 reports whether p is a switch's management port of the kind that has no link state.
func (p *port) isBasePort0() bool { return p.number == 0 && !p.node.switchInfo.EnhancedPort0 }

func (p *port) guid() mad.GUID { return p.node.model.Ports[p.number].GUID }

func (p *port) pathMask() mad.LID { return 1<<p.info.LMC - 1 }

// lid returns the LID of an end port that has the given path bits.
func (p *port) lid(pathBits uint8) mad.LID {
	if p.info.BaseLID == 0 {
		return 0
	}
	return p.info.BaseLID | mad.LID(pathBits)&p.pathMask()
}

// owns reports whether an end port answers to lid.
func (p *port) owns(lid mad.LID) bool {
	return p.info.BaseLID != 0 && (lid^p.info.BaseLID)&^p.pathMask() == 0
}

// setInfo applies a Set of PortInfo: all of it, or none if a value is invalid.
func (p *port) setInfo(want *wire.PortInfo) mad.Status {
	next := p.info
	if p.isEndPort() && !setAddress(&next, want) {
		return mad.StatusInvalidValue
	}
	if p.isBasePort0() {
		p.info = next
		return 0
	}
	if !canEnter(p.info.State, want.State) || want.PhysState > wire.PhysDisabled || !setLink(&next, want) || !setEnabled(&next, want) {
		return mad.StatusInvalidValue
	}
	if !p.isEndPort() {
		next.PartitionEnforcementInbound = want.PartitionEnforcementInbound
		next.PartitionEnforcementOutbound = want.PartitionEnforcementOutbound
	}
	p.info = next
	switch {
	case p.number == 0 && want.State == mad.PortDown:
		p.info.State = mad.PortInit
	case p.number != 0 && want.PhysState != wire.PhysNoChange:
		p.info.PhysState = want.PhysState
		p.retrain()
	case want.State == mad.PortDown:
		p.retrain()
	case want.State != mad.PortNoChange:
		p.info.State = want.State
	}
	return 0
}

// canEnter reports whether a subnet manager may ask for a change of state.
func canEnter(from, to mad.PortState) bool {
	switch to {
	case mad.PortNoChange, mad.PortDown:
		return true
	case mad.PortArmed:
		return from == mad.PortInit
	case mad.PortActive:
		return from == mad.PortArmed
	}
	return false
}

// setAddress copies the fields that only an end port has, and reports whether they are valid.
func setAddress(info, want *wire.PortInfo) bool {
	info.GIDPrefix, info.BaseLID, info.LMC = want.GIDPrefix, want.BaseLID, want.LMC
	info.SMLID, info.SMSL, info.SubnetTimeout = want.SMLID, want.SMSL, want.SubnetTimeout
	info.MKey, info.MKeyLeasePeriod, info.MKeyProtectBits = want.MKey, want.MKeyLeasePeriod, want.MKeyProtectBits
	info.MKeyViolations, info.PKeyViolations, info.QKeyViolations = want.MKeyViolations, want.PKeyViolations, want.QKeyViolations
	info.InitTypeReply = want.InitTypeReply
	return want.BaseLID <= mad.MaxUnicastLID && want.SMLID <= mad.MaxUnicastLID
}

// setLink copies the settings of the link layer, and reports whether they are valid.
func setLink(info, want *wire.PortInfo) bool {
	info.NeighborMTU, info.VLHighLimit = want.NeighborMTU, want.VLHighLimit
	info.VLStallCount, info.HOQLife = want.VLStallCount, want.HOQLife
	info.LocalPhyErrors, info.OverrunErrors = want.LocalPhyErrors, want.OverrunErrors
	if want.OperationalVLs != 0 {
		info.OperationalVLs = want.OperationalVLs
	}
	if want.LinkDownDefaultState != wire.PhysNoChange {
		info.LinkDownDefaultState = want.LinkDownDefaultState
	}
	return want.NeighborMTU >= wire.MTU256 && want.NeighborMTU <= info.MTUCap &&
		want.OperationalVLs <= info.VLCap && want.LinkDownDefaultState <= wire.PhysPolling
}

// retrain takes the link down, and brings it back to Init if both ends are willing.
func (p *port) retrain() {
	p.goDown()
	peer := p.peer
	if peer == nil {
		return
	}
	peer.goDown()
	here, there := p.info.PhysState, peer.info.PhysState
	// A polling port wakes one that sleeps.
	if p.unplugged || here == wire.PhysDisabled || there == wire.PhysDisabled || here == wire.PhysSleep && there == wire.PhysSleep {
		return
	}
	if rate, ok := negotiate(p, peer); ok {
		p.comeUp(rate)
		peer.comeUp(rate)
	}
}

func (p *port) goDown() {
	if p.info.PhysState == wire.PhysLinkUp {
		p.info.PhysState = p.info.LinkDownDefaultState
	}
	p.enter(mad.PortDown)
}

func (p *port) comeUp(rate wire.LinkRate) {
	p.info.PhysState = wire.PhysLinkUp
	p.runAt(rate)
	p.enter(mad.PortInit)
}

// enter makes a change of state that the link caused, which a switch notes and reports.
func (p *port) enter(state mad.PortState) {
	changed := p.info.State != state
	p.info.State = state
	if changed {
		p.reportChange()
	}
}

func (p *port) reportChange() {
	if n := p.node; n.isSwitch {
		n.switchInfo.PortStateChange = true
		n.fabric.raise(p.endPort(), wire.TrapLinkState)
	}
}
