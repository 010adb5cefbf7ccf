// Package scheduler folds a fabric into the tree of hosts that a job scheduler
// wants, and writes that for Slurm and Kubernetes.
//
// The tree depends on names, GUIDs and cables alone, and not on the order of a snapshot.
package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// A Tree has each host once. Its names hold only letters, digits and "-_.".
type Tree struct {
	// Levels has the groups of hosts first, and then each tier that joins some of the level below.
	// Domains that share a parent are next to each other.
	Levels [][]*Domain
	// LeftOut has the adapters that did not count.
	LeftOut map[Reason][]*snapshot.Node
	// Straddling names the hosts that also have cables outside their group.
	Straddling []string
}

// A Domain is switches that the scheduler sees as one. It has either hosts or children.
type Domain struct {
	Name     string
	Hosts    []string
	Children []*Domain
	Parent   *Domain

	first *snapshot.Node // the switch that it is named after
}

// ErrNoHosts reports an empty tree, with which slurmctld would not start.
var ErrNoHosts = errors.New("no host is left to write")

// top names a domain that holds every host, so that no change of the fabric renames it.
const top = "fabric"

// Build folds s, which must be a whole fabric. Only the adapters' ports that chosen accepts count.
// Even with an error, the tree says what was left out.
func Build(s *snapshot.Snapshot, chosen func(*snapshot.Port) bool) (*Tree, error) {
	t := &Tree{LeftOut: map[Reason][]*snapshot.Node{}}
	if s.Around != nil {
		return t, errors.New("a scheduler's topology needs the whole fabric, and the snapshot holds only some hosts")
	}
	layout := hosts.Infer(s)
	members := t.admit(s, layout, chosen)
	if len(members) == 0 {
		return t, ErrNoHosts
	}
	sets := newSwitchSets(s, layout)
	joinRails(sets, members)
	t.addGroups(sets, members)
	t.addTiers(s, layout, sets)
	for i := len(t.Levels) - 1; i > 0; i-- {
		t.Levels[i-1] = nil
		for _, d := range t.Levels[i] {
			t.Levels[i-1] = append(t.Levels[i-1], d.Children...)
		}
	}
	return t, nil
}

// joinRails joins two leaves if the hosts that they share outweigh the others, on each of them.
// A host weighs as much as it has leaves. So neither a dead cable nor a few storage servers
// part the rails of a group, and neither a stray cable nor a dual-homed server joins two groups.
func joinRails(sets *switchSets, members []member) {
	total, shared := map[*snapshot.Node]int{}, map[[2]*snapshot.Node]int{}
	for _, m := range members {
		for _, a := range m.leaves {
			total[a] += len(m.leaves)
			for _, b := range m.leaves {
				shared[[2]*snapshot.Node{a, b}] += len(m.leaves)
			}
		}
	}
	for pair, weight := range shared {
		if 2*weight > max(total[pair[0]], total[pair[1]]) {
			sets.join(pair[0], pair[1])
		}
	}
}

// addGroups puts each host where most of its leaves are. In a tie, its first adapter decides.
func (t *Tree) addGroups(sets *switchSets, members []member) {
	groups := level{}
	for _, m := range members {
		votes := map[*snapshot.Node]int{}
		for _, leaf := range m.leaves {
			votes[sets.first(leaf)]++
		}
		home := slices.MaxFunc(m.leaves, func(a, b *snapshot.Node) int { return cmp.Compare(votes[sets.first(a)], votes[sets.first(b)]) })
		group := groups.domainOf(sets, home, "group")
		group.Hosts = append(group.Hosts, m.name)
		if len(votes) > 1 {
			t.Straddling = append(t.Straddling, m.name)
		}
	}
	t.Levels = append(t.Levels, groups.sorted(sets))
}

// addTiers joins the domains that reach each other without going above a tier, for one tier after another.
func (t *Tree) addTiers(s *snapshot.Snapshot, layout *hosts.Layout, sets *switchSets) {
	const spines = 2
	cables := map[int][]*snapshot.Port{} // by the tier of their upper end
	for a, b := range s.Links() {
		if a.Node.IsSwitch() && b.Node.IsSwitch() {
			tier := max(spines, layout.Tier(a.Node), layout.Tier(b.Node))
			cables[tier] = append(cables[tier], a)
		}
	}
	for _, tier := range slices.Sorted(maps.Keys(cables)) {
		for _, p := range cables[tier] {
			sets.join(p.Node, p.Peer.Node)
		}
		below, parents := t.Levels[len(t.Levels)-1], level{}
		for _, child := range below {
			parent := parents.domainOf(sets, child.first, fmt.Sprint("tier", tier))
			parent.Children = append(parent.Children, child)
		}
		if len(parents) == len(below) {
			continue
		}
		for _, parent := range parents {
			if len(parents) == 1 {
				parent.Name = top
			}
			for _, child := range parent.Children {
				child.Parent = parent
			}
		}
		t.Levels = append(t.Levels, parents.sorted(sets))
	}
}

// A level has domains by their first switch.
type level map[*snapshot.Node]*Domain

// domainOf returns the domain of the set that sw is in, which it makes if need be.
func (l level) domainOf(sets *switchSets, sw *snapshot.Node, kind string) *Domain {
	first := sets.first(sw)
	if l[first] == nil {
		l[first] = &Domain{Name: kind + "-" + sets.names[first], first: first}
	}
	return l[first]
}

func (l level) sorted(sets *switchSets) []*Domain {
	return slices.SortedFunc(maps.Values(l), func(a, b *Domain) int { return sets.compare(a.first, b.first) })
}

func (d *Domain) childList() string {
	var names []string
	for _, child := range d.Children {
		names = append(names, child.Name)
	}
	return strings.Join(names, ",")
}
