package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
)

// A pod is the switches of one class that hang from the same switches above.
type pod struct {
	switches []*snapshot.Node
	// uplinks and downlinks are how many most of them have.
	uplinks, downlinks int
	// parents has the switches above, each as often as most of them are cabled to it.
	parents []*snapshot.Node
}

// findPods joins the switches of a class that share a switch above.
func (c *checker) findPods() (pods []*pod) {
	type parentOf struct {
		parent *snapshot.Node
		class  switchClass
	}
	taken, visited := map[*snapshot.Node]bool{}, map[parentOf]bool{}
	for _, first := range c.s.Nodes {
		if !first.IsSwitch() || taken[first] {
			continue
		}
		class, members := c.classOf(first), []*snapshot.Node{first}
		taken[first] = true
		for i := 0; i < len(members); i++ {
			for _, parent := range c.neighbours(members[i], facesUp) {
				if visited[parentOf{parent, class}] {
					continue
				}
				visited[parentOf{parent, class}] = true
				for _, n := range c.neighbours(parent, facesDown) {
					if !taken[n] && c.classOf(n) == class {
						taken[n], members = true, append(members, n)
					}
				}
			}
		}
		if len(members) > 1 {
			pods = append(pods, c.newPod(members))
		}
	}
	return pods
}

// neighbours returns the node at the end of each of n's cables that faces that way.
func (c *checker) neighbours(n *snapshot.Node, way facing) (nodes []*snapshot.Node) {
	for number := range n.Ports {
		if p := &n.Ports[number]; c.facing(p) == way {
			nodes = append(nodes, p.Peer.Node)
		}
	}
	return nodes
}

func (c *checker) downlinks(n *snapshot.Node) int {
	return len(c.neighbours(n, facesDown)) + len(c.neighbours(n, facesHost))
}

func (c *checker) newPod(switches []*snapshot.Node) *pod {
	slices.SortFunc(switches, byIndex)
	uplinks, downlinks := map[int]int{}, map[int]int{}
	type nthCable struct {
		parent *snapshot.Node
		nth    int
	}
	cabled := map[nthCable]int{}
	for _, n := range switches {
		parents, cables := c.neighbours(n, facesUp), map[*snapshot.Node]int{}
		uplinks[len(parents)]++
		downlinks[c.downlinks(n)]++
		for _, parent := range parents {
			cables[parent]++
			cabled[nthCable{parent, cables[parent]}]++
		}
	}
	p := &pod{switches: switches}
	p.uplinks, _ = mostCommon(uplinks)
	p.downlinks, _ = mostCommon(downlinks)
	for cable := range maps.Keys(cabled) {
		if 2*cabled[cable] >= len(switches) {
			p.parents = append(p.parents, cable.parent)
		}
	}
	slices.SortFunc(p.parents, byIndex)
	return p
}

func byIndex(a, b *snapshot.Node) int { return cmp.Compare(a.Index, b.Index) }

// lackedParents returns a switch above for each cable that most of the pod has and n has not.
func (c *checker) lackedParents(n *snapshot.Node, in *pod) []*snapshot.Node {
	lacked := slices.Clone(in.parents)
	for _, parent := range c.neighbours(n, facesUp) {
		if i := slices.Index(lacked, parent); i >= 0 {
			lacked = slices.Delete(lacked, i, i+1)
		}
	}
	return lacked
}

// checkFailedUplinks makes one finding of the two ends of an uplink that went down.
func (c *checker) checkFailedUplinks() {
	for _, in := range c.pods {
		for _, n := range in.switches {
			for _, parent := range c.lackedParents(n, in) {
				lower, lowerFits := c.endOfLackedCable(n, parent, in.switches, facesUp)
				upper, upperFits := c.endOfLackedCable(parent, n, c.neighbours(n, facesUp), facesDown)
				both := c.isSuspect(lower) && c.isSuspect(upper)
				if both || lowerFits && c.isSuspect(lower) || upperFits && c.isSuspect(upper) {
					f := c.downLink(lower, upper)
					f.Hosts = c.hostsOn(n) // even if only one end is known
					c.add(f)
				}
			}
		}
	}
}

// endOfLackedCable guesses which down port of n led to far. The guess fits if a sibling has that
// cable on the same port. Failing that, it is n's only suspect port that may face that way, or nil.
func (c *checker) endOfLackedCable(n, far *snapshot.Node, siblings []*snapshot.Node, way facing) (end *snapshot.Port, fits bool) {
	var suspects []*snapshot.Port
	for number := 1; number < len(n.Ports); number++ {
		p := &n.Ports[number]
		if !isDown(p) || c.explained[p] {
			continue
		}
		if (end == nil || !c.isSuspect(end) && c.isSuspect(p)) && slices.ContainsFunc(siblings, func(sibling *snapshot.Node) bool {
			twin := sibling.Port(number)
			return twin != nil && twin.Peer != nil && twin.Peer.Node == far
		}) {
			end = p
		}
		if c.isSuspect(p) && c.mayFace(p, way) {
			suspects = append(suspects, p)
		}
	}
	if len(suspects) == 1 && !c.isSuspect(end) {
		return suspects[0], false
	}
	return end, end != nil
}

// checkUplinks finds the switches that have fewer uplinks than most of their pod, for no known cause.
func (c *checker) checkUplinks() {
	for _, in := range c.pods {
		for _, n := range in.switches {
			uplinks := len(c.neighbours(n, facesUp))
			if 2*uplinks < in.uplinks && 2*c.downlinks(n) < in.downlinks {
				continue // a small switch by design, such as one for management hosts
			}
			var vacant []*snapshot.Port
			accounted := 0
			for number := 1; number < len(n.Ports) && uplinks < in.uplinks; number++ {
				switch p := &n.Ports[number]; {
				case c.explained[p] && p.Peer == nil && slices.ContainsFunc(c.lackedParents(n, in), c.hasExplainedPort):
					accounted++
				case p.Peer != nil || !c.mayFace(p, facesUp):
				case c.explained[p] || c.isSuspect(p) || c.isUnknown(p):
					accounted++
				case c.isUplinkOnMost(in, number):
					vacant = append(vacant, p)
				}
			}
			if uplinks+accounted < in.uplinks {
				c.add(c.unevenUplinks(n, in, vacant))
			}
		}
	}
}

func (c *checker) hasExplainedPort(n *snapshot.Node) bool {
	for number := range n.Ports {
		if c.explained[&n.Ports[number]] {
			return true
		}
	}
	return false
}

// isUnknown reports whether a port with no peer may have one all the same.
func (c *checker) isUnknown(p *snapshot.Port) bool {
	return p.HasLink() || p.Info == nil && c.s.Source == snapshot.FromNodes
}

func (c *checker) isUplinkOnMost(in *pod, number int) bool {
	count := 0
	for _, n := range in.switches {
		if c.facing(n.Port(number)) == facesUp {
			count++
		}
	}
	return 2*count >= len(in.switches)
}

func (c *checker) unevenUplinks(n *snapshot.Node, in *pod, vacant []*snapshot.Port) Finding {
	f := newFinding(UnevenUplinks, &n.Ports[0], "has %s where its siblings have %d", howMany(len(c.neighbours(n, facesUp)), "uplink"), in.uplinks)
	if len(vacant) > 0 {
		f.Port, f.Others = vacant[0], vacant[1:]
		f.Detail += " (no link on " + portNumbers(vacant) + ")"
	}
	if lacked := slices.Compact(c.lackedParents(n, in)); len(lacked) > 0 {
		f.Detail += "; it lacks cables to " + listNodes(lacked)
	}
	f.Hosts = c.hostsOn(n)
	return f
}
