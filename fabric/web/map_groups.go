package web

import (
	"cmp"
	"slices"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/nodename"
)

// A groupKind says what holds a [group] together.
type groupKind string

const (
	treeGroup  groupKind = "tree"  // a whole fabric that has tiers
	meshGroup  groupKind = "mesh"  // a whole fabric whose leaves are cabled to each other: a ring or a torus
	podGroup   groupKind = "pod"   // spines, and the units below them
	unitGroup  groupKind = "unit"  // a leaf, or the leaves of a set of rails, with their hosts
	strayGroup groupKind = "stray" // hosts on no leaf
)

// A group is a part of the fabric that the map can fold into one box for each tier.
type group struct {
	// ID stays the same from one reading to the next. The whole fabric has the empty one.
	ID     string    `json:"id"`
	Kind   groupKind `json:"kind"`
	Name   string    `json:"name"`
	Groups []*group  `json:"groups,omitzero"`
	// Devices leaves out those of Groups.
	Devices []*device `json:"devices,omitzero"`
}

// A device is a switch, a host with all its adapters, or an adapter that is part of no host.
type device struct {
	Name string `json:"name"`
	Tier int    `json:"tier,omitzero"`
	Host bool   `json:"host,omitzero"`
	// Nodes has places in the snapshot's nodes.
	Nodes []int `json:"nodes"`
}

// A folder sorts the devices of a fabric into groups.
type folder struct {
	*hosts.Layout
	nodes    []*snapshot.Node
	switches []*snapshot.Node // in the order of their names, so that it does not matter where a sweep began
	root     *group
	groupOf  map[*snapshot.Node]*group // of each switch
}

// fold returns the group of the whole fabric. Each choice goes by most of the cables, so a stray one changes nothing.
func fold(s *snapshot.Snapshot, layout *hosts.Layout) *group {
	f := &folder{Layout: layout, nodes: s.Nodes, root: &group{Kind: treeGroup, Name: "Fabric"}, groupOf: map[*snapshot.Node]*group{}}
	f.switches = slices.DeleteFunc(slices.Clone(s.Nodes), func(n *snapshot.Node) bool { return !n.IsSwitch() })
	slices.SortFunc(f.switches, compareNodes)
	if f.isMesh() {
		f.root.Kind = meshGroup
	}
	f.root.Groups = f.findUnits()
	if f.root.Kind == treeGroup {
		f.root.Groups = f.findPods(f.root.Groups)
	}
	for _, sw := range f.switches {
		g := cmp.Or(f.groupOf[sw], f.root)
		g.Devices = append(g.Devices, &device{Name: label(sw), Tier: f.Tier(sw), Nodes: []int{sw.Index}})
	}
	f.placeHosts()
	f.finish(f.root)
	return f.root
}

func compareNodes(a, b *snapshot.Node) int {
	return cmp.Or(nodename.Compare(label(a), label(b)), cmp.Compare(a.Info.NodeGUID, b.Info.NodeGUID))
}

func label(n *snapshot.Node) string {
	if name := hosts.ShortName(n); name != "" {
		return name
	}
	return n.Info.NodeGUID.String()
}

// neighbours returns the switch at the far end of each of n's cables that leads to another.
func neighbours(n *snapshot.Node) (switches []*snapshot.Node) {
	for i := range n.Ports {
		if peer := n.Ports[i].Peer; peer != nil && peer.Node != n && peer.Node.IsSwitch() {
			switches = append(switches, peer.Node)
		}
	}
	return switches
}

// isMesh reports whether a fifth of the cables between switches join two leaves. In a tree none does.
func (f *folder) isMesh() bool {
	var all, level int
	for _, sw := range f.switches {
		for _, other := range neighbours(sw) {
			if all++; f.Tier(sw) == 1 && f.Tier(other) == 1 {
				level++
			}
		}
	}
	return len(f.switches) > 2 && level > 0 && 5*level >= all
}

func (f *folder) findUnits() (units []*group) {
	railed := map[*snapshot.Node]*group{}
	for _, g := range f.Groups {
		unit := &group{Kind: unitGroup}
		for _, rail := range g.Rails {
			railed[rail.Leaf] = unit
		}
	}
	for _, sw := range f.switches {
		unit := railed[sw]
		switch {
		case f.root.Kind == treeGroup && f.Tier(sw) > 1:
			continue
		case f.root.Kind == meshGroup || unit == nil:
			unit = &group{Kind: unitGroup}
		}
		if f.groupOf[sw] = unit; unit.ID == "" {
			unit.ID, units = "unit-"+sw.Info.NodeGUID.String(), append(units, unit)
		}
	}
	return units
}

