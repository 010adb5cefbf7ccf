package collect

import (
	"slices"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// An adapter with a factory name matches no host's name. Left out, it would make its host seem to lack a rail.

// shortHosts returns the hosts that were named whole and may own such an adapter. It needs no cables.
func shortHosts(s *snapshot.Snapshot, named []*snapshot.Port) (short []*hosts.Host) {
	if !slices.ContainsFunc(s.Nodes, hosts.HasFactoryName) {
		return nil
	}
	asked, all, most := nodesOf(named), hosts.Infer(s).Hosts, 0
	for _, h := range all {
		most = max(most, len(h.Adapters))
	}
	return slices.DeleteFunc(all, func(h *hosts.Host) bool {
		return len(h.Adapters) == most || slices.ContainsFunc(h.Adapters, func(n *snapshot.Node) bool { return !asked[n] })
	})
}

// unnamedPorts returns the ports with a factory name that are cabled as rails of the named hosts.
func unnamedPorts(s *snapshot.Snapshot, named []*snapshot.Port) (ports []*snapshot.Port) {
	for _, h := range shortHosts(s, named) {
		for _, p := range h.Rails {
			if p != nil && hosts.HasFactoryName(p.Node) {
				ports = append(ports, p)
			}
		}
	}
	return ports
}

func nodesOf(ports []*snapshot.Port) map[*snapshot.Node]bool {
	nodes := map[*snapshot.Node]bool{}
	for _, p := range ports {
		nodes[p.Node] = true
	}
	return nodes
}
