package sim

import (
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/pm"
)

const (
	demoUptime      = 90 * time.Minute
	demoPacketBytes = 4122 // a full MTU and its headers
)

// PlantDemoCounters starts the traffic and the errors that [Demo] describes, on a
// fabric made from it, and gives its nodes and cables their vendor registers.
func (f *Fabric) PlantDemoCounters() error {
	return f.changeCable("plant the demo's counters", demoDirtyHost().String(), 1, func(host *port) error {
		*host.peer.tally(pm.SymbolErrors) = tally{base: 1873, perSecond: 3, since: time.Now()}
		*host.peer.tally(pm.FECUncorrectableBlocks) = tally{base: 624, perSecond: 1, since: time.Now()}
		*host.peer.tally(pm.FECCorrectedBlocks) = tally{base: 48_000_000, perSecond: 9000, since: time.Now()}
		*host.peer.tally(pm.FECCorrectedSymbols) = tally{base: 110_000_000, perSecond: 21_000, since: time.Now()}
		f.plantRegisters(host.peer)
		for a, b := range f.topology.Links() {
			f.plantTraffic(a, b)
			f.plantTraffic(b, a)
		}
		return nil
	})
}

// demoDirtyHost returns the GUID of "gpu07 mlx5_3", as a name map could give its name to another node.
func demoDirtyHost() mad.GUID { return Demo().Nodes[demoSpines+demoRails-1].Port(7).Peer.GUID }

// plantTraffic makes one direction of a cable carry a steady load that is its own.
func (f *Fabric) plantTraffic(from, to *fabric.Port) {
	grow := func(p *fabric.Port, perSecond uint64, counters ...pm.Counter) {
		for _, counter := range counters {
			*f.portOf(p).tally(counter) = tally{perSecond: perSecond, since: time.Now().Add(-demoUptime)}
		}
	}
	spread := (uint64(from.GUID)>>6 + 7*uint64(from.Number)) % 23
	percent, wait := 30+spread, 40*spread
	if from.Rate != from.Supported { // a slow link is full, and packets queue for it
		percent, wait = 94, 2_400_000+1000*spread
	}
	bytes := uint64(from.Rate.Mbps()) * 1e6 / 8 * percent / 100
	grow(from, bytes, pm.XmitBytes)
	grow(to, bytes, pm.RcvBytes)
	grow(from, bytes/demoPacketBytes, pm.XmitPackets, pm.UnicastXmitPackets)
	grow(to, bytes/demoPacketBytes, pm.RcvPackets, pm.UnicastRcvPackets)
	grow(from, wait, pm.XmitWait)
}
