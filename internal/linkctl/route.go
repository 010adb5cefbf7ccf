package linkctl

import (
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
)

// A cut has both ends of each link that goes down.
type cut map[*snapshot.Port]bool

func (c cut) add(p *snapshot.Port) {
	c[p] = true
	if p.Peer != nil {
		c[p.Peer] = true
	}
}

// anyLink reports whether SMPs can pass from p to a known port.
func anyLink(p *snapshot.Port) bool { return p.Peer != nil }

// activeLink reports whether data can.
func activeLink(p *snapshot.Port) bool {
	passes := func(end *snapshot.Port) bool { return end.State == mad.PortActive && !isDisabled(end) }
	return p.Peer != nil && passes(p) && passes(p.Peer)
}

// A route is a directed route, and the number of links of the cut that it crosses.
type route struct {
	path qp0.Path
	cuts int
}

// routes has a route for each end port that can be reached.
type routes map[*snapshot.Port]route

func (r routes) to(p *snapshot.Port) route { return r[p.EndPort()] }

// loses reports whether p can be reached now, and not after the cut.
func (r routes) loses(p *snapshot.Port) bool { return r.to(p).cuts > 0 }

// findRoutes returns the routes from an end port that cross the cut least often. The sweep's own will not do:
// they may lead over the very link that goes down.
func findRoutes(from *snapshot.Port, cut cut, usable func(*snapshot.Port) bool) routes {
	type arrival struct {
		end *snapshot.Port
		route
	}
	found := routes{}
	var beyond []arrival // what lies across one more link of the cut
	for queue := []arrival{{end: from}}; len(queue) > 0; queue, beyond = beyond, nil {
		for i := 0; i < len(queue); i++ {
			at := queue[i]
			if _, seen := found[at.end]; seen {
				continue
			}
			found[at.end] = at.route
			for p := range portsOf(at.end.Node) {
				switch {
				case p.EndPort() != at.end || !usable(p): // an adapter passes nothing from port to port
				case cut[p]:
					beyond = append(beyond, arrival{p.Peer.EndPort(), route{at.path.Then(p.Number), at.cuts + 1}})
				default:
					queue = append(queue, arrival{p.Peer.EndPort(), route{at.path.Then(p.Number), at.cuts}})
				}
			}
		}
	}
	return found
}

// viewpoint returns the local port. For a file that names none, it is the switch that keeps most links.
func viewpoint(s *snapshot.Snapshot, cut cut) (from *snapshot.Port) {
	if s.Origin != nil {
		return s.Origin
	}
	kept := map[*snapshot.Port]int{}
	for p := range s.Ports() {
		end := p.EndPort()
		if p.Peer != nil && !cut[p] {
			kept[end]++
		}
		if from == nil || kept[end] > kept[from] {
			from = end
		}
	}
	return from
}
