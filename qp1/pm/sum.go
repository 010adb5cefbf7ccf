package pm

const (
	// sumIndex marks the reading of all of a switch's ports together.
	sumIndex = -1
	// worthSumming is the fewest ports for which a sum saves more MADs than it can waste.
	worthSumming = 3
)

func (r request) isSum() bool { return r.reading != nil && r.reading.index == sumIndex }

// askSum asks an agent for the sum of its ports, once, if that may spare asking for each.
func (s *sweep) askSum(a *agent) (asked bool) {
	if !s.sumFirst || !a.can.sums || a.summed || len(a.waiting) < worthSumming {
		return false
	}
	a.summed = true
	s.advance(a, &reading{index: sumIndex})
	return true
}

// shareSum finishes an agent's ports if their sum shows that none has counted anything.
func (s *sweep) shareSum(a *agent, sum Counters) {
	if sum.counts != (counts{}) {
		return
	}
	for _, index := range a.waiting {
		s.finished.Push(&reading{Result: Result{Counters: sum}, index: index})
	}
	a.waiting = nil
}
