package fabric

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

const (
	// maxDrawnHosts is about as many names as fit down a page.
	maxDrawnHosts = 64
	maxPenWidth   = 5

	dotPreamble = `graph fabric {
	graph [rankdir=LR, ranksep=1.6, nodesep=0.06, splines=line, outputorder=edgesfirst, pad=0.2]
	node [shape=box, style="filled,rounded", fontname=Helvetica, fontsize=10, height=0.22, width=1.5, margin="0.1,0.02", color="#afb8c1", fillcolor="#f6f8fa"]
	edge [color="#8c959f", tailport=e, headport=w]
`
	dotSwitch  = `height=0.6, fontsize=11, color="#0969da", fillcolor="#ddf4ff"`
	dotBadNode = `color="#cf222e", fillcolor="#ffebe9"`
	dotBadEdge = `color="#cf222e", style=dashed, penwidth=2`
	// dotBeside keeps a second line between two nodes clear of the first, and out of the layout.
	dotBeside = `tailport=ne, headport=nw, constraint=false`
)

// WriteDOT is [WriteSnapshotDOT] for a topology. That does not say what ports have
// enabled, so a cable that is held to a lower rate on purpose is drawn as slow.
func WriteDOT(w io.Writer, t *Topology) error { return WriteSnapshotDOT(w, t.Snapshot()) }

// WriteSnapshotDOT draws s for Graphviz's dot, with a rank for each tier of switches
// and one for the hosts. Good cables between two nodes share a line, which grows
// thicker with their number. A cable is dashed and red if [analysis.ExpectedRate]
// calls it slow, if it is short of Active while others are not, or if it leads to a
// missing node. The node at its lower end is red too, and names port and fault.
//
// Past 64 adapters, those whose cables are all good are only counted, in the
// label of their leaf. Its tooltip has their hostlist.
func WriteSnapshotDOT(w io.Writer, s *snapshot.Snapshot) error {
	d := drawing{Writer: bufio.NewWriter(w), Layout: hosts.Infer(s), snapshot: s, folded: map[*snapshot.Node]bool{}}
	for a, b := range s.Links() {
		d.managed = d.managed || a.State == mad.PortActive || b.State == mad.PortActive
	}
	if adapters := slices.DeleteFunc(slices.Clone(s.Nodes), (*snapshot.Node).IsSwitch); len(adapters) > maxDrawnHosts {
		d.fold(adapters)
	}
	fmt.Fprint(d, dotPreamble)
	d.drawTiers()
	d.drawCables()
	d.drawMissingNodes()
	fmt.Fprintln(d, "}")
	return d.Flush()
}

type drawing struct {
	*bufio.Writer // which keeps the first error
	*hosts.Layout
	snapshot *snapshot.Snapshot
	folded   map[*snapshot.Node]bool
	managed  bool // a subnet manager has made some link Active
}

// fault says what is wrong with p's cable, or returns "".
func (d *drawing) fault(p *snapshot.Port) string {
	if p.Peer == nil {
		return ""
	}
	if expected, slow := analysis.ExpectedRate(p); slow {
		rate := p.Rate
		if rate.Mbps() == 0 || rate == expected {
			rate = p.Peer.Rate
		}
		return fmt.Sprintf("%v, not %v", rate, expected)
	}
	if state := min(p.State, p.Peer.State); d.managed && state >= mad.PortDown && state < mad.PortActive {
		return state.String()
	}
	return ""
}

func leadsNowhere(p *snapshot.Port) bool { return p.Number != 0 && p.Peer == nil && p.HasLink() }

func (d *drawing) fold(adapters []*snapshot.Node) {
	for _, n := range adapters {
		onLeaf, faulty := false, false
		for i := range n.Ports {
			p := &n.Ports[i]
			onLeaf = onLeaf || p.Peer != nil && p.Peer.Node.IsSwitch()
			faulty = faulty || d.fault(p) != "" || leadsNowhere(p)
		}
		d.folded[n] = onLeaf && !faulty
	}
}

func (d *drawing) name(n *snapshot.Node) string { return cmp.Or(n.Name(), n.Info.NodeGUID.String()) }

