package web

import (
	"net/url"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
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
	s, layout := withLost(v.snapshot, v.expected()), v.layout
	if s != v.snapshot {
		layout = hosts.Infer(s)
	}
	out := mapView{
		Root: fold(s, layout), GUIDs: make([]string, len(s.Nodes)), Names: make([]string, len(s.Nodes)), Present: len(v.snapshot.Nodes),
		Cables: []mapCable{}, Lost: []mapCable{}, Marks: v.mapMarks(s, layout),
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

// mapMarks places the findings in s, the gravest first. One that is about the whole fabric has no mark.
func (v *view) mapMarks(s *snapshot.Snapshot, layout *hosts.Layout) []mapMark {
	marks, nodes := []mapMark{}, indexNodes(s.Nodes)
	byName := make(map[string]*hosts.Host, len(layout.Hosts))
	for _, h := range layout.Hosts {
		byName[h.Name] = h
	}
	for i, f := range v.report.Findings {
		before := len(marks)
		mark := func(p *snapshot.Port) {
			if p == nil {
				return
			}
			n := nodes[identify(p.Node)]
			if v.has(p.Node) {
				n = p.Node // another node may claim its GUID
			}
			if n != nil {
				marks = append(marks, mapMark{i, f.Severity, f.Problem, n.Index, p.Number})
			}
		}
		if mark(f.Port); len(marks) == before {
			mark(f.Peer)
		}
		for _, p := range f.Others {
			mark(p)
		}
		if len(marks) > before {
			continue
		}
		for _, name := range f.Hosts {
			if h := byName[name]; h != nil {
				marks = append(marks, mapMark{i, f.Severity, f.Problem, h.Adapters[0].Index, 0})
			}
		}
	}
	return marks
}
