package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// A cableSet marks cables by both their ends.
type cableSet map[*snapshot.Port]bool

func (s cableSet) add(p *snapshot.Port) { s[p], s[p.Peer] = true, true }

// diffCabling finds the nodes and cables that came, went or moved. Each cable is told once, under its widest cause.
func (d *differ) diffCabling() {
	gone, added := d.absent(d.before, d.after), d.absent(d.after, d.before)
	told := cableSet{}
	d.diffReplaced()
	d.foldSwaps(d.movedCables(told))
	d.foldSwitches(SwitchGone, gone, told)
	d.foldSwitches(SwitchAdded, added, told)
	d.foldHosts(HostGone, d.before, gone, told)
	d.foldHosts(HostAdded, d.after, added, told)
	d.listUnlisted(told)
	d.listCables(CableGone, d.before, d.after, told)
	d.listCables(CableAdded, d.after, d.before, told)
}

// hostEnd returns the end of a cable that people say has moved.
func hostEnd(a, b *snapshot.Port) *snapshot.Port {
	if a.Node.IsSwitch() && !b.Node.IsSwitch() {
		return b
	}
	return a
}

// movedCables returns the end that stayed of each cable that now leads elsewhere.
func (m *matching) movedCables(told cableSet) (stayed []*snapshot.Port) {
	var changed []*snapshot.Port
	for a, b := range m.after.Links() {
		if m.fate(a, m.before) == cableGone {
			changed = append(changed, hostEnd(a, b))
		}
	}
	// Each old cable explains one new one, and all the ends of one sort get their turn before any other.
	for _, far := range []bool{m.switchFirst, !m.switchFirst} {
		for _, p := range changed {
			if far {
				p = p.Peer
			}
			if old := m.ports[p]; !told[p] && old != nil && old.Peer != nil && !told[old] {
				told.add(p)
				told.add(old)
				stayed = append(stayed, p)
			}
		}
	}
	return stayed
}

// foldSwaps records moved cables, and two that have exchanged their plugs as one change.
func (d *differ) foldSwaps(stayed []*snapshot.Port) {
	swapped := cableSet{}
	for _, p := range stayed {
		if swapped[p] {
			continue
		}
		q := d.swapPartner(p)
		if q == nil {
			was := d.ports[p].Peer
			d.record(Change{Kind: CableMoved, Before: describe(was), After: describe(p.Peer), Detail: "used to lead to " + describe(was), was: was},
				p, p, p.Peer, was)
			continue
		}
		swapped.add(p)
		swapped.add(q)
		// Either pair of plugs undoes it. Those in one switch are nearest to each other.
		if !p.Node.IsSwitch() || p.Node != q.Node && p.Peer.Node == q.Peer.Node && p.Peer.Node.IsSwitch() {
			p, q = p.Peer, q.Peer
		}
		if q.Compare(p) < 0 {
			p, q = q, p
		}
		d.record(Change{
			Kind: CableMoved, Before: describe(q.Peer), After: describe(p.Peer), was: d.ports[p].Peer, swapWith: q,
			Detail: fmt.Sprintf("is swapped with the cable from %s to %s", describe(q), describe(q.Peer)),
		}, p, endsOf(p, q)...)
	}
}

// swapPartner returns the port that now leads where p used to, if p leads where that one used to.
func (d *differ) swapPartner(p *snapshot.Port) *snapshot.Port {
	q := d.inPlaceOf(d.ports[p])
	if q != nil && d.ports[q] != nil && d.ports[d.ports[q].Peer] == p.Peer {
		return q
	}
	return nil
}

// diffReplaced records each replaced switch, and the replaced adapters of each host together.
func (d *differ) diffReplaced() {
	var nodes []*snapshot.Node
	for _, n := range d.after.Nodes {
		if d.replaced[n] && !d.isPartOfReplacedSwitch(n) {
			nodes = append(nodes, n)
		}
	}
	for _, group := range d.byHost(nodes) {
		var phrases, before, after []string
		var ends []*snapshot.Port
		for _, n := range group {
			old := d.nodes[n]
			if d.byName {
				before, after = append(before, old.Name()), append(after, n.Name())
				phrases = append(phrases, fmt.Sprintf("%v is in the place of %q", n, old.Name()))
			} else {
				before, after = append(before, old.Info.NodeGUID.String()), append(after, n.Info.NodeGUID.String())
				phrases = append(phrases, fmt.Sprintf("%v is in the place of %v", n, old))
			}
			ends = append(ends, placeOf(n), placeOf(old))
		}
		d.record(Change{Kind: NodeReplaced, Before: strings.Join(before, ","), After: strings.Join(after, ","), Detail: strings.Join(phrases, "; ")},
			placeOf(group[0]), ends...)
	}
}

func (d *differ) isPartOfReplacedSwitch(n *snapshot.Node) bool {
	peer := placeOf(n).Peer
	return hosts.IsAggregationNode(n) && peer != nil && d.replaced[peer.Node]
}

// placeOf returns the port that stands for a whole node: port 0 of a switch, or else the first with a cable.
func placeOf(n *snapshot.Node) *snapshot.Port {
	if n.IsSwitch() {
		return &n.Ports[0]
	}
	for p := range cabledPortsOf(n) {
		return p
	}
	return &n.Ports[min(1, len(n.Ports)-1)]
}

