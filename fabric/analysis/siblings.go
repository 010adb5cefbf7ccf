package analysis

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
)

// A fabric is built of many like parts. With no baseline, what the others have is the best guess at what one lacks.

// A facing says what a switch's port leads to.
type facing uint8

const (
	facesOther facing = iota // nothing, or a switch of the same tier
	facesHost
	facesDown // a switch of a lower tier
	facesUp
	numFacings
)

func (c *checker) facing(p *snapshot.Port) facing {
	switch {
	case p == nil || p.Peer == nil:
		return facesOther
	case !p.Peer.Node.IsSwitch():
		return facesHost
	case c.layout.Tier(p.Peer.Node) < c.layout.Tier(p.Node):
		return facesDown
	case c.layout.Tier(p.Peer.Node) > c.layout.Tier(p.Node):
		return facesUp
	}
	return facesOther
}

// A switchClass is the switches of one tier and size.
type switchClass struct{ tier, ports int }

// portUse counts the switches of a class, and for each port number what it faces on them.
type portUse struct {
	switches int
	facings  [][numFacings]int
}

func (c *checker) classOf(n *snapshot.Node) switchClass {
	return switchClass{c.layout.Tier(n), len(n.Ports)}
}

func (c *checker) countPortUse() map[switchClass]*portUse {
	uses := map[switchClass]*portUse{}
	for _, n := range c.s.Nodes {
		if !n.IsSwitch() {
			continue
		}
		use := uses[c.classOf(n)]
		if use == nil {
			use = &portUse{facings: make([][numFacings]int, len(n.Ports))}
			uses[c.classOf(n)] = use
		}
		use.switches++
		for number := range n.Ports {
			use.facings[number][c.facing(&n.Ports[number])]++
		}
	}
	return uses
}

// mayFace reports whether a switch's port with no peer could face that way: as its number
// mostly does on like switches or, if none uses it, as a port beside it does.
func (c *checker) mayFace(p *snapshot.Port, way facing) bool {
	counts := c.portUse[c.classOf(p.Node)].facings[p.Number]
	if most := slices.Max(counts[facesHost:]); most > 0 {
		return counts[way] == most
	}
	return c.facing(nextCabled(p, -1)) == way || c.facing(nextCabled(p, 1)) == way
}

// A footprint is the switches to which a host is cabled, or those above or below
// a switch. A sibling of that node would be cabled to the same ones.
type footprint struct {
	switches []*snapshot.Node
	way      facing // of their ports
	tier     int    // of the node: 0 for a host
	cables   int    // to each of them
}

// findFootprints returns each footprint of several switches once: those of switches first, and the widest first.
func (c *checker) findFootprints() (all []footprint) {
	seen := map[string]bool{}
	add := func(ends []*snapshot.Node, way facing, tier int) {
		cables := len(ends)
		slices.SortFunc(ends, func(a, b *snapshot.Node) int { return cmp.Compare(a.Index, b.Index) })
		ends = slices.Compact(ends)
		key := []byte{byte(way)}
		for _, n := range ends {
			key = binary.AppendUvarint(key, uint64(n.Index))
		}
		if len(ends) > 1 && !seen[string(key)] {
			seen[string(key)] = true
			all = append(all, footprint{ends, way, tier, (cables + len(ends)/2) / len(ends)})
		}
	}
	for _, n := range c.s.Nodes {
		if !n.IsSwitch() {
			continue
		}
		var ends [numFacings][]*snapshot.Node
		for number := range n.Ports {
			if p := &n.Ports[number]; p.Peer != nil {
				ends[c.facing(p)] = append(ends[c.facing(p)], p.Peer.Node)
			}
		}
		add(ends[facesUp], facesDown, c.layout.Tier(n))
		add(ends[facesDown], facesUp, c.layout.Tier(n))
	}
	slices.SortStableFunc(all, func(a, b footprint) int { return cmp.Compare(len(b.switches), len(a.switches)) })
	for _, h := range c.layout.Hosts {
		var leaves []*snapshot.Node
		for _, p := range h.Ports() {
			if p.Peer != nil && p.Peer.Node.IsSwitch() {
				leaves = append(leaves, p.Peer.Node)
			}
		}
		add(leaves, facesHost, 0)
	}
	return all
}

// mostCommon returns the value that is counted most often, and its count. Of several, it returns the greatest.
func mostCommon[T cmp.Ordered](counts map[T]int) (best T, most int) {
	for value, count := range counts {
		if count > most || count == most && value > best {
			best, most = value, count
		}
	}
	return best, most
}

// isMost reports whether part is three quarters of whole, or more.
func isMost(part, whole int) bool { return 4*part >= 3*whole }
