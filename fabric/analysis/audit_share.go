package analysis

import (
	"math/rand/v2"
	"slices"
)

// sharePermutations is the number of traffic patterns behind [Audit.BandwidthShare].
const sharePermutations = 200

// bandwidthShare needs the audit's MaxHops. A flow that does not arrive gets no bandwidth.
func (a *auditor) bandwidthShare() float64 {
	dests := slices.DeleteFunc(slices.Clone(a.ends), func(e routeEnd) bool { return e.port.Node.IsSwitch() })
	if len(dests) < 2 {
		return 0
	}
	sources := slices.Clone(dests)
	random := rand.New(rand.NewPCG(1, 1))
	load := make([]int32, len(a.channels))
	var crossed []int32 // the channels of the flows that arrive, one flow after another
	var lengths []int
	sum, flows := 0.0, 0
	for range sharePermutations {
		random.Shuffle(len(sources), func(i, j int) { sources[i], sources[j] = sources[j], sources[i] })
		crossed, lengths = crossed[:0], lengths[:0]
		for i, dest := range dests {
			if sources[i] == dest {
				continue
			}
			flows++
			if longer, arrives := a.appendRoute(crossed, sources[i], dest); arrives {
				crossed, lengths = longer, append(lengths, len(longer)-len(crossed))
			}
		}
		clear(load)
		for _, c := range crossed {
			load[c]++
		}
		rest := crossed
		for _, length := range lengths {
			most := int32(1)
			for _, c := range rest[:length] {
				most = max(most, load[c])
			}
			sum, rest = sum+1/float64(most), rest[length:]
		}
	}
	return sum / float64(flows)
}

// appendRoute appends the channels between switches on the route to a base LID, and reports whether it arrives.
func (a *auditor) appendRoute(channels []int32, source, dest routeEnd) ([]int32, bool) {
	from := &a.origins[source.origin]
	if from.start < 0 || a.origins[dest.origin].why != stopNone {
		return channels, from.peer == dest.port && a.origins[dest.origin].why == stopNone
	}
	at, lid := from.start, dest.port.LID
	for range a.audit.MaxHops {
		out, _ := a.switches[at].exit(lid)
		if a.onward[out] < 0 {
			return channels, a.step(at, dest.port, lid) == stopArrived
		}
		channels, at = append(channels, out), a.onward[out]
	}
	return channels, false
}
