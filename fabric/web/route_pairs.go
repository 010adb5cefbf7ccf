package web

import (
	"cmp"
	"errors"
	"slices"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
)

// A pairRoute is the route from one port to the base LID of another.
type pairRoute struct {
	from, to *snapshot.Port
	hops     []*snapshot.Port
	err      error
}

// An outcome is how a route ends. A greater one is worse.
type outcome uint8

const (
	arrives outcome = iota
	unread
	unreachable
)

func (o outcome) MarshalText() ([]byte, error) {
	return []byte([...]string{"arrives", "unread", "unreachable"}[o]), nil
}

func (r pairRoute) outcome() outcome {
	switch {
	case r.err == nil:
		return arrives
	case errors.Is(r.err, analysis.ErrNotRead):
		return unread
	}
	return unreachable
}

// end returns the end port of the last node that the route reaches.
func (r pairRoute) end() *snapshot.Port {
	if len(r.hops) == 0 {
		return r.from
	}
	return r.hops[len(r.hops)-1].Peer.EndPort()
}

func follow(s *snapshot.Snapshot, from, to *snapshot.Port) pairRoute {
	hops, err := analysis.Follow(s, from, to.LID)
	// The page draws the node at which a route stops, so the error need not name it.
	return pairRoute{from, to, hops, cmp.Or(errors.Unwrap(err), err)}
}

// followPairs returns, for each port of one host and then each of the other, the route there and the route back.
func followPairs(s *snapshot.Snapshot, near, far []*snapshot.Port) (pairs []pairRoute) {
	for _, a := range near {
		for _, b := range far {
			pairs = append(pairs, follow(s, a, b), follow(s, b, a))
		}
	}
	return pairs
}

func sumPairs(pairs []pairRoute) routes {
	r := routes{pairs: len(pairs), leaving: map[*snapshot.Port]int{}}
	for _, pair := range pairs {
		for _, p := range pair.hops {
			r.leaving[p]++
		}
		switch pair.outcome() {
		case arrives:
			r.maxHops = max(r.maxHops, len(pair.hops))
		case unread:
			r.unread++
		case unreachable:
			r.unreachable++
			i := slices.IndexFunc(r.faults, func(f analysis.RouteFault) bool { return f.Port == pair.end() && f.Err.Error() == pair.err.Error() })
			if i < 0 {
				i, r.faults = len(r.faults), append(r.faults, analysis.RouteFault{Port: pair.end(), From: pair.from, To: pair.to, Err: pair.err})
			}
			r.faults[i].Pairs++
		}
	}
	return r
}

// A routeMatrix has a cell for each port of one host and each of the other, row by row.
type routeMatrix struct {
	Rows    []routeEnd  `json:"rows"`
	Columns []routeEnd  `json:"columns"`
	Cells   []routeCell `json:"cells"`
}

type routeEnd struct {
	*portRef
	// Address names this port alone to the resolver.
	Address string `json:"address"`
}

// A routeCell has the worse of the routes there and back.
type routeCell struct {
	Outcome  outcome           `json:"outcome"`
	Hops     int               `json:"hops"`
	Severity analysis.Severity `json:"severity,omitzero"`
}

func (v *view) matrix(near, far []*snapshot.Port, pairs []pairRoute) *routeMatrix {
	ends := func(ports []*snapshot.Port) (list []routeEnd) {
		for _, p := range ports {
			list = append(list, routeEnd{v.portRef(p), p.GUID.String()})
		}
		return list
	}
	m := &routeMatrix{Rows: ends(near), Columns: ends(far)}
	for both := range slices.Chunk(pairs, 2) {
		var cell routeCell
		for _, r := range both {
			cell.Outcome, cell.Hops = max(cell.Outcome, r.outcome()), max(cell.Hops, len(r.hops))
			for _, p := range r.hops {
				cell.Severity = max(cell.Severity, v.cableSeverity(p))
			}
		}
		m.Cells = append(m.Cells, cell)
	}
	return m
}

type routePath struct {
	From    *portRef `json:"from"`
	To      *portRef `json:"to"`
	Hops    []link   `json:"hops"`
	Outcome outcome  `json:"outcome"`
	Why     string   `json:"why,omitzero"` // it does not arrive
}

// paths returns both routes of a pair that does not arrive, or else of the shortest that crosses the weakest link.
func (v *view) paths(pairs []pairRoute, weakest *snapshot.Port) (paths []routePath) {
	worst := 0
	for i, r := range pairs {
		w := pairs[worst]
		weaker := slices.Contains(r.hops, weakest) && (!slices.Contains(w.hops, weakest) || len(r.hops) < len(w.hops))
		if r.outcome() > w.outcome() || r.outcome() == w.outcome() && weaker {
			worst = i
		}
	}
	for _, r := range pairs[worst-worst%2:][:2] {
		path := routePath{From: v.portRef(r.from), To: v.portRef(r.to), Hops: []link{}, Outcome: r.outcome()}
		for _, p := range r.hops {
			hop := v.link(p)
			hop.Severity = v.cableSeverity(p)
			path.Hops = append(path.Hops, hop)
		}
		if r.err != nil {
			path.Why = r.err.Error()
		}
		paths = append(paths, path)
	}
	return paths
}
