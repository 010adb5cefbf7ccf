package scheduler

import (
	"cmp"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/nodename"
)

// maxSwitchName leaves room for a domain's prefix within a Kubernetes label's 63 characters.
const maxSwitchName = 52

// switchSets is disjoint sets of switches. Each goes by its first switch, whatever the order of joining.
type switchSets struct {
	layout  *hosts.Layout
	names   map[*snapshot.Node]string
	earlier map[*snapshot.Node]*snapshot.Node // leads to the first of the set
}

// newSwitchSets calls a switch by its GUID if its name is unfit or shared, as unmanaged switches' are.
func newSwitchSets(s *snapshot.Snapshot, layout *hosts.Layout) *switchSets {
	sets := &switchSets{layout, map[*snapshot.Node]string{}, map[*snapshot.Node]*snapshot.Node{}}
	uses := map[string]int{}
	for _, n := range s.Nodes {
		if n.IsSwitch() {
			sets.names[n] = hosts.ShortName(n)
			uses[strings.ToLower(sets.names[n])]++
		}
	}
	for n, name := range sets.names {
		if key := strings.ToLower(name); !isPlain(name) || len(name) > maxSwitchName || uses[key] > 1 || strings.HasPrefix(key, "0x") {
			sets.names[n] = n.Info.NodeGUID.String()
		}
	}
	return sets
}

// compare puts leaves first, so that the loss of a spine renames nothing.
func (s *switchSets) compare(a, b *snapshot.Node) int {
	return cmp.Or(cmp.Compare(s.layout.Tier(a), s.layout.Tier(b)), nodename.Compare(s.names[a], s.names[b]))
}

func (s *switchSets) first(n *snapshot.Node) *snapshot.Node {
	if s.earlier[n] == nil {
		return n
	}
	s.earlier[n] = s.first(s.earlier[n])
	return s.earlier[n]
}

func (s *switchSets) join(a, b *snapshot.Node) {
	a, b = s.first(a), s.first(b)
	if s.compare(a, b) > 0 {
		a, b = b, a
	}
	if a != b {
		s.earlier[b] = a
	}
}
