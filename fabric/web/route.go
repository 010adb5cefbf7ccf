package web

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/traffic"
)

const (
	// maxRoutePorts bounds the work of one request, and the size of its answer.
	maxRoutePorts = 8192
	// maxMatrixPorts is the most ports that each of two hosts may have for a table of their pairs.
	maxMatrixPorts = 32
	// maxRouteRows bounds each list of links, faults or findings.
	maxRouteRows = 8
)

// routeView has the static routes between two hosts, or among the hosts of a job.
type routeView struct {
	job
	Simulated bool `json:"simulated,omitzero"`
	// TablesRead is given if the tables are older than the rest, and Stale if the fabric has changed since.
	TablesRead time.Time `json:"tablesRead,omitzero"`
	Stale      bool      `json:"stale,omitzero"`

	Pairs       int `json:"pairs"`
	Unreachable int `json:"unreachable"`
	Unread      int `json:"unread"`
	MaxHops     int `json:"maxHops"`

	// Nodes and Cables are all that the routes cross.
	Nodes  []routeNode  `json:"nodes"`
	Cables []routeCable `json:"cables"`

	Weakest    *weakLink    `json:"weakest,omitzero"`
	Busiest    []routeLink  `json:"busiest"`
	Faults     []routeFault `json:"faults"`
	MoreFaults int          `json:"moreFaults,omitzero"`
	Findings   []finding    `json:"findings"`
	// Unlisted counts, by problem, the findings on these hosts and cables that Findings has no room for.
	Unlisted map[analysis.Problem]int `json:"unlisted"`

	// Only two hosts have a Matrix, and the Paths there and back of its worst pair.
	Matrix *routeMatrix `json:"matrix,omitzero"`
	Paths  []routePath  `json:"paths,omitzero"`
}

type routeNode struct {
	nodeRef
	Tier int `json:"tier"`
	// Stops marks where some route stops short.
	Stops bool `json:"stops,omitzero"`
}

// A routeCable joins two places in routeView.Nodes. Its figures are of the direction that has more.
type routeCable struct {
	From     int               `json:"from"`
	FromPort uint8             `json:"fromPort"`
	To       int               `json:"to"`
	ToPort   uint8             `json:"toPort"`
	Pairs    int               `json:"pairs"`
	Share    *float32          `json:"share,omitzero"`
	Severity analysis.Severity `json:"severity,omitzero"`
}

// A routeLink is one direction of a cable, and the count of pairs whose routes take it.
type routeLink struct {
	link
	Pairs int `json:"pairs"`
}

// A routeFault is one cause of unreachable pairs, with one of them.
type routeFault struct {
	From  *portRef `json:"from"`
	To    *portRef `json:"to"`
	At    *portRef `json:"at"`
	Pairs int      `json:"pairs"`
	Why   string   `json:"why"`
}

// routes is what was found by following the tables.
type routes struct {
	pairs, unreachable, unread, maxHops int
	// leaving counts the pairs by each port that they leave. Each of those has a peer.
	leaving map[*snapshot.Port]int
	faults  []analysis.RouteFault
}

