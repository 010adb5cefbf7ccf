package metrics

import (
	"cmp"
	"slices"

	"github.com/madstack/madstack/internal/portid"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// talliedCounters are those from which a cable's counters are made.
var talliedCounters = [...]pm.Counter{
	pm.SymbolErrors, pm.RcvErrors, pm.LinkErrorRecoveries, pm.LinkIntegrityErrors, pm.LinkDowned, pm.XmitDiscards,
}

// A tally adds up the growth of one port's counters. A sum of the readings themselves
// would fall when one is reset or not read, which Prometheus takes for a large rise.
type tally struct {
	port        portid.ID // of the last reading; zero before the first
	last, grown [len(talliedCounters)]uint64
}

// add takes a reading, which may be nil.
func (t *tally) add(port portid.ID, c *pm.Counters) {
	if c == nil {
		return
	}
	for i, counter := range talliedCounters {
		value, _ := c.Value(counter)
		switch {
		case port != t.port: // these counts are of unknown age
		case value < t.last[i]: // it was reset
			t.grown[i] += value
		default:
			t.grown[i] += value - t.last[i]
		}
		t.last[i] = value
	}
	t.port = port
}

// A cable is a link as seen from its first end.
type cable struct {
	linkEnd
	tallies [2]tally // near and far
}

// joinEnds makes one cable of the two ends of each link, and carries on the tallies of earlier. Both lists are in order.
func joinEnds(ends []linkEnd, nodes directory, earlier []cable) []cable {
	cables := make([]cable, 0, len(ends)/2)
	for _, e := range ends {
		if nodes.isSecond(e.link) {
			if findEnd(ends, e.far) != nil {
				continue
			}
			e.near, e.far, e.port, e.peer = e.far, e.near, e.peer, e.port
		}
		cables = append(cables, cable{linkEnd: e})
	}
	byFirstEnd := func(a, b cable) int { return a.near.Compare(b.near) }
	slices.SortStableFunc(cables, byFirstEnd)
	cables = slices.CompactFunc(cables, func(a, b cable) bool { return a.near == b.near })
	for i := range cables {
		c := &cables[i]
		if j, found := slices.BinarySearchFunc(earlier, *c, byFirstEnd); found {
			c.tallies = earlier[j].tallies
		}
		c.tallies[0].add(c.near, countersOf(c.port))
		c.tallies[1].add(c.far, countersOf(c.peer))
	}
	return cables
}

// isSecond reports whether a cable goes by the far end of l. A switch comes
// first, so that a host's cable keeps its series when the adapter is replaced.
func (d directory) isSecond(l link) bool {
	if l.far == (portid.ID{}) {
		return false
	}
	isSwitch := func(id portid.ID) uint64 { return oneIf(d[id.Node].kind == wire.NodeSwitch) }
	return cmp.Or(cmp.Compare(isSwitch(l.near), isSwitch(l.far)), l.far.Compare(l.near)) < 0
}

// countAll takes the last readings as growth.
func (c *cable) countAll() {
	for i := range c.tallies {
		c.tallies[i].grown = c.tallies[i].last
	}
}

// grown returns each end's growth of some counters together, and whether either end was ever read.
func (c *cable) grown(counters ...pm.Counter) (near, far uint64, known bool) {
	for i, counter := range talliedCounters {
		if slices.Contains(counters, counter) {
			near, far = near+c.tallies[0].grown[i], far+c.tallies[1].grown[i]
		}
	}
	return near, far, cmp.Or(c.tallies[0].port, c.tallies[1].port) != portid.ID{}
}

// lowerState is the state of the end that is further from Active.
func (c *cable) lowerState() mad.PortState {
	if c.port != nil && c.peer != nil {
		return min(c.port.State, c.peer.State)
	}
	return c.state()
}

var cableFamilies = []family[cable]{
	{"madstack_cable_state", "gauge", "State of the cable's link: 0 unknown, 1 Down, 2 Init, 3 Armed, 4 Active.",
		func(c *cable) (uint64, bool) { return uint64(c.lowerState()), true }},
	{"madstack_cable_rate_bytes_per_second", "gauge", "Nominal rate in each direction, or 0 while the link is down.",
		func(c *cable) (uint64, bool) { return c.bytesPerSecond() }},
	{"madstack_cable_slow", "gauge", "Present while the link runs below what both ends support, by the rule of madtool check.",
		func(c *cable) (uint64, bool) {
			slow, _ := c.isSlow()
			return 1, slow
		}},
	{"madstack_cable_errors_total", "counter", "Physical errors that both ends have counted since the exporter started.",
		func(c *cable) (uint64, bool) {
			near, far, known := c.grown(pm.SymbolErrors, pm.RcvErrors, pm.LinkErrorRecoveries, pm.LinkIntegrityErrors)
			return near + far, known
		}},
	{"madstack_cable_downed_total", "counter", "Times that the link went down since the exporter started.",
		func(c *cable) (uint64, bool) {
			near, far, known := c.grown(pm.LinkDowned)
			return max(near, far), known // both ends count each time
		}},
	{"madstack_cable_discards_total", "counter", "Packets that both ends have dropped instead of sending since the exporter started.",
		func(c *cable) (uint64, bool) {
			near, far, known := c.grown(pm.XmitDiscards)
			return near + far, known
		}},
}
