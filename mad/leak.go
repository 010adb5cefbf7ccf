package mad

import (
	"cmp"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A Leak is a buffer that has not been released.
type Leak struct {
	// Class, Attr and TID are those of the MAD that it was issued for; zero after [Pool.Get].
	Class Class
	Attr  AttrID
	TID   TID
	Age   time.Duration
	// Site is the file and line that received it, with [PoolConfig.Debug].
	Site string
}

// A LeakReport is the error of [Service.Close] when callers still hold buffers.
type LeakReport struct {
	Leaks []Leak // oldest first
}

// Error lists the oldest leaks, one on each line.
func (r *LeakReport) Error() string {
	const listed = 20
	var text strings.Builder
	fmt.Fprintf(&text, "unreleased MAD buffers: %d", len(r.Leaks))
	for _, l := range r.Leaks[:min(listed, len(r.Leaks))] {
		fmt.Fprintf(&text, "\n  class %v, attribute %v, TID %v, held for %v", l.Class, l.Attr, l.TID, l.Age)
		if l.Site != "" {
			text.WriteString(", from " + l.Site)
		}
	}
	if more := len(r.Leaks) - listed; more > 0 {
		fmt.Fprintf(&text, "\n  and %d more", more)
	}
	return text.String()
}

// Held lists the buffers in use, oldest first.
func (p *Pool) Held() []Leak {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	var held []Leak
	for _, s := range p.slots {
		if s.generation.Load()%2 == 1 {
			held = append(held, Leak{s.header.Class, s.header.Attr, s.header.TID, now.Sub(s.issued), s.site})
		}
	}
	slices.SortStableFunc(held, func(a, b Leak) int { return cmp.Compare(b.Age, a.Age) })
	return held
}

// handOver marks the moment at which b becomes a caller's.
func (b Buf) handOver() Buf {
	if p := b.slot.pool; p.config.Debug {
		site := callSite()
		p.mu.Lock()
		defer p.mu.Unlock()
		b.slot.site = site
	}
	return b
}

// callSite returns the innermost caller outside this package.
func callSite() string {
	ours := reflect.TypeFor[Buf]().PkgPath() + "."
	var pcs [16]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, ours) {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}
