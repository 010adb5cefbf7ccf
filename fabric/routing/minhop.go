package routing

import "context"

// MinHop returns the engine that gives every LID a shortest route, and spreads the routes over
// each switch's ports. Its tables can hold a credit loop, as they do on a ring of five switches.
func MinHop() Engine { return builtin{"minhop", routeMinHop} }

func routeMinHop(ctx context.Context, g *graph) error {
	var s search
	var closer []int32
	load := make([]int32, len(g.channels))
	for _, t := range g.targets {
		if err := ctx.Err(); err != nil {
			return err
		}
		s.run(g, t.homes...)
		for _, at := range s.order[len(t.homes):] {
			closer = closer[:0]
			for c := g.switches[at].first; c < g.switches[at].end; c++ {
				if s.distance[g.channels[c].to] == s.distance[at]-1 {
					closer = append(closer, c)
				}
			}
			turn := int(at) % len(closer)
			for i, c := range closer {
				if load[c] < load[closer[turn]] {
					turn = i
				}
			}
			for _, d := range t.destinations {
				g.set(closer[turn], d.lid)
				if d.host {
					load[closer[turn]]++
					turn = (turn + 1) % len(closer)
				}
			}
		}
	}
	return nil
}
