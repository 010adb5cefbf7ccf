package sm

import (
	"maps"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A memory is what a master has given the hardware, so that a later sweep writes only what differs.
type memory struct {
	// ports has the end ports by GUID, absent ones too until their LID is needed.
	ports map[mad.GUID]knownPort
	// switches has those of the last sweep that took every write, by node GUID.
	switches map[mad.GUID]*knownSwitch
}

type knownPort struct {
	lid   mad.LID
	lmc   uint8
	pkeys []mad.PKey // nil while it is absent
}

// A knownSwitch holds the tables of a switch. They are replaced, never edited, as the SA reads them.
type knownSwitch struct {
	top       mad.LID
	blocks    blockIndex
	linear    []uint8
	multicast []wire.MulticastFT
}

// block returns a block of the linear table, or nil if that was not written.
func (k *knownSwitch) block(number uint16) []uint8 { return k.blocks.block(k.linear, number) }

// recall gives s what is known of the ports and switches that were neither reset nor changed by another manager.
func (m *memory) recall(s *subnet) {
	untouched := func(end *endPort) bool {
		info := end.port.Info
		return info.BaseLID == end.lid && info.SMLID == s.ends[0].lid && (info.State == mad.PortActive || isBasePort0(end.port))
	}
	for i := range s.ends {
		if end := &s.ends[i]; untouched(end) {
			end.pkeys = m.ports[end.port.GUID].pkeys
		}
	}
	switches := make(map[mad.GUID]*knownSwitch, len(s.switches))
	for _, sw := range s.switches {
		guid := sw.node.Info.NodeGUID
		known := m.switches[guid]
		if known == nil || known.top != sw.node.Switch.LinearFDBTop || !untouched(&s.ends[sw.end]) {
			known = new(knownSwitch)
		}
		switches[guid] = known
	}
	m.switches = switches
}

func (m *memory) rememberPorts(s *subnet) {
	if m.ports == nil {
		m.ports = make(map[mad.GUID]knownPort, len(s.ends))
	}
	maps.DeleteFunc(m.ports, func(_ mad.GUID, known knownPort) bool {
		for offset := range mad.LID(1) << known.lmc {
			if s.owner(known.lid+offset) != none {
				return true
			}
		}
		return false
	})
	for guid, absent := range m.ports {
		m.ports[guid] = knownPort{lid: absent.lid, lmc: absent.lmc}
	}
	for _, end := range s.ends {
		m.ports[end.port.GUID] = knownPort{end.lid, end.lmc, end.pkeys}
	}
}
