package sim

import (
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	smpVersion = 1
	smpDataAt  = 64
)

// A request is a Get or a Set before a node's subnet management agent. Its
// methods leave the answer in data. Their decoding cannot fail, as no attribute
// is longer than a block.
type request struct {
	in       *port // by which it came in
	set      bool
	attr     mad.AttrID
	modifier uint32
	data     *block
	key      mad.Key
}

// agentRequest returns the header of a MAD that a node's own agents serve. It
// reports false for one that is left to the host.
func (n *node) agentRequest(f *frame) (mad.Header, bool) {
	h, err := mad.ParseHeader(f[:])
	served := h.Class == mad.ClassPerf || n.isForVendorAgent(h) || h.Class.QP() == 0 && h.Attr != wire.AttrSMInfo
	return h, err == nil && served && (h.Method == mad.Get || h.Method == mad.Set)
}

// answerSMP turns a Get or a Set for the subnet management agent into its response.
func answerSMP(in *port, h mad.Header, frame *frame) {
	status := mad.StatusBadVersion
	if h.Version == smpVersion {
		r := request{in, h.Method == mad.Set, h.Attr, h.Modifier, (*block)(frame[smpDataAt:]), frame.mKey()}
		if !r.set {
			*r.data = block{}
		}
		status = r.serve()
	}
	h.Reply(status).Put(frame[:])
}

func (r *request) serve() mad.Status {
	n := r.in.node
	switch {
	case r.attr == wire.AttrLinearFT && n.isSwitch:
		return r.linearFT()
	case r.attr == wire.AttrMulticastFT && n.isSwitch:
		return r.multicastFT()
	case r.attr == wire.AttrSwitchInfo && n.isSwitch:
		return r.switchInfo()
	case r.attr == wire.AttrPortInfo:
		return r.portInfo()
	case r.attr == wire.AttrMellanoxPortInfo && n.mellanox:
		return r.mellanoxPortInfo()
	case r.attr == wire.AttrPortInfoExtended:
		return r.portInfoExtended()
	case r.attr == wire.AttrPKeyTable:
		return r.pkeyTable()
	case r.attr == wire.AttrGUIDInfo:
		return r.guidInfo()
	case r.attr == wire.AttrSLToVLTable:
		return r.slToVL()
	case r.attr == wire.AttrVLArbTable:
		return r.vlArbitration()
	case r.attr == wire.AttrLEDInfo:
		if r.set {
			_ = n.led.Decode(r.data[:])
		}
		n.led.Put(r.data[:])
	case r.attr == wire.AttrNodeInfo && !r.set:
		info := n.info(r.in)
		info.Put(r.data[:])
	case r.attr == wire.AttrNodeDescription && !r.set:
		copy(r.data[:], n.model.Description)
	default:
		return mad.StatusUnsupportedAttr
	}
	return 0
}

// infoPort returns the port whose settings are asked for, or nil. On a host, 0 means the one that the request came in by.
func (r *request) infoPort() *port {
	const managerFlags = 3 << 30 // by which a manager says that it knows the extended speeds
	number := r.modifier &^ managerFlags
	if number == 0 {
		return r.in.endPort()
	}
	return r.in.node.port(number)
}

// tablePort returns the port whose table is asked for, or nil. A host ignores the number.
func (r *request) tablePort(number uint32) *port {
	if r.in.node.isSwitch {
		return r.in.node.port(number)
	}
	return r.in
}

func (r *request) switchInfo() (status mad.Status) {
	if r.set {
		var want wire.SwitchInfo
		_ = want.Decode(r.data[:])
		status = r.in.node.setSwitchInfo(&want)
	}
	r.in.node.switchInfo.Put(r.data[:])
	return status
}

func (r *request) portInfo() (status mad.Status) {
	p := r.infoPort()
	if p == nil {
		return mad.StatusInvalidValue
	}
	var want wire.PortInfo
	if r.set {
		_ = want.Decode(r.data[:])
		status = p.setInfo(&want)
	}
	info := p.info
	info.LocalPort = r.in.number
	if !r.set && r.key != info.MKey && Protection(info.MKeyProtectBits) >= ProtectKey {
		info.MKey = 0
	}
	// The bit is an event, which only the response to its Set shows.
	info.ClientReregister = want.ClientReregister && status == 0 && info.CapabilityMask&wire.CapClientReregister != 0
	info.Put(r.data[:])
	return status
}

func (r *request) mellanoxPortInfo() mad.Status {
	p := r.infoPort()
	if p == nil {
		return mad.StatusInvalidValue
	}
	if r.set {
		var want wire.MellanoxPortInfo
		_ = want.Decode(r.data[:])
		p.mellanox.StateChangeEnable = want.StateChangeEnable
		p.mellanox.LinkSpeedEnabled = want.LinkSpeedEnabled & p.mellanox.LinkSpeedSupported
	}
	p.mellanox.Put(r.data[:])
	return 0
}