func (v *view) route(query url.Values) (any, error) {
	j, err := v.findJob(query.Get("hosts"))
	if err != nil {
		return nil, err
	}
	ends, ports := j.ends, slices.Concat(j.ends...)
	switch {
	case len(ports) > maxRoutePorts:
		return nil, fmt.Errorf(`these hosts have %d ports, and the page follows the routes of at most %d: "madtool routes" takes any number`, len(ports), maxRoutePorts)
	case len(ports) == 0, len(ports) == 1 && j.Absent.Count == 0:
		return nil, errors.New("a route needs two hosts or adapters")
	case len(ends) == 1 && len(ports) == 2: // two adapters of one host
		ends = [][]*snapshot.Port{ports[:1], ports[1:]}
	}
	out := routeView{
		job: j, Simulated: v.snapshot.Simulated, TablesRead: v.earlier(v.state.TablesRead), Stale: v.state.TablesStale,
		Faults: []routeFault{}, Busiest: []routeLink{},
	}

	var r routes
	var pairs []pairRoute
	if len(ends) == 2 && max(len(ends[0]), len(ends[1])) <= maxMatrixPorts {
		pairs = followPairs(v.snapshot, ends[0], ends[1])
		r = sumPairs(pairs)
	} else {
		r = auditRoutes(v.snapshot, ports)
	}
	out.Pairs, out.Unreachable, out.Unread, out.MaxHops = r.pairs, r.unreachable, r.unread, r.maxHops

	used := slices.SortedFunc(maps.Keys(r.leaving), (*snapshot.Port).Compare)
	out.Nodes, out.Cables = v.routeGraph(j, r, used)
	weakest, why := v.weakest(used, r.leaving)
	if weakest != nil {
		out.Weakest = &weakLink{routeLink{v.link(weakest), r.leaving[weakest]}, why, v.cableProblems(weakest)}
	}
	for _, l := range traffic.Worst(traffic.Loads(used), maxRouteRows) {
		if _, err := l.Gbps(); err == nil {
			out.Busiest = append(out.Busiest, routeLink{v.link(l.Port), r.leaving[l.Port]})
		}
	}
	slices.SortStableFunc(r.faults, func(a, b analysis.RouteFault) int { return cmp.Compare(b.Pairs, a.Pairs) })
	for _, f := range r.faults[:min(len(r.faults), maxRouteRows)] {
		out.Faults = append(out.Faults, routeFault{v.portRef(f.From), v.portRef(f.To), v.portRef(f.Port), f.Pairs, f.Err.Error()})
	}
	out.MoreFaults = len(r.faults) - len(out.Faults)
	out.Findings, out.Unlisted = v.someFindings(v.findingsOn(slices.Concat(ports, used), j.whole...))
	if pairs != nil {
		out.Matrix, out.Paths = v.matrix(ends[0], ends[1], pairs), v.paths(pairs, weakest)
	}
	return out, nil
}

// auditRoutes follows the routes among any number of ports, in a time that grows with the tables and not the pairs.
func auditRoutes(s *snapshot.Snapshot, ports []*snapshot.Port) routes {
	audit := analysis.AuditRoutes(s, analysis.AuditConfig{Among: ports})
	r := routes{audit.Pairs, audit.Unreachable, audit.Unread, audit.MaxHops, map[*snapshot.Port]int{}, audit.Faults}
	for _, l := range audit.Loads {
		if l.Pairs > 0 {
			r.leaving[l.Port] = l.Pairs
		}
	}
	for _, p := range ports {
		if p.Peer != nil {
			r.leaving[p], r.leaving[p.Peer] = len(ports)-1, len(ports)-1
		}
	}
	return r
}

func (v *view) routeGraph(j job, r routes, used []*snapshot.Port) ([]routeNode, []routeCable) {
	nodes, cables, places := []routeNode{}, []routeCable{}, map[*snapshot.Node]int{}
	place := func(n *snapshot.Node) int {
		if _, known := places[n]; !known {
			node := routeNode{nodeRef: v.nodeRef(n), Tier: v.layout.Tier(n)}
			node.Host = cmp.Or(node.Host, j.standIns[n])
			places[n], nodes = len(nodes), append(nodes, node)
		}
		return places[n]
	}
	for _, p := range slices.Concat(j.ends...) {
		place(p.Node)
	}
	for _, f := range r.faults {
		i := place(f.Port.Node)
		nodes[i].Stops = true
	}
	for _, p := range used {
		if _, both := r.leaving[p.Peer]; both && p.Peer.Compare(p) < 0 {
			continue
		}
		c := routeCable{place(p.Node), p.Number, place(p.Peer.Node), p.Peer.Number, max(r.leaving[p], r.leaving[p.Peer]), nil, v.cableSeverity(p)}
		for _, end := range [...]*snapshot.Port{p, p.Peer} {
			share, err := traffic.Load{Port: end}.Share()
			if short := float32(share); err == nil && r.leaving[end] > 0 && (c.Share == nil || short > *c.Share) {
				c.Share = &short
			}
		}
		cables = append(cables, c)
	}
	return nodes, cables
}

// someFindings returns the first few findings of each problem, and counts the others.
func (v *view) someFindings(places []int) ([]finding, map[analysis.Problem]int) {
	seen, unlisted := map[analysis.Problem]int{}, map[analysis.Problem]int{}
	var listed []int
	for _, i := range places {
		problem := v.report.Findings[i].Problem
		seen[problem]++
		if seen[problem] > maxRouteRows {
			unlisted[problem]++
		} else {
			listed = append(listed, i)
		}
	}
	return v.findings(listed), unlisted
}
