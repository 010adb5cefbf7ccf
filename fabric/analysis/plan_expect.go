package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// maxHostAdapters is the most nodes that a name may mean for one of them to be taken as miswired.
const maxHostAdapters = 64

// An expectation is a plan as a snapshot, matched with a fabric. A port of which the plan says nothing is unread in it.
type expectation struct {
	*matching
	names *nodeFinder
	// rows has the row that planned each port of the expected snapshot.
	rows map[*snapshot.Port]planRow
	// faults has the rows that cannot be meant as they are written.
	faults []Finding

	// These go by names in lower case.
	judged   map[string]bool
	highest  map[string]uint8
	invented map[string]*snapshot.Node
	refused  map[string]bool
	// families has the type of the peers that are in the fabric, by their names without digits.
	families map[string]wire.NodeType
	// inventedPorts bounds the memory for names that the fabric lacks.
	inventedPorts int
}

func expect(plan *Plan, s *snapshot.Snapshot) *expectation {
	e := &expectation{
		matching: newMatching(&snapshot.Snapshot{Around: []*snapshot.Port{}}, s), names: newNodeFinder(s), rows: map[*snapshot.Port]planRow{},
		judged: map[string]bool{}, highest: map[string]uint8{}, invented: map[string]*snapshot.Node{}, refused: map[string]bool{},
		families: map[string]wire.NodeType{},
	}
	e.byName, e.switchFirst = true, true
	for _, row := range plan.rows {
		e.judged[row.near.key().name] = true
		for _, end := range [...]planEnd{row.near.key(), row.far.key()} {
			e.highest[end.name] = max(e.highest[end.name], end.port)
		}
		if found := e.names.find(row.far.name); len(found) > 0 {
			e.families[family(row.far.name)] = found[0].Info.NodeType
		}
		if found := e.names.find(row.near.name); len(found) == 1 {
			e.judge(e.twin(found[0]))
		}
	}
	// The cables that are right come first, so that a host's name is left to mean its other adapters.
	var wrong []planRow
	for _, row := range plan.rows {
		if p := e.cabledAsPlanned(row); p != nil {
			e.connect(row, &e.twin(p.Node).Ports[p.Number], &e.twin(p.Peer.Node).Ports[p.Peer.Number])
		} else {
			wrong = append(wrong, row)
		}
	}
	for _, row := range wrong {
		e.place(row)
	}
	e.pairByPlace()
	// A host's name is no misnomer for whichever of its adapters is in that place.
	for n := range e.replaced {
		if e.names.means(e.nodes[n].Description, n) {
			delete(e.replaced, n)
		}
	}
	return e
}

// twin returns the expected node for one of the fabric.
func (e *expectation) twin(n *snapshot.Node) *snapshot.Node {
	if e.nodes[n] == nil {
		twin := e.before.AddNode(n.Info, n.Description)
		twin.MappedName = n.MappedName
		e.pair(twin, n)
	}
	return e.nodes[n]
}

// judge expects the ports of a switch to be empty, unless a row cables them.
func (e *expectation) judge(n *snapshot.Node) {
	if !n.IsSwitch() || isJudged(n) {
		return
	}
	for i := range n.Ports {
		n.Ports[i].State = mad.PortDown
	}
}

func isJudged(n *snapshot.Node) bool { return n != nil && n.Ports[0].State == mad.PortDown }

// cabledAsPlanned returns an end of the fabric's cable that a row describes, or nil.
func (e *expectation) cabledAsPlanned(row planRow) *snapshot.Port {
	near, far := row.near, row.far
	if len(e.names.find(far.name)) < len(e.names.find(near.name)) {
		near, far = far, near
	}
	found := e.names.find(near.name)
	for _, n := range found[:min(len(found), maxHostAdapters)] {
		if p := n.Port(int(near.port)); p != nil && p.Peer != nil && p.Peer.Number == far.port && e.names.means(far.name, p.Peer.Node) {
			return p
		}
	}
	return nil
}

// place expects a cable that the fabric does not have.
func (e *expectation) place(row planRow) {
	near := e.portFor(row, row.near, nil)
	if near == nil || row.far == (planEnd{}) {
		return
	}
	if other := near.Peer; other != nil && other.Number == row.far.port {
		// The same cable may be given again, or from its other end.
		if twin := e.nodes[other.Node]; strings.EqualFold(other.Node.Description, inventedName(row.far.name, other.Node.Info.NodeType)) || twin != nil && e.names.means(row.far.name, twin) {
			return
		}
	}
	if far := e.portFor(row, row.far, e.nodes[near.Node]); far != nil {
		e.connect(row, near, far)
	}
}

