package hosts

import (
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/nodename"
)

// A Group is hosts that share their leaves, each with its k-th port on the
// leaf of rail k. NVIDIA calls it a scalable unit.
type Group struct {
	// Hosts leaves out the storage and management hosts that use only a few of the leaves.
	Hosts []*Host
	Rails []Rail
}

// A Rail is where the hosts of a group have one of their ports.
type Rail struct {
	// Leaf is nil if the whole group lacks a rail that other groups of such hosts have.
	Leaf *snapshot.Node
	// Device is what most of the hosts call the adapter, such as "mlx5_2". It is untrusted text.
	Device string
}

func inferRails(hosts []*Host) (groups []*Group) {
	for _, set := range findLeafSets(hosts) {
		if g := set.group(); g != nil {
			groups = append(groups, g)
		}
	}
	alignRails(groups)
	return groups
}

// A railVote has what the hosts with all their ports agree on.
type railVote struct {
	rails    []Rail
	bySocket map[socket]int
	byCable  map[cable]int
	families map[string]bool
}

// A socket is a port as its host knows it.
type socket struct {
	device string
	number uint8
}

type cable struct {
	socket
	leaf *snapshot.Node
}

func cableOf(p *snapshot.Port) cable { return cable{socket{device(p.Node), p.Number}, p.Peer.Node} }

// family is the same for hosts whose names differ only in their numbers.
func family(h *Host) string { return shape(splitNumbers(nodename.Key(h.Name))) }

// group returns nil if the hosts do not agree on where each port goes.
func (s *leafSet) group() *Group {
	vote := s.vote()
	if vote == nil {
		return nil
	}
	var members []cabledHost
	sparse := 0 // members only by their names, with half of the rails at most
	for _, h := range s.hosts {
		if 2*len(s.portsOf(h)) > len(vote.rails) {
			members = append(members, h)
		} else if vote.families[family(h.Host)] {
			members, sparse = append(members, h), sparse+1
		}
	}
	if 2*sparse > len(members) {
		return nil // a few hosts with extra adapters, among others of their kind
	}
	g := &Group{Rails: vote.rails}
	for _, h := range members {
		if h.Group, h.Rails = g, s.portsOf(h); len(h.Rails) != len(g.Rails) {
			h.Rails = vote.assign(h.ports)
			g.adoptUnnamed(h.Rails)
		}
		g.Hosts = append(g.Hosts, h.Host)
	}
	return g
}

// vote returns nil unless two hosts or more have all their ports, and most of those agree on each rail.
func (s *leafSet) vote() *railVote {
	var counts []int
	for _, h := range s.hosts {
		if count := len(s.portsOf(h)); count >= len(s.leaves) {
			counts = append(counts, count)
		}
	}
	slices.Sort(counts)
	slices.Reverse(counts) // in a tie, cables are missing and not extra
	width, full := commonest(counts)
	if full < 2 {
		return nil
	}
	v := &railVote{bySocket: map[socket]int{}, byCable: map[cable]int{}, families: map[string]bool{}}
	leaves, cables := make([][]*snapshot.Node, width), make([][]cable, width)
	for _, h := range s.hosts {
		if ports := s.portsOf(h); len(ports) == width {
			v.families[family(h.Host)] = true
			for k, p := range ports {
				leaves[k], cables[k] = append(leaves[k], p.Peer.Node), append(cables[k], cableOf(p))
			}
		}
	}
	for k := range width {
		leaf, votes := commonest(leaves[k])
		if 2*votes <= full {
			return nil
		}
		cables[k] = slices.DeleteFunc(cables[k], func(c cable) bool { return c.leaf != leaf })
		for _, c := range cables[k] {
			v.byCable[c], v.bySocket[c.socket] = k, k
		}
		usual, _ := commonest(cables[k])
		v.rails = append(v.rails, Rail{leaf, usual.device})
	}
	return v
}

// assign finds the rails of a host that has too few ports, or too many, to go by their order.
func (v *railVote) assign(ports []*snapshot.Port) []*snapshot.Port {
	rails := make([]*snapshot.Port, len(v.rails))
	for _, fits := range []func(cable, int) bool{
		func(c cable, k int) bool { rail, ok := v.byCable[c]; return ok && rail == k },
		func(c cable, k int) bool { rail, ok := v.bySocket[c.socket]; return ok && rail == k },
		func(c cable, k int) bool { return c.leaf == v.rails[k].Leaf },
	} {
		for _, p := range ports {
			for k := range rails {
				if rails[k] == nil && fits(cableOf(p), k) && !slices.Contains(rails, p) {
					rails[k] = p
				}
			}
		}
	}
	return rails
}

// adoptUnnamed fills a host's empty rails with the unnamed adapters on the port number that it has on its other leaves.
func (g *Group) adoptUnnamed(rails []*snapshot.Port) {
	var numbers []uint8
	for _, p := range rails {
		if p != nil {
			numbers = append(numbers, p.Peer.Number)
		}
	}
	number, votes := commonest(numbers)
	for k, rail := range g.Rails {
		p := rail.Leaf.Port(int(number))
		if rails[k] == nil && votes == len(numbers) && p != nil && p.Peer != nil && HasFactoryName(p.Peer.Node) && !slices.Contains(rails, p.Peer) {
			rails[k] = p.Peer
		}
	}
}

// alignRails gives a group whose leaf is dead the rails of the other groups of its
// family, so that a rail has one number everywhere and the loss shows.
func alignRails(groups []*Group) {
	families := map[string][]*Group{}
	for _, g := range groups {
		key := family(g.Hosts[len(g.Hosts)/2])
		families[key] = append(families[key], g)
	}
	for _, groups := range families {
		var widths []int
		for _, g := range groups {
			widths = append(widths, len(g.Rails))
		}
		slices.Sort(widths)
		usual := widths[len(widths)/2]
		models := slices.DeleteFunc(slices.Clone(groups), func(g *Group) bool { return len(g.Rails) != usual })
		for _, g := range groups {
			for _, model := range models {
				if len(g.Rails) >= usual || 2*len(g.Rails) <= usual {
					break
				}
				g.widenTo(model)
			}
		}
	}
}

// widenTo does nothing unless model has all of g's devices, in the same order.
func (g *Group) widenTo(model *Group) {
	var missing []int
	for k, rail := range model.Rails {
		if own := k - len(missing); own == len(g.Rails) || g.Rails[own].Device != rail.Device {
			missing = append(missing, k)
		}
	}
	if len(g.Rails)+len(missing) != len(model.Rails) {
		return
	}
	for _, k := range missing {
		g.Rails = slices.Insert(g.Rails, k, Rail{Device: model.Rails[k].Device})
		for _, h := range g.Hosts {
			h.Rails = slices.Insert(h.Rails, k, nil)
		}
	}
}
