package routing

import (
	"math/rand/v2"

	"github.com/madstack/madstack/mad"
)

// sampledFlows puts two samples of one fabric within about 0.3% of each other, in some milliseconds.
const sampledFlows = 50_000

// sampleShare estimates the bandwidth share of a graph's tables, as the audit of
// routes defines it. The audit itself would take longer than the routing.
func sampleShare(g *graph) float64 {
	var sources []int32
	var lids []mad.LID
	for _, t := range g.targets {
		for _, d := range t.destinations {
			if d.adapter && d.offset == 0 {
				sources, lids = append(sources, t.homes[0]), append(lids, d.lid)
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	load := make([]int32, len(g.channels))
	routes := make([][]int32, len(lids))
	sum, flows := 0.0, 0
	for ; flows < sampledFlows && len(lids) > 0; flows += len(lids) {
		random.Shuffle(len(sources), func(i, j int) { sources[i], sources[j] = sources[j], sources[i] })
		clear(load)
		for i, lid := range lids {
			routes[i] = routes[i][:0]
			for c := g.entry(sources[i], lid); c != none; c = g.entry(g.channels[c].to, lid) {
				routes[i] = append(routes[i], c)
				load[c]++
			}
		}
		for _, route := range routes {
			most := int32(1)
			for _, c := range route {
				most = max(most, load[c])
			}
			sum += 1 / float64(most)
		}
	}
	return sum / float64(max(flows, 1))
}
