package fabric

import "github.com/madstack/madstack/mad/wire"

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
			for _, p := range queue[0].Ports {
				if p.Peer != nil && p.Peer.Node.Type == wire.NodeSwitch && tiers[p.Peer.Node] == 0 {
					tiers[p.Peer.Node], queue = tiers[p.Node]+1, append(queue, p.Peer.Node)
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

// isLeaf does not count a spine that has a management host or two beside fuller leaves.
func isLeaf(n *Node, hosts map[*Node]int) bool {
	for _, p := range n.Ports {
		if p.Peer != nil && hosts[p.Peer.Node] > hosts[n] {
			return false
		}
	}
	return hosts[n] > 0
}
