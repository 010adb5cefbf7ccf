package sim

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/madstack/madstack/qp1/pm"
)

var allCounters = append(pm.AllCounters(), pm.DetailCounters()...)

// A tally is one counter of a port, in the units of [pm.Counters.Value].
type tally struct {
	base      uint64
	perSecond uint64
	since     time.Time // when it stood at base
}

func (t *tally) at(now time.Time) uint64 {
	high, low := bits.Mul64(t.perSecond, uint64(max(now.Sub(t.since), 0)))
	if high >= uint64(time.Second) {
		return math.MaxUint64
	}
	growth, _ := bits.Div64(high, low, uint64(time.Second))
	return t.base + min(growth, math.MaxUint64-t.base)
}

func (t *tally) set(value uint64) { t.base, t.since = value, time.Now() }

// tally returns a counter for changing. Most ports never need any.
func (p *port) tally(counter pm.Counter) *tally {
	f := p.node.fabric
	if f.tallies[p] == nil {
		f.tallies[p] = make([]tally, len(allCounters))
	}
	return &f.tallies[p][counter]
}

// SetCounter sets a counter of a port of node, which is named as for
// [Fabric.Attach]. Bytes are read back in whole units of four, and a field that
// is too narrow for value as all ones.
func (f *Fabric) SetCounter(node string, port uint8, counter pm.Counter, value uint64) error {
	return f.changeCounter(node, port, counter, func(t *tally) { t.set(value) })
}

// SetCounterRate makes a counter grow steadily from its present value, whatever the state of its link.
func (f *Fabric) SetCounterRate(node string, port uint8, counter pm.Counter, perSecond uint64) error {
	return f.changeCounter(node, port, counter, func(t *tally) {
		t.set(t.at(time.Now()))
		t.perSecond = perSecond
	})
}

func (f *Fabric) changeCounter(node string, number uint8, counter pm.Counter, change func(*tally)) error {
	return f.changePort("set a simulated counter", node, number, func(p *port) error {
		if !slices.Contains(allCounters, counter) {
			return fmt.Errorf("there is no %v", counter)
		}
		change(p.tally(counter))
		return nil
	})
}

// A CounterModel is a generation of performance agent.
type CounterModel uint8

// The models, newest first.
const (
	Counters64        CounterModel = iota // all counters but the details have 64 bits; the default
	Counters64Traffic                     // only those of bytes and packets do
	Counters32                            // none has over 32 bits, and there is no XmitWait and no detail
)

// SetCounterModel chooses the counters that node offers. Call it before a client has asked.
func (f *Fabric) SetCounterModel(node string, model CounterModel) error {
	return f.changeNode("choose simulated counters", node, func(p *port) error {
		if model > Counters32 {
			return fmt.Errorf("there is no counter model %d", model)
		}
		p.node.counterModel = model
		return nil
	})
}
