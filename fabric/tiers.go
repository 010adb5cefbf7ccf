package fabric

import (
	"slices"

	"github.com/madstack/madstack/mad/wire"
)

// switchTiers numbers each switch by its distance from the hosts: 1 for a leaf.
func switchTiers(t *Topology) map[*Node]int {
	hosts := make(map[*Node]int)
	for _, n := range t.Nodes {
		for i := range n.Ports {
			if peer := n.Ports[i].Peer; peer != nil && n.Type == wire.NodeSwitch && peer.Node.Type != wire.NodeSwitch {
				hosts[n]++
			}
		}
	}
	tiers := make(map[*Node]int)
	var queue []*Node
	climb := func() {
		for ; len(queue) > 0; queue = queue[1:] {
			for _, sw := range adjacentSwitches(queue[0]) {
				if tiers[sw] == 0 {
					tiers[sw], queue = tiers[queue[0]]+1, append(queue, sw)
				}
			}
		}
	}
	for _, n := range t.Nodes {
		if isLeaf(n, hosts) {
			tiers[n], queue = 1, append(queue, n)
		}
	}
	climb()
	for _, n := range t.Nodes {
		if n.Type == wire.NodeSwitch && tiers[n] == 0 { // no host can reach it
			tiers[n], queue = 1, append(queue, n)
			climb()
		}
	}
	return tiers
}

// isLeaf tells a leaf from a higher switch that has a management host or two.
func isLeaf(n *Node, hosts map[*Node]int) bool {
	const strayHosts = 2
	near := adjacentSwitches(n)
	if hosts[n] == 0 || slices.ContainsFunc(near, func(sw *Node) bool { return hosts[sw] > hosts[n] }) {
		return false
	}
	if hosts[n] > strayHosts || len(near) == 0 {
		return true
	}
	// A nearly empty leaf hangs from the same spines as a full one. A core switch joins those of several pods.
	full := slices.DeleteFunc(adjacentSwitches(near[0]), func(sw *Node) bool { return hosts[sw] <= strayHosts })
	return len(full) == 0 || slices.ContainsFunc(full, func(leaf *Node) bool {
		spines := adjacentSwitches(leaf)
		return !slices.ContainsFunc(near, func(sw *Node) bool { return !slices.Contains(spines, sw) })
	})
}

// adjacentSwitches lists the switch at the far end of each of n's cables that has one.
func adjacentSwitches(n *Node) (switches []*Node) {
	for _, p := range n.Ports {
		if p.Peer != nil && p.Peer.Node.Type == wire.NodeSwitch {
			switches = append(switches, p.Peer.Node)
		}
	}
	return switches
}
