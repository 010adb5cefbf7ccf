package linkctl

import (
	"fmt"
	"math/big"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

func (a *assessor) checkSwitches() {
	var lastUplink, unreachable []string
	for _, n := range a.s.Nodes {
		if !n.IsSwitch() {
			continue
		}
		all, lost := a.countUplinks(n)
		if lost > 0 {
			what := fmt.Sprintf("%d of %d uplinks of %s", lost, all, nodeName(n))
			if below := a.hostsBelow(n, map[*snapshot.Node]bool{}); len(below) > 0 {
				a.Losses = append(a.Losses, Loss{Hosts: hosts.Fold(below), What: what})
			}
		}
		if lost > 0 && lost == all && a.layout.Tier(n) == 1 {
			lastUplink = append(lastUplink, nodeName(n))
		} else if a.routes.loses(&n.Ports[0]) {
			unreachable = append(unreachable, nodeName(n))
		}
	}
	if len(lastUplink) > 0 {
		a.objectf("it cuts the last uplink of %s", hosts.Fold(lastUplink))
	}
	if len(unreachable) > 0 {
		a.objectf("it cuts the path from here to %s", hosts.Fold(unreachable))
	}
}

// countUplinks includes the links within a tier, which are all that a fabric without spines has.
func (a *assessor) countUplinks(n *snapshot.Node) (all, lost int) {
	for p := range portsOf(n) {
		if a.usable(p) && p.Peer.Node != n && a.layout.Tier(p.Peer.Node) >= a.layout.Tier(n) {
			all++
			if a.cut[p] {
				lost++
			}
		}
	}
	return all, lost
}

func (a *assessor) hostsBelow(n *snapshot.Node, seen map[*snapshot.Node]bool) (names []string) {
	seen[n] = true
	if !n.IsSwitch() {
		return []string{a.hostName(n)}
	}
	for p := range portsOf(n) {
		if p.Peer != nil && !seen[p.Peer.Node] && !hosts.IsAggregationNode(p.Peer.Node) && a.layout.Tier(p.Peer.Node) < a.layout.Tier(n) {
			names = append(names, a.hostsBelow(p.Peer.Node, seen)...)
		}
	}
	return names
}

// checkCommonSwitches finds two leaves that stay joined only by way of a third.
// The engines for fat trees give them no route, since it would go down and then up.
func (a *assessor) checkCommonSwitches() {
	before, after := a.switchesAbove(nil), a.switchesAbove(a.cut)
	var leaves []*snapshot.Node
	for _, n := range a.s.Nodes {
		if a.layout.Tier(n) == 1 {
			leaves = append(leaves, n)
		}
	}
	var common big.Int
	for _, n := range leaves {
		if before(n).Cmp(after(n)) == 0 {
			continue
		}
		for _, other := range leaves {
			if common.And(after(n), after(other)).Sign() == 0 && common.And(before(n), before(other)).Sign() != 0 {
				a.objectf("it leaves %s and %s with no switch above them in common", nodeName(n), nodeName(other))
				return
			}
		}
	}
}

// switchesAbove returns a function that gives the set of a switch and all that it reaches upwards, by their indexes.
func (a *assessor) switchesAbove(without cut) (above func(*snapshot.Node) *big.Int) {
	known := map[*snapshot.Node]*big.Int{}
	return func(n *snapshot.Node) *big.Int {
		if known[n] == nil {
			set := new(big.Int).SetBit(new(big.Int), n.Index, 1)
			for p := range portsOf(n) {
				if a.usable(p) && !without[p] && a.layout.Tier(p.Peer.Node) > a.layout.Tier(n) {
					set.Or(set, above(p.Peer.Node))
				}
			}
			known[n] = set
		}
		return known[n]
	}
}
