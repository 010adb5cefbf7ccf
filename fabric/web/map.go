package web

import (
	"net/url"
	"slices"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/nodename"
	"github.com/madstack/madstack/mad"
)

// mapView is the whole fabric in one answer, so that the page zooms without asking again, also in a saved file.
type mapView struct {
	Root *group `json:"root"`
	// GUIDs and Names go by the place of a node. The nodes from the place Present on are gone.
	GUIDs   []string `json:"guids"`
	Names   []string `json:"names"`
	Present int      `json:"present"`
	// Cables are there now, and Lost were there before.
	Cables []mapCable `json:"cables"`
	Lost   []mapCable `json:"lost"`
	Marks  []mapMark  `json:"marks"`
}

// A mapCable is a node's place and its port, and then the same for the far end.
type mapCable [4]int

// A mapMark is one place at which a finding shows. Its port is 0 for a whole node.
type mapMark struct {
	Finding  int               `json:"finding"` // the place in the report
	Severity analysis.Severity `json:"severity"`
	Problem  analysis.Problem  `json:"problem"`
	Node     int               `json:"node"`
	Port     uint8             `json:"port"`
}

func (v *view) fabricMap(url.Values) (any, error) {
	s, layout := v.whole, v.layout
	if s != v.snapshot {
		layout = hosts.Infer(s)
	}
	out := mapView{
		Root: fold(s, layout), GUIDs: make([]string, len(s.Nodes)), Names: make([]string, len(s.Nodes)), Present: len(v.snapshot.Nodes),
		Cables: []mapCable{}, Lost: []mapCable{}, Marks: v.mapMarks(layout),
	}
	for i, n := range s.Nodes {
		out.GUIDs[i], out.Names[i] = n.Info.NodeGUID.String(), label(n)
	}
	for a, b := range s.Links() {
		cable := mapCable{a.Node.Index, int(a.Number), b.Node.Index, int(b.Number)}
		switch {
		case hosts.IsAggregationNode(a.Node) || hosts.IsAggregationNode(b.Node): // it is inside its switch
		case a.Node.Index < out.Present && v.snapshot.Nodes[a.Node.Index].Ports[a.Number].Peer != nil:
			out.Cables = append(out.Cables, cable)
		default:
			out.Lost = append(out.Lost, cable)
		}
	}
	return out, nil
}

// mapMarks places the findings, the gravest first. One that is about the whole fabric has no mark.
func (v *view) mapMarks(layout *hosts.Layout) []mapMark {
	marks, byGUID := []mapMark{}, indexByGUID(v.whole)
	for i, f := range v.report.Findings {
		for _, p := range v.placesOf(f, layout, byGUID) {
			marks = append(marks, mapMark{i, f.Severity, f.Problem, p.Node.Index, p.Number})
		}
	}
	return marks
}

// placesOf returns the ports of v.whole at which f shows.
func (v *view) placesOf(f analysis.Finding, layout *hosts.Layout, byGUID map[mad.GUID]*snapshot.Node) (ports []*snapshot.Port) {
	add := func(p *snapshot.Port) {
		if p == nil {
			return
		}
		n := byGUID[p.Node.Info.NodeGUID]
		if v.has(p.Node) {
			n = v.whole.Nodes[p.Node.Index] // its GUID may not be its own alone
		}
		if n != nil && n.Port(int(p.Number)) != nil {
			ports = append(ports, n.Port(int(p.Number)))
		}
	}
	if add(f.Port); len(ports) == 0 {
		add(f.Peer)
	}
	for _, p := range f.Others {
		add(p)
	}
	if len(ports) > 0 {
		return ports
	}
	for _, name := range f.Hosts {
		if i, found := slices.BinarySearchFunc(layout.Hosts, name, func(h *hosts.Host, name string) int { return nodename.Compare(h.Name, name) }); found {
			ports = append(ports, &layout.Hosts[i].Adapters[0].Ports[0])
		}
	}
	return ports
}