func (e *expectation) connect(row planRow, a, b *snapshot.Port) {
	if a.Peer == b {
		if row.rate.mbps > e.rows[a].rate.mbps {
			e.rows[a], e.rows[b] = row, row
		}
		return
	}
	for _, p := range [...]*snapshot.Port{a, b} {
		if p.Peer != nil || a == b {
			e.fault(row, cmp.Or(e.ports[p], p), "the plan has two cables in this port")
			return
		}
	}
	a.Peer, b.Peer, e.rows[a], e.rows[b] = b, a, row, row
}

func (e *expectation) fault(row planRow, p *snapshot.Port, format string, args ...any) {
	f := newFinding(Miswired, p, format, args...)
	if f.Advice = "correct the plan"; row.line > 0 {
		f.Detail += fmt.Sprintf(" (line %d)", row.line)
	}
	e.faults = append(e.faults, f)
}

// portFor returns the expected port for an end of a cable that is not as planned, or nil after a fault.
// The fabric's node at the other end may be nil.
func (e *expectation) portFor(row planRow, end planEnd, other *snapshot.Node) *snapshot.Port {
	found := e.names.find(end.name)
	switch name := end.key().name; {
	case len(found) > 1 && found[0].IsSwitch():
		if !e.refused[name] {
			e.refused[name] = true
			e.fault(row, placeOf(found[0]), "%q means %d nodes, so its cables cannot be judged", end.name, len(found))
		}
		return nil
	case len(found) == 1 && found[0].Port(int(end.port)) == nil:
		e.fault(row, placeOf(found[0]), "has no port %d", end.port)
		return nil
	case len(found) == 1:
		if p := &e.twin(found[0]).Ports[end.port]; p.Peer == nil || p.Node.IsSwitch() || end == row.near {
			return p
		}
	case len(found) <= maxHostAdapters:
		if n := e.strayAdapter(found, end.port, other); n != nil {
			return &e.twin(n).Ports[end.port]
		}
	}
	return e.invent(row, end, len(found) > 0)
}

// strayAdapter picks the adapter of a host that no row accounts for, and that is plugged into the planned switch or else into a judged one.
func (e *expectation) strayAdapter(adapters []*snapshot.Node, port uint8, planned *snapshot.Node) (best *snapshot.Node) {
	for _, n := range adapters {
		p := n.Port(int(port))
		switch twin := e.ports[p]; {
		case p == nil || p.Peer == nil || twin != nil && twin.Peer != nil:
		case p.Peer.Node == planned:
			return n
		case best == nil && isJudged(e.nodes[p.Peer.Node]):
			best = n
		}
	}
	return best
}

// invent returns a port of a node that the fabric lacks. A host's name stands for one more adapter each time that its port is taken.
func (e *expectation) invent(row planRow, end planEnd, isHost bool) *snapshot.Port {
	name := end.key().name
	n := e.invented[name]
	if n == nil || !n.IsSwitch() && n.Ports[end.port].Peer != nil {
		info := wire.NodeInfo{NodeType: wire.NodeCA, NumPorts: e.highest[name]}
		if !isHost {
			info.NodeType = e.guessType(name)
		}
		if e.inventedPorts += int(info.NumPorts); e.inventedPorts > maxPlanPorts {
			if !e.refused[""] {
				e.refused[""] = true
				e.fault(row, nil, "too much of the plan is not in the fabric to judge the rest")
			}
			return nil
		}
		n = e.before.AddNode(info, inventedName(end.name, info.NodeType))
		if e.invented[name] = n; e.judged[name] {
			e.judge(n)
		}
	}
	return &n.Ports[end.port]
}

// guessType tells whether a name that the fabric lacks is a switch's: spine03 is, if spine02 is.
func (e *expectation) guessType(name string) wire.NodeType {
	const maxAdapterPorts = 2
	switch typ, known := e.families[family(name)]; {
	case known:
		return typ
	case e.judged[name] || e.highest[name] > maxAdapterPorts:
		return wire.NodeSwitch
	}
	return wire.NodeCA
}

func family(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), unicode.IsDigit), "")
}

// inventedName turns "gpu01:mlx5_0" into the description of that adapter, so that its host is known.
func inventedName(name string, typ wire.NodeType) string {
	if typ == wire.NodeCA && strings.Count(name, ":") == 1 {
		return strings.Replace(name, ":", " ", 1)
	}
	return name
}

// rowOf returns the row that planned a port of either snapshot, or for port 0 the first of its switch.
func (e *expectation) rowOf(p *snapshot.Port) (planRow, bool) {
	ports := []*snapshot.Port{p}
	if p.Number == 0 {
		ports = slices.Collect(cabledPortsOf(p.Node))
	}
	for _, p := range ports {
		for _, side := range [...]*snapshot.Port{p, e.ports[p]} {
			if row, ok := e.rows[side]; ok {
				return row, true
			}
		}
	}
	return planRow{}, false
}
