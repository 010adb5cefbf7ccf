package hosts

import (
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
)

// maxRails bounds the work for a name that very many adapters share.
const maxRails = 64

// A cabledHost is a host with those of its ports that lead to a switch.
type cabledHost struct {
	*Host
	ports []*snapshot.Port
}

// A leafSet is leaves that serve the same hosts, with the hosts that have most of their cables there.
type leafSet struct {
	leaves map[*snapshot.Node]bool
	hosts  []cabledHost
}

// portsOf returns the ports of h that lead to the set.
func (s *leafSet) portsOf(h cabledHost) []*snapshot.Port {
	return slices.DeleteFunc(slices.Clone(h.ports), func(p *snapshot.Port) bool { return !s.leaves[p.Peer.Node] })
}

// cabledHosts also returns, for each leaf, the leaves of each host on it that has several.
func cabledHosts(hosts []*Host) (cabled []cabledHost, leavesOf map[*snapshot.Node][][]*snapshot.Node) {
	leavesOf = map[*snapshot.Node][][]*snapshot.Node{}
	for _, h := range hosts {
		ports := slices.DeleteFunc(h.Ports(), func(p *snapshot.Port) bool { return p.Peer == nil || !p.Peer.Node.IsSwitch() })
		if len(ports) == 0 || len(ports) > maxRails {
			continue
		}
		cabled = append(cabled, cabledHost{h, ports})
		var leaves []*snapshot.Node
		for _, p := range ports {
			if !slices.Contains(leaves, p.Peer.Node) {
				leaves = append(leaves, p.Peer.Node)
			}
		}
		for _, leaf := range leaves {
			if len(leaves) > 1 {
				leavesOf[leaf] = append(leavesOf[leaf], leaves)
			}
		}
	}
	return cabled, leavesOf
}

// findLeafSets joins two leaves if they share most of their hosts, so that one stray cable joins nothing.
func findLeafSets(hosts []*Host) (sets []*leafSet) {
	cabled, leavesOf := cabledHosts(hosts)
	setOf := map[*snapshot.Node]*leafSet{}
	var join func(*leafSet, *snapshot.Node)
	join = func(set *leafSet, leaf *snapshot.Node) {
		set.leaves[leaf], setOf[leaf] = true, set
		shared := map[*snapshot.Node]int{}
		for _, other := range slices.Concat(leavesOf[leaf]...) {
			shared[other]++
		}
		for other, count := range shared {
			if setOf[other] == nil && count > 1 && 2*count > max(len(leavesOf[leaf]), len(leavesOf[other])) {
				join(set, other)
			}
		}
	}
	for _, h := range cabled {
		var candidates []*leafSet
		for _, p := range h.ports {
			if setOf[p.Peer.Node] == nil {
				join(&leafSet{leaves: map[*snapshot.Node]bool{}}, p.Peer.Node)
			}
			if set := setOf[p.Peer.Node]; len(set.leaves) > 1 {
				candidates = append(candidates, set)
			}
		}
		if set, votes := commonest(candidates); votes > 0 {
			if set.hosts = append(set.hosts, h); len(set.hosts) == 1 {
				sets = append(sets, set)
			}
		}
	}
	return sets
}

// commonest returns the value that occurs most often, and how often. Of equals, it returns the first.
func commonest[T comparable](values []T) (winner T, votes int) {
	counts := map[T]int{}
	for _, v := range values {
		counts[v]++
	}
	for _, v := range values {
		if counts[v] > votes {
			winner, votes = v, counts[v]
		}
	}
	return winner, votes
}
