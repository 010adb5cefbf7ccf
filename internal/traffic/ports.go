package traffic

import (
	"cmp"
	"maps"
	"slices"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// Ports returns both ends of the cables of the matches, and each port by which a static route
// between their adapters leaves a switch, in the order of s. A route that cannot be followed
// counts as far as it goes, and the error is that of the first, as from [analysis.Follow].
func Ports(s *snapshot.Snapshot, matches []hosts.Match) (ports []*snapshot.Port, err error) {
	found := map[*snapshot.Port]bool{}
	var adapters []*snapshot.Port
	for _, m := range matches {
		for _, p := range m.Ports() {
			if p.Number == 0 || !p.HasLink() {
				continue
			}
			found[p] = true
			if p.Peer == nil {
				continue
			}
			found[p.Peer] = true
			if !p.Node.IsSwitch() && p.Peer.Node.IsSwitch() {
				adapters = append(adapters, p)
			}
		}
	}
	// Adapters on one leaf share their routes.
	senders := map[*snapshot.Port][]*snapshot.Port{}
	for _, p := range adapters {
		senders[p.Peer.EndPort()] = append(senders[p.Peer.EndPort()], p)
	}
	for _, leaf := range slices.SortedFunc(maps.Keys(senders), (*snapshot.Port).Compare) {
		for _, to := range adapters {
			if !slices.ContainsFunc(senders[leaf], func(from *snapshot.Port) bool { return from != to }) {
				continue // no route joins an adapter to itself
			}
			for offset := range mad.LID(1) << to.LMC {
				route, stopped := analysis.Follow(s, leaf, to.LID+offset)
				err = cmp.Or(err, stopped)
				for _, p := range route {
					found[p] = true
				}
			}
		}
	}
	return slices.SortedFunc(maps.Keys(found), (*snapshot.Port).Compare), err
}

// Linked returns every port of s that has a link.
func Linked(s *snapshot.Snapshot) []*snapshot.Port {
	return slices.DeleteFunc(slices.Collect(s.Ports()), func(p *snapshot.Port) bool { return !p.HasLink() })
}
