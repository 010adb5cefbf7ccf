package fabric

import (
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A socket names a port in two topologies. It goes by port GUID, as some saved forms lack node GUIDs.
type socket struct {
	guid   mad.GUID
	number uint8
}

func socketOf(p *Port) socket { return socket{p.GUID, p.Number} }

func (t *Topology) cabledPorts() map[socket]*Port {
	ports := map[socket]*Port{}
	for a, b := range t.Links() {
		ports[socketOf(a)], ports[socketOf(b)] = a, b
	}
	return ports
}

// hostFirst orders a cable's ends. It is the host that people say has moved.
func hostFirst(a, b *Port) [2]*Port {
	if a.Node.Type == wire.NodeSwitch && b.Node.Type != wire.NodeSwitch {
		return [2]*Port{b, a}
	}
	return [2]*Port{a, b}
}

// Compare finds the cables that are missing from current, new in it, or moved
// at one end since saved. A cable that leads to another node, as after an
// adapter was replaced, counts as moved.
func Compare(saved, current *Topology) (findings []Finding) {
	before, now := saved.cabledPorts(), current.cabledPorts()
	unchanged := func(p *Port, other map[socket]*Port) bool {
		twin := other[socketOf(p)]
		return twin != nil && socketOf(twin.Peer) == socketOf(p.Peer)
	}
	var changed [][2]*Port
	for a, b := range current.Links() {
		if !unchanged(a, before) {
			changed = append(changed, hostFirst(a, b))
		}
	}
	// Each old cable explains one new one, and every host gets its turn before any switch port.
	explained := map[*Port]bool{}
	for end := range 2 {
		changed = slices.DeleteFunc(changed, func(cable [2]*Port) bool {
			old := before[socketOf(cable[end])]
			if old == nil || explained[old] {
				return false
			}
			explained[old], explained[old.Peer] = true, true
			findings = append(findings, finding(MovedCable, cable[end], "used to lead to %s", current.describe(old.Peer)))
			return true
		})
	}
	for _, cable := range changed {
		findings = append(findings, finding(NewCable, cable[0], "is not in the saved topology"))
	}
	for a, b := range saved.Links() {
		if !unchanged(a, now) && !explained[a] {
			findings = append(findings, finding(MissingCable, hostFirst(a, b)[0], "is in the saved topology, but not in the fabric"))
		}
	}
	sortFindings(findings)
	return findings
}

// checkCabling does not call a cable missing whose link is up to a node that is silent.
func (s *Survey) checkCabling(saved *Topology) []Finding {
	unread := map[socket]bool{}
	for _, gap := range s.Gaps {
		unread[socketOf(gap.Port)] = true
	}
	return slices.DeleteFunc(Compare(saved, s.Topology), func(f Finding) bool {
		return f.Problem == MissingCable && (unread[socketOf(f.Port)] || unread[socketOf(f.Port.Peer)])
	})
}
