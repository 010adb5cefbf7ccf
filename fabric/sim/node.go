package sim

import (
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// The capacities of the simulated devices, which are typical of real ones.
const (
	unicastCap       = uint16(mad.MaxUnicastLID) + 1
	multicastCap     = 4096
	hostPKeyCap      = 128
	switchPKeyCap    = 8
	externalPKeyCap  = 32
	hostGUIDCap      = 32
	switchGUIDCap    = 1
	vlArbCap         = 8
	eightVLs         = 4 // as PortInfo codes it
	revision         = 0xa0
	firmwareRespTime = 16 // about a quarter of a second
)

// A node is one switch, adapter or router.
type node struct {
	fabric   *Fabric
	model    *fabric.Node
	ports    []port // by number; only a switch uses element 0
	isSwitch bool
	mellanox bool // it has Mellanox's ExtendedPortInfo
	led      wire.LEDInfo

	revision     uint32
	partitionCap uint16 // of each end port

	silent       bool
	directedOnly bool // its agent ignores LID-routed SMPs
	counterModel CounterModel
	vendor       vendorAgent
	queue        *agentQueue // nil until an SMP has to wait

	switchInfo wire.SwitchInfo
	routes     routeTable
	stored     map[blockKey]*block // only those that were set
}

func newNode(f *Fabric, model *fabric.Node) *node {
	n := &node{
		fabric:   f,
		model:    model,
		ports:    make([]port, len(model.Ports)),
		isSwitch: model.Type == wire.NodeSwitch,
		mellanox: model.VendorID == wellknown.MellanoxOUI,

		revision:     revision,
		partitionCap: hostPKeyCap,
	}
	if n.isSwitch {
		n.partitionCap = switchPKeyCap
		n.switchInfo = wire.SwitchInfo{
			LinearFDBCap: unicastCap, MulticastFDBCap: multicastCap, PortStateChange: true,
			PartitionEnforcementCap: externalPKeyCap, InboundEnforcementCap: true, OutboundEnforcementCap: true,
			EnhancedPort0: model.EnhancedPort0,
		}
	}
	typical := typicalRate(model)
	for i := range n.ports {
		p := &n.ports[i]
		p.node, p.number = n, uint8(i)
		p.powerOn(&model.Ports[i], typical)
		n.mellanox = n.mellanox || p.mellanox.LinkSpeedSupported != 0
	}
	return n
}

// port returns the port with the given number, or nil.
func (n *node) port(number uint32) *port {
	if number >= uint32(len(n.ports)) || number == 0 && !n.isSwitch {
		return nil
	}
	return &n.ports[number]
}

// info returns the NodeInfo for a request that came in by a port of n.
func (n *node) info(in *port) wire.NodeInfo {
	end := in.endPort()
	return wire.NodeInfo{
		BaseVersion: 1, ClassVersion: smpVersion, NodeType: n.model.Type, NumPorts: uint8(n.model.NumPorts()),
		SystemImageGUID: n.model.SystemImageGUID, NodeGUID: n.model.GUID, PortGUID: end.guid(),
		PartitionCap: n.partitionCap, DeviceID: n.model.DeviceID, Revision: n.revision,
		LocalPort: in.number, VendorID: mad.OUI(n.model.VendorID),
	}
}

func (n *node) setSwitchInfo(want *wire.SwitchInfo) mad.Status {
	top := want.MulticastFDBTop
	// A top just below the first multicast LID, or of zero, empties the table or switches the limit off.
	if uint16(want.LinearFDBTop) >= unicastCap || top != 0 && (top < mad.MaxUnicastLID || top >= mad.MinMulticastLID+multicastCap) {
		return mad.StatusInvalidValue
	}
	s := &n.switchInfo
	s.LinearFDBTop, s.MulticastFDBTop, s.Lifetime = want.LinearFDBTop, top, want.Lifetime
	s.DefaultPort = want.DefaultPort
	s.DefaultMulticastPrimaryPort = want.DefaultMulticastPrimaryPort
	s.DefaultMulticastNotPrimaryPort = want.DefaultMulticastNotPrimaryPort
	s.PortStateChange = s.PortStateChange && !want.PortStateChange
	return 0
}

// exit returns the port to which a switch forwards lid, or nil.
func (n *node) exit(lid mad.LID) *port {
	if lid > n.switchInfo.LinearFDBTop {
		return nil
	}
	return n.port(uint32(n.routes.lookUp(lid)))
}
