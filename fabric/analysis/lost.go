package analysis

import (
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
)

// A lostNode is a switch or a host that shows only in the ports that led to it.
type lostNode struct {
	ports []*snapshot.Port
	tier  int    // 0 for a host
	way   facing // of the ports
}

func (l lostNode) kind() string {
	if l.tier == 0 {
		return "host"
	}
	return "switch"
}

// findLostNodes groups ports that together have the footprint of a node, and marks them as explained.
// pick returns those of one footprint, a list for each node.
func (c *checker) findLostNodes(pick func(footprint) [][]*snapshot.Port) (lost []lostNode) {
	for _, foot := range c.footprints {
		for _, ports := range pick(foot) {
			c.explain(ports...)
			lost = append(lost, lostNode{ports, foot.tier, foot.way})
		}
	}
	return lost
}

// joinSides makes one of a switch that is missed both from below and from above.
func joinSides(lost []lostNode) []lostNode {
	for i := range lost {
		below := &lost[i]
		if below.way != facesUp {
			continue
		}
		if j := slices.IndexFunc(lost, func(l lostNode) bool { return l.way == facesDown && l.tier == below.tier && l.ports != nil }); j >= 0 {
			below.ports, lost[j].ports = append(below.ports, lost[j].ports...), nil
		}
	}
	return slices.DeleteFunc(lost, func(l lostNode) bool { return l.ports == nil })
}

// portsOfLostNodes returns the matching ports of a footprint, a list for each node that they led to.
func (c *checker) portsOfLostNodes(foot footprint, match func(*snapshot.Port) bool) (nodes [][]*snapshot.Port) {
	byNumber := map[uint8][]*snapshot.Port{}
	var all []*snapshot.Port
	untouched, exact := 0, true
	for _, n := range foot.switches {
		before := len(all)
		for number := 1; number < len(n.Ports); number++ {
			if p := &n.Ports[number]; match(p) && c.mayFace(p, foot.way) {
				all, byNumber[p.Number] = append(all, p), append(byNumber[p.Number], p)
			}
		}
		if len(all) == before {
			untouched++
		}
		if !isMost(len(foot.switches)-untouched, len(foot.switches)) {
			return nil
		}
		exact = exact && len(all)-before == foot.cables
	}
	// A node usually has the same port numbers on each of its switches.
	var numbers []uint8
	for number, ports := range byNumber {
		if isMost(len(ports), len(foot.switches)) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	if exact && (len(numbers) == foot.cables || foot.way != facesHost) {
		return [][]*snapshot.Port{all}
	}
	for bundle := range slices.Chunk(numbers, foot.cables) {
		if len(bundle) == foot.cables {
			nodes = append(nodes, slices.DeleteFunc(slices.Clone(all), func(p *snapshot.Port) bool { return !slices.Contains(bundle, p.Number) }))
		}
	}
	return nodes
}

// checkLostNodes finds the switches and hosts all of whose links went down.
func (c *checker) checkLostNodes() {
	failed := func(p *snapshot.Port) bool { return c.hasFailed(p) && !isDisabled(p) }
	lost := c.findLostNodes(func(foot footprint) [][]*snapshot.Port { return c.portsOfLostNodes(foot, failed) })
	// The counters may have been reset since, so a gap in the cabling counts too, as a weaker sign.
	for _, l := range joinSides(append(lost, c.findLostNodes(c.holeIn)...)) {
		f := newFinding(DownLink, l.ports[0], "%d links went down that seem to lead to one %s: %s", len(l.ports), l.kind(), c.listPorts(l.ports))
		f.Advice = "check that the " + l.kind() + " at the far end is up"
		if !slices.ContainsFunc(l.ports, func(p *snapshot.Port) bool { return signOfCable(p) != "" }) {
			f = newFinding(DownLink, l.ports[0], "%d ports are down where the cabling has room for just one switch: %s", len(l.ports), c.listPorts(l.ports))
			f.Severity, f.Advice = Warning, "check that switch's power, or accept the finding if there is none"
		}
		c.addLost(f, l)
	}
}

// holeIn returns the down ports of a footprint if one switch would fill them, and make
// its switches like the others of their tier or close a gap in a row of cables.
func (c *checker) holeIn(foot footprint) [][]*snapshot.Port {
	if foot.way == facesHost {
		return nil // hosts come and go, and most leaves have spare ports
	}
	first := foot.switches[0]
	use := c.portUse[c.classOf(first)]
	var inRow, likeOthers []*snapshot.Port
	for number := 1; number < len(first.Ports); number++ {
		if ports := c.downOnAll(foot.switches, number); ports != nil {
			if !slices.ContainsFunc(ports, func(p *snapshot.Port) bool { return !c.isGapInRow(p, foot) }) {
				inRow = append(inRow, ports...)
			}
			if used := use.facings[number][foot.way]; used >= len(ports) && isMost(used, use.switches-len(ports)) {
				likeOthers = append(likeOthers, ports...)
			}
		}
	}
	for _, ports := range [][]*snapshot.Port{inRow, likeOthers} {
		if len(ports) == foot.cables*len(foot.switches) {
			return [][]*snapshot.Port{ports}
		}
	}
	return nil
}

// downOnAll returns the ports of a number if all are down and unexplained, and otherwise nil.
func (c *checker) downOnAll(switches []*snapshot.Node, number int) (ports []*snapshot.Port) {
	for _, n := range switches {
		p := n.Port(number)
		if p == nil || !isDown(p) || isDisabled(p) || c.explained[p] {
			return nil
		}
		ports = append(ports, p)
	}
	return ports
}

func (c *checker) isGapInRow(p *snapshot.Port, foot footprint) bool {
	below, above := nextCabled(p, -1), nextCabled(p, 1)
	return c.facing(below) == foot.way && c.facing(above) == foot.way &&
		int(above.Number-below.Number) == foot.cables+1 && below.Peer.Node != above.Peer.Node
}

// addLost adds the finding for a lost node, with the hosts on the leaves that it served.
func (c *checker) addLost(f Finding, l lostNode) {
	f.Others = l.ports[1:]
	for _, p := range l.ports {
		if l.tier > 1 && c.layout.Tier(p.Node) == 1 {
			f.Hosts = append(f.Hosts, c.hostsOn(p.Node)...)
		}
	}
	if l.tier == 1 {
		c.lostLeaves = append(c.lostLeaves, len(c.report.Findings))
	}
	c.add(f)
}

// listPorts names the ports of several switches in a few words.
func (c *checker) listPorts(ports []*snapshot.Port) string {
	var nodes []*snapshot.Node
	for _, p := range ports {
		if !slices.Contains(nodes, p.Node) {
			nodes = append(nodes, p.Node)
		}
	}
	return portNumbers(ports) + " of " + listNodes(nodes)
}
