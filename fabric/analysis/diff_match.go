package analysis

import (
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// A matching says which nodes and ports of two snapshots are the same, or have taken one another's place.
type matching struct {
	before, after *snapshot.Snapshot
	// nodes and ports lead both ways. Ports have their own map because some
	// topology files show each port of an adapter as a node.
	nodes map[*snapshot.Node]*snapshot.Node
	ports map[*snapshot.Port]*snapshot.Port
	// byName is set if one side has no real GUIDs.
	byName bool
	// switchFirst tells a moved cable at the switch port that has the wrong one, as the rows of a plan do.
	switchFirst bool
	// replaced has the nodes of after that stand in for another.
	replaced map[*snapshot.Node]bool
}

func newMatching(before, after *snapshot.Snapshot) *matching {
	return &matching{
		before: before, after: after,
		nodes:    make(map[*snapshot.Node]*snapshot.Node, 2*len(after.Nodes)),
		ports:    map[*snapshot.Port]*snapshot.Port{},
		replaced: map[*snapshot.Node]bool{},
	}
}

// matchSnapshots pairs nodes by the best evidence first: GUID, then name, then place.
func matchSnapshots(before, after *snapshot.Snapshot) *matching {
	m := newMatching(before, after)
	switch {
	case lacksGUIDs(before):
		m.byName = true
		m.pairByResolver(before, after)
	case lacksGUIDs(after):
		m.byName = true
		m.pairByResolver(after, before)
	default:
		m.pairByGUID()
		m.pairByDescription()
	}
	m.pairByPlace()
	return m
}

// lacksGUIDs recognises a topology file that was written by hand. Its reader
// numbers the nodes as ibsim does, without a vendor's prefix. A file that was
// saved from a simulator has such GUIDs too, but it also has LIDs.
func lacksGUIDs(s *snapshot.Snapshot) bool {
	if s.Source != snapshot.FromFile {
		return false
	}
	for p := range s.EndPorts() {
		if p.LID != 0 {
			return false
		}
	}
	return slices.ContainsFunc(s.Nodes, func(n *snapshot.Node) bool { return !hasVendorPrefix(n.Info.NodeGUID) })
}

func hasVendorPrefix(guid mad.GUID) bool { return guid>>40 != 0 }

// pair pairs two nodes, and those of their ports that are still free.
func (m *matching) pair(a, b *snapshot.Node) {
	if m.nodes[a] == nil {
		m.nodes[a] = b
	}
	if m.nodes[b] == nil {
		m.nodes[b] = a
	}
	for number := range min(len(a.Ports), len(b.Ports)) {
		m.pairPorts(&a.Ports[number], &b.Ports[number])
	}
}

func (m *matching) pairPorts(p, q *snapshot.Port) {
	if m.ports[p] == nil && m.ports[q] == nil {
		m.ports[p], m.ports[q] = q, p
	}
}

func (m *matching) canPair(a, b *snapshot.Node) bool {
	return m.nodes[a] == nil && m.nodes[b] == nil && a.Info.NodeType == b.Info.NodeType
}

// pairByGUID goes by port GUID first, as some topology files lack node GUIDs.
func (m *matching) pairByGUID() {
	type socket struct {
		guid   mad.GUID
		number uint8
	}
	sockets, nodes := map[socket]*snapshot.Port{}, map[mad.GUID]*snapshot.Node{}
	for p := range m.after.EndPorts() {
		sockets[socket{p.GUID, p.Number}] = p
	}
	for _, n := range m.after.Nodes {
		nodes[n.Info.NodeGUID] = n
	}
	var pairs [][2]*snapshot.Node
	for p := range m.before.EndPorts() {
		if q := sockets[socket{p.GUID, p.Number}]; q != nil && p.GUID != 0 {
			m.pairPorts(p, q)
			pairs = append(pairs, [2]*snapshot.Node{p.Node, q.Node})
		}
	}
	for _, pair := range pairs {
		m.pair(pair[0], pair[1])
	}
	for _, a := range m.before.Nodes {
		if b := nodes[a.Info.NodeGUID]; b != nil && m.canPair(a, b) {
			m.pair(a, b)
		}
	}
}

// pairByDescription finds the spare that was given the name of the node it replaces.
func (m *matching) pairByDescription() {
	before, after := uniqueDescriptions(m.before), uniqueDescriptions(m.after)
	for _, a := range m.before.Nodes {
		name := strings.TrimSpace(a.Description)
		if b := after[name]; before[name] != nil && b != nil && m.canPair(a, b) {
			m.pair(a, b)
			m.replaced[b] = true
		}
	}
}

func uniqueDescriptions(s *snapshot.Snapshot) map[string]*snapshot.Node {
	nodes := make(map[string]*snapshot.Node, len(s.Nodes))
	for _, n := range s.Nodes {
		name := strings.TrimSpace(n.Description)
		if _, taken := nodes[name]; taken || name == "" {
			n = nil
		}
		nodes[name] = n
	}
	return nodes
}

// pairByResolver looks up the names of a file that has no GUIDs. A name
// with several meanings, such as a host's, is settled by its place if it can be.
func (m *matching) pairByResolver(file, fabric *snapshot.Snapshot) {
	names := newNodeFinder(fabric)
	var unsettled []*snapshot.Node
	for _, a := range file.Nodes {
		if found := names.find(a.Name()); len(found) == 1 && m.canPair(a, found[0]) {
			m.pair(a, found[0])
		} else if len(found) > 0 {
			unsettled = append(unsettled, a)
		}
	}
	for _, a := range unsettled {
		for i := range a.Ports {
			if q := m.inPlaceOf(&a.Ports[i]); q != nil && m.canPair(a, q.Node) && names.means(a.Name(), q.Node) {
				m.pair(a, q.Node)
			}
		}
	}
}

// inPlaceOf returns what the other snapshot has at p's end of p's cable, or nil.
func (m *matching) inPlaceOf(p *snapshot.Port) *snapshot.Port {
	if far := m.ports[p.Peer]; far != nil {
		return far.Peer
	}
	return nil
}

// pairByPlace pairs a node that is gone with a new one on the same cables.
// It works outwards, so that it finds new adapters behind a new switch.
func (m *matching) pairByPlace() {
	queue := slices.Clone(m.before.Nodes)
	for ; len(queue) > 0; queue = queue[1:] {
		a := queue[0]
		if m.nodes[a] != nil {
			continue
		}
		b := m.successor(a)
		if b == nil {
			continue
		}
		m.pair(a, b)
		m.replaced[b] = true
		for i := range a.Ports {
			if peer := a.Ports[i].Peer; peer != nil {
				queue = append(queue, peer.Node)
			}
		}
	}
}

// successor returns the new node that has most of a's cables, if they are at least half of those that can be traced.
func (m *matching) successor(a *snapshot.Node) (best *snapshot.Node) {
	votes, traced := map[*snapshot.Node]int{}, 0
	for i := range a.Ports {
		q := m.inPlaceOf(&a.Ports[i])
		if q == nil {
			continue
		}
		traced++
		if m.canPair(a, q.Node) {
			if votes[q.Node]++; votes[q.Node] > votes[best] {
				best = q.Node
			}
		}
	}
	if 2*votes[best] < traced {
		return nil
	}
	return best
}

// A nodeFinder asks the resolver once for each name.
type nodeFinder struct {
	resolver *hosts.Resolver
	found    map[string][]*snapshot.Node // in the snapshot's order
}

func newNodeFinder(s *snapshot.Snapshot) *nodeFinder {
	return &nodeFinder{hosts.NewResolver(s), map[string][]*snapshot.Node{}}
}

func (f *nodeFinder) means(name string, n *snapshot.Node) bool {
	_, ok := slices.BinarySearchFunc(f.find(name), n, func(a, b *snapshot.Node) int { return a.Index - b.Index })
	return ok
}

func (f *nodeFinder) find(name string) []*snapshot.Node {
	nodes, ok := f.found[name]
	if !ok {
		nodes = f.resolver.Nodes(name)
		f.found[name] = nodes
	}
	return nodes
}
