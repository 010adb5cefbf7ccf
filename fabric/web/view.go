package web

import (
	"net/url"
	"slices"
	"strconv"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/monitor"
	"github.com/madstack/madstack/internal/nodename"
	"github.com/madstack/madstack/mad"
)

// A view is one reading of the fabric, indexed for the page. Any number of requests read it at once.
type view struct {
	state    *monitor.State
	snapshot *snapshot.Snapshot
	report   analysis.Report
	layout   *hosts.Layout
	resolver *hosts.Resolver

	byGUID map[mad.GUID]*snapshot.Node
	byName map[string]*hosts.Host
	// These hold places in report.Findings, so the gravest is first. Ports and nodes are those of the snapshot.
	byPort map[*snapshot.Port][]int
	byNode map[*snapshot.Node][]int
	byHost map[string][]int

	cache cache
}

func newView(state *monitor.State) *view {
	s := state.Snapshot
	v := &view{
		state: state, snapshot: s, report: state.Report, layout: hosts.Infer(s), resolver: hosts.NewResolver(s),
		byGUID: make(map[mad.GUID]*snapshot.Node, len(s.Nodes)), byPort: map[*snapshot.Port][]int{}, byNode: map[*snapshot.Node][]int{},
		byHost: map[string][]int{}, byName: map[string]*hosts.Host{},
	}
	for _, n := range slices.Backward(s.Nodes) {
		v.byGUID[n.Info.NodeGUID] = n
	}
	for _, h := range v.layout.Hosts {
		v.byName[nodename.Key(h.Name)] = h
	}
	for i, f := range v.report.Findings {
		for _, p := range append([]*snapshot.Port{f.Port, f.Peer}, f.Others...) {
			if p = v.present(p); p != nil {
				v.mark(p, i)
			}
		}
		for _, name := range f.Hosts {
			v.byHost[name] = append(v.byHost[name], i)
		}
		for _, p := range f.Others {
			if p = v.present(p); p != nil && p.Peer != nil {
				v.mark(p.Peer, i)
			}
		}
	}
	return v
}

func (v *view) mark(p *snapshot.Port, finding int) {
	add := func(list []int) []int {
		if len(list) > 0 && list[len(list)-1] == finding {
			return list
		}
		return append(list, finding)
	}
	v.byPort[p], v.byNode[p.Node] = add(v.byPort[p]), add(v.byNode[p.Node])
}

// has reports whether n is a node of the snapshot, and not one of a baseline or a plan.
func (v *view) has(n *snapshot.Node) bool {
	return n.Index < len(v.snapshot.Nodes) && v.snapshot.Nodes[n.Index] == n
}

// present returns the snapshot's own port for p, which may be nil or a baseline's. It is nil if the node is gone.
func (v *view) present(p *snapshot.Port) *snapshot.Port {
	if p == nil || v.has(p.Node) {
		return p
	}
	if n := v.byGUID[p.Node.Info.NodeGUID]; n != nil {
		return n.Port(int(p.Number))
	}
	return nil
}

// worst returns the gravest severity in a list of byPort, byNode or byHost, or 0 if it is empty.
func (v *view) worst(findings []int) analysis.Severity {
	if len(findings) == 0 {
		return 0
	}
	return v.report.Findings[findings[0]].Severity
}

// node returns the node that the parameter guid names.
func (v *view) node(query url.Values) (*snapshot.Node, error) {
	guid, err := mad.ParseGUID(query.Get("guid"))
	if err != nil {
		return nil, err
	}
	n := v.byGUID[guid]
	if n == nil {
		return nil, notFoundf("the fabric has no node %v", guid)
	}
	return n, nil
}

// port returns the port that the parameters guid and port name.
func (v *view) port(query url.Values) (*snapshot.Port, error) {
	n, err := v.node(query)
	if err != nil {
		return nil, err
	}
	number, err := strconv.Atoi(query.Get("port"))
	if err != nil || n.Port(number) == nil {
		return nil, notFoundf("%v has no port %.20q", n, query.Get("port"))
	}
	return n.Port(number), nil
}
