package analysis

import (
	"runtime"
	"slices"
	"sync"
)

// maxAuditParts bounds the memory of an audit, since each part has a copy of the channels.
const maxAuditParts = 4

// auditEnds shares out the destinations among the cores. A further part is of use only if all its
// routes arrive. Else it is audited again in its turn, so that faults are always met in one order.
func (a *auditor) auditEnds() {
	count := min(runtime.GOMAXPROCS(0), maxAuditParts)
	first := func(part int) int { return part * len(a.ends) / count }
	parts := make([]*auditor, count)
	var running sync.WaitGroup
	for i := 1; i < count; i++ {
		g := *a.routeGraph
		g.channels = slices.Clone(g.channels)
		running.Go(func() { parts[i] = auditIfAllArrive(&g, first(i), first(i+1)) })
	}
	auditHere := func(part int) {
		for dest := first(part); dest < first(part+1); dest++ {
			a.auditEnd(dest)
		}
	}
	auditHere(0)
	running.Wait()
	for i := 1; i < count; i++ {
		if parts[i] == nil {
			auditHere(i)
		} else {
			a.absorb(parts[i])
		}
	}
}

// auditIfAllArrive audits a range of destinations, and returns nil at the first that a route does not reach.
func auditIfAllArrive(g *routeGraph, first, end int) *auditor {
	a := newAuditor(g)
	for dest := first; dest < end; dest++ {
		if a.auditEnd(dest); !a.allArrived {
			return nil
		}
	}
	return a
}

// absorb adds what a part found. A credit loop may need the routes of several parts to close.
func (a *auditor) absorb(part *auditor) {
	a.audit.MaxHops = max(a.audit.MaxHops, part.audit.MaxHops)
	for i := range a.channels {
		c, other := &a.channels[i], &part.channels[i]
		c.pairs += other.pairs
		c.destinations += other.destinations
		for word, bits := range other.waitsFor {
			c.waitsFor[word] |= bits
		}
	}
}