// byHost groups nodes by their host, in their order. A node without a host is a group of its own.
func (d *differ) byHost(nodes []*snapshot.Node) (groups [][]*snapshot.Node) {
	index := map[string]int{}
	for _, n := range nodes {
		host := d.hostOf[n]
		if i, ok := index[host]; ok && host != "" {
			groups[i] = append(groups[i], n)
		} else {
			index[host], groups = len(groups), append(groups, []*snapshot.Node{n})
		}
	}
	return groups
}

// tell marks the cables of nodes as told, and returns the ends of those that were not yet.
func (s cableSet) tell(nodes []*snapshot.Node) (ends []*snapshot.Port) {
	for _, n := range nodes {
		for p := range cabledPortsOf(n) {
			if !s[p] {
				s.add(p)
				ends = append(ends, p, p.Peer)
			}
		}
	}
	return ends
}

func goneOrNew(kind ChangeKind) string {
	if kind == SwitchGone || kind == HostGone || kind == CableGone {
		return "is gone"
	}
	return "is new"
}

func (d *differ) foldSwitches(kind ChangeKind, a absence, told cableSet) {
	for _, group := range a.groups {
		cause, switches := group[0], 0
		for _, n := range group[1:] {
			if n.IsSwitch() {
				switches++
			}
		}
		// A cable between two such switches is told under the first, but counts for both.
		cables := 0
		for p := range cabledPortsOf(cause) {
			if !hosts.IsAggregationNode(p.Peer.Node) {
				cables++
			}
		}
		extent := howMany(cables, "cable")
		if switches > 0 {
			extent += fmt.Sprintf(" and %s behind it", howMany(switches, "switch"))
		}
		d.record(Change{Kind: kind, Detail: goneOrNew(kind) + ", with " + extent, extent: extent}, placeOf(cause), told.tell(group)...)
	}
}

// foldHosts records the hosts of s that have no adapter in the other snapshot.
func (d *differ) foldHosts(kind ChangeKind, s *snapshot.Snapshot, a absence, told cableSet) {
	remains := map[string]bool{}
	for _, n := range slices.Concat(d.before.Nodes, d.after.Nodes) {
		if d.nodes[n] != nil || a.unread[n] || !isIn(s, n) {
			remains[d.hostOf[n]] = true
		}
	}
	for _, group := range d.byHost(a.adapters) {
		if host := d.hostOf[group[0]]; host == "" || remains[host] {
			continue
		}
		if ends := told.tell(group); len(ends) > 0 {
			extent := howMany(len(ends)/2, "cable")
			d.record(Change{Kind: kind, Detail: goneOrNew(kind) + ", with " + extent, extent: extent}, ends[0], ends...)
		}
	}
}

// listUnlisted records the lost adapters of hosts that were asked about. Their leaves may not
// have been read, but the list of all other adapters shows that they are not elsewhere.
func (d *differ) listUnlisted(told cableSet) {
	if len(d.after.Elsewhere) == 0 {
		return
	}
	whole := map[string]bool{}
	for _, p := range d.after.Around {
		whole[strings.ToLower(d.hostOf[p.Node])] = true
	}
	for _, name := range d.after.Elsewhere {
		host, _, _ := strings.Cut(strings.TrimSpace(name), " ")
		delete(whole, strings.ToLower(host))
	}
	for _, n := range d.before.Nodes {
		if host := d.hostOf[n]; d.nodes[n] != nil || host == "" || !whole[strings.ToLower(host)] {
			continue
		}
		for p := range cabledPortsOf(n) {
			// A link that is up has something behind it, which may be the adapter under another name.
			if far := d.ports[p.Peer]; !told[p] && (far == nil || !far.HasLink()) {
				told.add(p)
				d.record(Change{Kind: CableGone, Detail: goneOrNew(CableGone)}, p)
			}
		}
	}
}

// listCables records the other cables of s that other certainly lacks, and counts those that it may have.
func (d *differ) listCables(kind ChangeKind, s, other *snapshot.Snapshot, told cableSet) {
	unread := 0
	for a, b := range s.Links() {
		switch fate := d.fate(a, other); {
		case told[a], fate == cableKept:
		case fate == cableGone:
			d.record(Change{Kind: kind, Detail: goneOrNew(kind)}, hostEnd(a, b))
		default:
			unread++
		}
	}
	if unread == 0 {
		return
	}
	if kind == CableGone {
		d.leaveOut("%s of %s that %s does not cover", howMany(unread, "cable"), d.beforeName, d.afterName)
	} else {
		d.leaveOut("%s of %s that %s does not cover", howMany(unread, "cable"), d.afterName, d.beforeName)
	}
}

// CompareCables finds the cables that are missing from current, new in it, or moved at one end since
// saved. It goes by GUID alone, and folds nothing. [Diff] and [Config.Against] give one row for each cause.
func CompareCables(saved, current *snapshot.Snapshot) (findings []Finding) {
	m, told := newMatching(saved, current), cableSet{}
	m.pairByGUID()
	for _, p := range m.movedCables(told) {
		findings = append(findings, newFinding(MovedCable, p, "used to lead to %s", describe(m.ports[p].Peer)))
	}
	list := func(problem Problem, s, other *snapshot.Snapshot, detail string) {
		for a, b := range s.Links() {
			if fate := m.fate(a, other); !told[a] && (fate == cableGone || fate == cableUnseen && other.Around == nil) {
				findings = append(findings, newFinding(problem, hostEnd(a, b), "%s", detail))
			}
		}
	}
	list(NewCable, current, saved, "is not in the saved topology")
	list(MissingCable, saved, current, "is in the saved topology, but not in the fabric")
	sortFindings(findings)
	return findings
}
