package sm

import (
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A memory is what a master has given the hardware, so that a later sweep writes only what differs.
type memory struct {
	// settled means that the hardware was as the published snapshot says, so that a light sweep may start from it.
	settled bool
	// routed means that the published tables are the present engine's.
	routed bool
	prefix mad.GIDPrefix

	// lids has the end ports by GUID, absent ones too until their LIDs are needed.
	lids                  map[mad.GUID]LIDRange
	lidsLoaded, lidsSaved bool
	// pkeys has the table that each port was last given. An absent port's stays.
	pkeys map[portid.ID][]mad.PKey
	// switches has those of the last sweep, by node GUID.
	switches map[mad.GUID]*knownSwitch
}

// A knownSwitch holds the tables of a switch that took every write. They are replaced, never edited, as the SA reads them.
type knownSwitch struct {
	top       mad.LID
	linear    *snapshot.Table
	multicast []wire.MulticastFT
	// unverified means that PortStateChange was cleared after the ports were read,
	// so a link that changed in between left no sign but its trap.
	unverified bool
}

// recall gives s the tables of the ports and switches that were neither reset nor changed by another manager.
func (m *memory) recall(s *snapshot.Snapshot) {
	untouched := func(p *snapshot.Port) bool {
		end := p.EndPort()
		return end.Info.BaseLID == end.LID && end.Info.SMLID == s.Origin.LID && (p.Info.State == mad.PortActive || isBasePort0(p))
	}
	for p := range usedPorts(s) {
		if p.PKeys = nil; untouched(p) {
			p.PKeys = m.pkeys[portid.Of(p)]
		}
	}
	switches := make(map[mad.GUID]*knownSwitch, len(m.switches))
	for _, n := range switchesOf(s) {
		known := m.switches[n.Info.NodeGUID]
		if known == nil || known.top != n.Switch.LinearFDBTop || !untouched(&n.Ports[0]) {
			known = new(knownSwitch)
		}
		switches[n.Info.NodeGUID], n.Forwarding = known, known.linear
	}
	m.switches = switches
}

// forgetUnverified notes that the ports of every switch are being read.
func (m *memory) forgetUnverified() {
	for _, known := range m.switches {
		known.unverified = false
	}
}
