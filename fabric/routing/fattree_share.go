package routing

import (
	"math/rand/v2"

	"github.com/madstack/madstack/mad"
)

// A sample of the bandwidth share ends at whichever of these limits comes first.
const (
	sampledFlows        = 50_000
	sampledPermutations = 200
)

// sampleShare estimates the bandwidth share of the routes, as the audit of
// routes defines it. The audit itself would take longer than the routing.
func (m *routeMatrix) sampleShare() float64 {
	var sources []int32
	var lids []mad.LID
	for _, t := range m.targets {
		for _, d := range t.destinations {
			if d.adapter && d.offset == 0 {
				sources, lids = append(sources, t.homes[0]), append(lids, d.lid)
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	load := make([]int32, len(m.channels))
	routes := make([][]int32, len(lids))
	sum, flows := 0.0, 0
	for ; flows < min(sampledFlows, sampledPermutations*len(lids)); flows += len(lids) {
		random.Shuffle(len(sources), func(i, j int) { sources[i], sources[j] = sources[j], sources[i] })
		clear(load)
		for i, lid := range lids {
			routes[i] = routes[i][:0]
			for c := m.entry(sources[i], lid); c != none; c = m.entry(m.channels[c].to, lid) {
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