// drawTiers lists each tier by name, the order from which dot starts to untangle it.
func (d *drawing) drawTiers() {
	var ranks [][]*snapshot.Node
	for _, n := range d.snapshot.Nodes {
		if tier := d.Tier(n); !d.folded[n] {
			ranks = append(ranks, make([][]*snapshot.Node, max(0, tier+1-len(ranks)))...)
			ranks[tier] = append(ranks[tier], n)
		}
	}
	for _, rank := range slices.Backward(ranks) {
		if len(rank) == 0 {
			continue
		}
		slices.SortStableFunc(rank, func(a, b *snapshot.Node) int { return strings.Compare(d.name(a), d.name(b)) })
		fmt.Fprintln(d, "\t{ rank=same")
		for _, n := range rank {
			d.drawNode(n)
		}
		fmt.Fprintln(d, "\t}")
	}
}

func (d *drawing) drawNode(n *snapshot.Node) {
	label, style := dotText(d.name(n)), ""
	if n.IsSwitch() {
		style = ", " + dotSwitch
	}
	var folded []*snapshot.Node
	for _, p := range n.Ports {
		if p.Peer != nil && d.folded[p.Peer.Node] && !hosts.IsAggregationNode(p.Peer.Node) && !slices.Contains(folded, p.Peer.Node) {
			folded = append(folded, p.Peer.Node)
		}
	}
	if len(folded) > 0 {
		label += `\nhosts: ` + strconv.Itoa(len(folded))
		style += `, tooltip="` + dotText(d.Hostlist(folded...)) + `"`
	}
	var faults []byte
	for i := range n.Ports {
		p := &n.Ports[i]
		if fault := d.fault(p); fault != "" && d.Tier(n) <= d.Tier(p.Peer.Node) {
			faults = fmt.Appendf(faults, `\nport %d: %s`, p.Number, fault)
		}
	}
	if faults != nil {
		label, style = label+string(faults), style+", "+dotBadNode
	}
	fmt.Fprintf(d, "\t\t\"%v\" [label=\"%s\"%s]\n", n.Info.NodeGUID, label, style)
}

// A bundle is the good, or the bad, cables between two nodes. They share a line.
type bundle struct {
	upper, lower *snapshot.Node
	bad          bool
}

func (d *drawing) drawCables() {
	var bundles []bundle
	cables := map[bundle]int{}
	for upper, lower := range d.snapshot.Links() {
		if d.Tier(upper.Node) < d.Tier(lower.Node) {
			upper, lower = lower, upper
		}
		if d.folded[upper.Node] || d.folded[lower.Node] {
			continue
		}
		b := bundle{upper.Node, lower.Node, d.fault(upper) != ""}
		if cables[b]++; cables[b] == 1 {
			bundles = append(bundles, b)
		}
	}
	slices.SortStableFunc(bundles, func(a, b bundle) int {
		return cmp.Or(strings.Compare(d.name(a.upper), d.name(b.upper)), strings.Compare(d.name(a.lower), d.name(b.lower)))
	})
	for _, b := range bundles {
		fmt.Fprintf(d, "\t\"%v\" -- \"%v\"", b.upper.Info.NodeGUID, b.lower.Info.NodeGUID)
		switch count := cables[b]; {
		case b.bad && cables[bundle{b.upper, b.lower, false}] > 0:
			fmt.Fprintf(d, " [%s, %s]", dotBadEdge, dotBeside)
		case b.bad:
			fmt.Fprintf(d, " [%s]", dotBadEdge)
		case count > 1:
			fmt.Fprintf(d, " [penwidth=%d, tooltip=\"%d cables\"]", min(count, maxPenWidth), count)
		}
		fmt.Fprintln(d)
	}
}

func (d *drawing) drawMissingNodes() {
	for p := range d.snapshot.Ports() {
		if leadsNowhere(p) {
			id := fmt.Sprintf("\"behind %v port %d\"", p.Node.Info.NodeGUID, p.Number)
			fmt.Fprintf(d, "\t%s [label=\"missing node on port %d\", %s]\n", id, p.Number, dotBadNode)
			fmt.Fprintf(d, "\t\"%v\" -- %s [%s]\n", p.Node.Info.NodeGUID, id, dotBadEdge)
		}
	}
}

// dotEscaper keeps the two escapes that Go and Graphviz share, and makes text of the others and of HTML's entities.
var dotEscaper = strings.NewReplacer(`\"`, `\"`, `\\`, `\\`, `\`, `\\`, `&`, `&amp;`)

// dotText returns what to put between quotes for a label to show text, with Go's escapes for what cannot be printed.
func dotText(text string) string {
	quoted := strconv.Quote(text)
	return dotEscaper.Replace(quoted[1 : len(quoted)-1])
}
