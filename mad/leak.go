package mad

import (
	"cmp"
	"slices"
	"time"
)

// A Leak is a buffer that has not been released, such as one that waits in a
// [Pipeline] that has not been closed.
type Leak struct {
	// Class, Attr and TID are those of the MAD that it was issued for; zero after [Pool.Get].
	Class Class
	Attr  AttrID
	TID   TID
	Age   time.Duration
	// Site is the file and line that received it, or made its
	// pipeline. It is empty unless stacks are on: see [LeakReport].
	Site string
}

// A LeakReport is the error of [Service.Close] when callers still hold buffers.
//
// Its text groups the leaks by the stack that received them. Stacks are recorded
// with [PoolConfig.Debug], or if the environment has MADSTACK_LEAK_STACKS=1
// when the service starts.
type LeakReport struct {
	Leaks []Leak // oldest first

	traced []tracedLeak
}

// A tracedLeak is a [Leak] with all that the report's text says of it.
type tracedLeak struct {
	Leak
	method Method
	from   provenance
}

func trace(h *Header, age time.Duration, from *provenance) tracedLeak {
	from = cmp.Or(from, &stackless[heldByCaller])
	return tracedLeak{Leak{h.Class, h.Attr, h.TID, age, from.site}, h.Method, *from}
}

// Held lists the buffers in use, oldest first.
func (p *Pool) Held() []Leak {
	var held []Leak
	p.eachHeld(func(l tracedLeak) { held = append(held, l.Leak) })
	slices.SortStableFunc(held, oldestFirst)
	return held
}

func oldestFirst(a, b Leak) int { return cmp.Or(cmp.Compare(b.Age, a.Age), cmp.Compare(a.TID, b.TID)) }

func (p *Pool) eachHeld(visit func(tracedLeak)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, s := range p.slots {
		if s.inUse {
			visit(trace(&s.header, now.Sub(s.issued), s.from.Load()))
		}
	}
}

// leakReport returns a [*LeakReport] of the buffers in use and the given leaks, or nil if there are none.
func (p *Pool) leakReport(leaks []tracedLeak) error {
	p.eachHeld(func(l tracedLeak) { leaks = append(leaks, l) })
	if len(leaks) == 0 {
		return nil
	}
	slices.SortStableFunc(leaks, func(a, b tracedLeak) int { return oldestFirst(a.Leak, b.Leak) })
	report := &LeakReport{traced: leaks}
	for _, l := range leaks {
		report.Leaks = append(report.Leaks, l.Leak)
	}
	return report
}

// unclosed lists the whole responses that wait in a pipeline, which Close is
// about to free. One that is still pending, or has failed, is no leak, and nor is
// a stream's: its owner may be waking up to close it.
func (e *lockedEngine) unclosed() []tracedLeak {
	var leaks []tracedLeak
	for _, c := range e.live {
		if c.body.from != nil && c.state == callFinished && c.err == nil {
			leaks = append(leaks, trace(&c.body.header, e.now.Sub(c.started), c.body.from))
		}
	}
	return leaks
}
