package routing

import "context"

// MinHop returns the engine that gives every LID a shortest route, and spreads the routes over
// the cables. Its tables can hold a credit loop, as they do on a ring of five switches.
func MinHop() Engine { return builtin{"minhop", routeMinHop} }

func routeMinHop(ctx context.Context, g *graph) error {
	return routeBy(ctx, g, &shortestPaths{graph: g})
}

// shortestPaths is the rule that allows every channel that leads nearer.
type shortestPaths struct {
	*graph
	search search
}

func (s *shortestPaths) allow(t *target, hops *nextHops) {
	hops.reset()
	s.search.run(s.graph, t.homes...)
	distance := s.search.distance
	for _, at := range s.search.order[len(t.homes):] {
		for c := s.switches[at].first; c < s.switches[at].end; c++ {
			if distance[s.channels[c].to] == distance[at]-1 {
				hops.channels = append(hops.channels, c)
			}
		}
		hops.endSwitch(at)
	}
}
