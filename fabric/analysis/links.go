package analysis

import (
	"fmt"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// checkLinks finds the links that are up, but not Active or slow.
func (c *checker) checkLinks() {
	var inactive []Finding
	cables := 0
	for a, b := range c.s.Links() {
		cables++
		if isStuck(a) || isStuck(b) {
			inactive = append(inactive, newFinding(InactiveLink, a, "the ends are %v and %v, not Active", a.State, b.State))
		}
		c.checkRate(a, b)
	}
	// With no subnet manager every link is stuck, and a list would bury the other findings.
	if cables > 1 && len(inactive) == cables {
		inactive = inactive[:1]
		inactive[0].Detail += fmt.Sprintf("; none of the %d links is Active", cables)
		c.add(inactive...)
		return
	}
	c.addInactive(inactive)
}

// addInactive makes one finding of the links of a switch that the manager has not brought up at all.
func (c *checker) addInactive(inactive []Finding) {
	folded := map[*snapshot.Node]bool{}
	for _, f := range inactive {
		if folded[f.Port.Node] || folded[f.Peer.Node] {
			continue
		}
		for _, end := range [...]*snapshot.Port{f.Port, f.Peer} {
			if ports := allStuckPorts(end.Node); len(ports) > 1 {
				f = newFinding(InactiveLink, ports[0], "the ends are %v and %v, not Active; none of the switch's %d links is Active",
					ports[0].State, ports[0].Peer.State, len(ports))
				f.Others, f.Hosts, folded[end.Node] = ports[1:], c.hostsOn(end.Node), true
				break
			}
		}
		c.add(f)
	}
}

// allStuckPorts returns a switch's cabled ports if none of their links is Active, and otherwise nil.
func allStuckPorts(n *snapshot.Node) (ports []*snapshot.Port) {
	for number := 1; number < len(n.Ports) && n.IsSwitch(); number++ {
		switch p := &n.Ports[number]; {
		case p.Peer == nil:
		case isStuck(p) || isStuck(p.Peer):
			ports = append(ports, p)
		default:
			return nil
		}
	}
	return ports
}

func isStuck(p *snapshot.Port) bool { return p.State != mad.PortActive && p.State != mad.PortNoChange }

func (c *checker) checkRate(a, b *snapshot.Port) {
	expected, slow := ExpectedRate(a)
	if !slow {
		return
	}
	runs := a.Rate
	if !isBelow(runs, expected) {
		runs = b.Rate
	}
	switch {
	case a.Supported.Mbps() > 0 && b.Supported.Mbps() > 0 || a.Info != nil:
		c.add(newFinding(SlowLink, a, "runs at %v, but both ends support %v", runs, expected))
	case a.Rate == expected || b.Rate == expected:
		c.add(newFinding(SlowLink, a, "runs at %v by one end, and at %v by the other", runs, expected))
	default:
		c.add(newFinding(SlowLink, a, "runs at %v, but another cable between the two runs at %v", runs, expected))
	}
}