// findPods joins the units that share most of their spines. A unit with no spine stays by itself.
func (f *folder) findPods(units []*group) (groups []*group) {
	uplinks := map[*group][]*snapshot.Node{}
	for _, sw := range f.switches {
		for _, other := range neighbours(sw) {
			if f.Tier(sw) == 1 && f.Tier(other) == 2 {
				uplinks[f.groupOf[sw]] = append(uplinks[f.groupOf[sw]], other)
			}
		}
	}
	// The best cabled unit goes first, since it shows the most of its pod.
	slices.SortStableFunc(units, func(a, b *group) int { return cmp.Compare(len(uplinks[b]), len(uplinks[a])) })
	claims := map[*snapshot.Node][]*group{} // for each spine, the pod of each of its cables
	for _, unit := range units {
		if len(uplinks[unit]) == 0 {
			groups = append(groups, unit)
			continue
		}
		var known []*group
		for _, spine := range uplinks[unit] {
			known = append(known, claims[spine][:min(1, len(claims[spine]))]...)
		}
		pod, votes := commonest(known)
		if 2*votes < len(uplinks[unit]) {
			pod = &group{Kind: podGroup}
			groups = append(groups, pod)
		}
		pod.Groups = append(pod.Groups, unit)
		for _, spine := range uplinks[unit] {
			claims[spine] = append(claims[spine], pod)
		}
	}
	for spine, pods := range claims {
		f.groupOf[spine], _ = commonest(pods)
	}
	return groups
}

// commonest returns the group that occurs most often, and how often.
func commonest(groups []*group) (winner *group, votes int) {
	counts := map[*group]int{}
	for _, g := range groups {
		if counts[g]++; counts[g] > votes {
			winner, votes = g, counts[g]
		}
	}
	return winner, votes
}

func (f *folder) placeHosts() {
	stray := &group{ID: "stray", Kind: strayGroup, Name: "Other hosts"}
	placed := make([]bool, len(f.nodes))
	place := func(d *device, adapters ...*snapshot.Node) {
		var units []*group
		for _, n := range adapters {
			d.Nodes, placed[n.Index] = append(d.Nodes, n.Index), true
			for _, sw := range neighbours(n) {
				if g := f.groupOf[sw]; g != nil && g.Kind == unitGroup {
					units = append(units, g)
				}
			}
		}
		unit, _ := commonest(units)
		unit = cmp.Or(unit, stray)
		unit.Devices = append(unit.Devices, d)
	}
	for _, h := range f.Hosts {
		adapters := slices.Clone(h.Adapters)
		for _, p := range h.Rails {
			if p != nil && f.HostOf(p.Node) == nil && !placed[p.Node.Index] && !slices.Contains(adapters, p.Node) {
				adapters = append(adapters, p.Node)
			}
		}
		place(&device{Name: h.Name, Host: true}, adapters...)
	}
	rest := slices.DeleteFunc(slices.Clone(f.nodes), func(n *snapshot.Node) bool {
		return n.IsSwitch() || placed[n.Index] || hosts.IsAggregationNode(n)
	})
	slices.SortFunc(rest, compareNodes)
	for _, n := range rest {
		place(&device{Name: label(n)}, n)
	}
	parent := f.root
	if len(parent.Groups) == 1 && parent.Groups[0].Kind == podGroup {
		parent = parent.Groups[0] // the only pod is the whole fabric
	}
	if len(stray.Devices) > 0 {
		parent.Groups = append(parent.Groups, stray)
	}
}

// finish names and sorts the groups in g. It dissolves one that has no sibling, since zooming to it would show nothing new.
func (f *folder) finish(g *group) {
	for len(g.Groups) == 1 {
		g.Devices, g.Groups = append(g.Devices, g.Groups[0].Devices...), g.Groups[0].Groups
	}
	uses := map[string]int{"": len(g.Groups)}
	for _, sub := range g.Groups {
		f.finish(sub)
		uses[stem(sub.topNames())]++
		uses[glob(sub.topNames())]++
	}
	for _, sub := range g.Groups {
		if sub.Kind == podGroup {
			sub.ID = "pod-" + f.nodes[sub.top()[0].Nodes[0]].Info.NodeGUID.String()
		}
		switch names := sub.topNames(); {
		case sub.Kind == strayGroup:
		case uses[stem(names)] == 1:
			sub.Name = stem(names)
		case uses[glob(names)] == 1:
			sub.Name = glob(names)
		default:
			sub.Name = nameList(names)
		}
	}
	numberPods(g.Groups)
	slices.SortFunc(g.Groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), nodename.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
}

func (g *group) rank() int { return slices.Index([]groupKind{podGroup, unitGroup, strayGroup}, g.Kind) }

// top returns g's devices in its highest tier.
func (g *group) top() []*device {
	if len(g.Devices) == 0 {
		return g.Groups[0].top()
	}
	return slices.DeleteFunc(slices.Clone(g.Devices), func(d *device) bool { return d.Tier != g.Devices[0].Tier })
}

func (g *group) topNames() (names []string) {
	for _, d := range g.top() {
		names = append(names, d.Name)
	}
	return names
}
