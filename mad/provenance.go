package mad

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
)

// stacksVariable turns stacks on in a program that was built without [PoolConfig.Debug].
const stacksVariable = "MADSTACK_LEAK_STACKS"

const (
	// shortStack is how many of the user's frames tell two leaks apart.
	shortStack = 10
	// deepestCall leaves room for this package's own frames above them.
	deepestCall = shortStack + 8
)

// A holder is what must be released or closed to free a buffer.
type holder uint8

const (
	heldByCaller holder = iota
	heldByPipeline
)

// A provenance is where a holder came from. It never changes, and a pool keeps one for each stack.
type provenance struct {
	holder holder
	entry  string // the function of this package that was called, such as Service.Do
	site   string // the file and line of that call
	stack  string // from the site outwards, one frame on each line
}

// stackless are the provenances when stacks are off.
var stackless = [...]provenance{{holder: heldByCaller}, {holder: heldByPipeline}}

type provenanceKey struct {
	holder holder
	pcs    [deepestCall]uintptr
}

// provenanceOf returns the provenance of a holder that the calling goroutine is making.
func (p *Pool) provenanceOf(h holder) *provenance {
	if !p.stacks {
		return &stackless[h]
	}
	key := provenanceKey{holder: h}
	n := runtime.Callers(2, key.pcs[:])
	known, ok := p.provenances.Load(key)
	if !ok {
		known, _ = p.provenances.LoadOrStore(key, newProvenance(h, key.pcs[:n]))
	}
	return known.(*provenance)
}

func newProvenance(h holder, pcs []uintptr) *provenance {
	ours := reflect.TypeFor[Buf]().PkgPath() + "."
	from := &provenance{holder: h}
	var lines []string
	frames := runtime.CallersFrames(pcs)
	for more := true; more && len(lines) < shortStack; {
		var frame runtime.Frame
		frame, more = frames.Next()
		name, inside := strings.CutPrefix(frame.Function, ours)
		switch {
		case inside && lines == nil:
			from.entry = receiverMarks.Replace(name)
		case strings.HasPrefix(name, "runtime."), strings.HasPrefix(name, "testing."), inside:
			// These start a goroutine, a test or a handler, and hold no line to open.
		default:
			place := fmt.Sprintf("%s:%d", frame.File, frame.Line)
			if lines == nil {
				from.site = place
			}
			lines = append(lines, place+" in "+name[strings.LastIndexByte(name, '/')+1:])
		}
	}
	from.stack = strings.Join(lines, "\n")
	return from
}

var receiverMarks = strings.NewReplacer("(*", "", ")", "", "[...]", "")

// handOver marks the moment at which b becomes a caller's.
func (b Buf) handOver() Buf {
	switch s := b.slot; {
	case s.pool.stacks:
		s.from.Store(s.pool.provenanceOf(heldByCaller))
	case s.from.Load() != nil:
		s.from.Store(nil)
	}
	return b
}
