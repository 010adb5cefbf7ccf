package monitor

import (
	"cmp"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
	"github.com/madstack/madstack/internal/traffic"
	"github.com/madstack/madstack/qp1/pm"
)

// The history has at most so many sweeps, and fewer if they take more than so many bytes.
const (
	maxFrames       = 240
	maxHistoryBytes = 64 << 20
)

// A Sample is a port's mean rates in the sweep that ended at Time.
// A rate that is not known is NaN, which does not mean idle, and which JSON cannot hold.
type Sample struct {
	Time time.Time
	// Gbps is the data sent.
	Gbps float64
	// Wait is the ticks of XmitWait in a second, and Errors the growth of all error counters in a second.
	Wait, Errors float64
}

// rates is a Sample in less room.
type rates struct{ gbps, wait, errors float32 }

var (
	nan          = float32(math.NaN())
	unknownRates = rates{nan, nan, nan}
)

// A frame has the rates of one sweep. It never changes, so states share it.
type frame struct {
	time  time.Time
	ports []portid.ID // sorted, and shared with the frame before unless a port is new
	rates []rates     // by index in ports; nil if the sweep failed
}

// A history has the oldest frame first.
type history []frame

// add returns h with the rates of s, less the frames for which there is no more room.
func (h history) add(s *snapshot.Snapshot) history {
	ports := slices.DeleteFunc(traffic.Linked(s), func(p *snapshot.Port) bool { return p.Earlier == nil })
	if len(ports) == 0 {
		return h.addGap(s.End)
	}
	f := frame{time: s.End}
	if len(h) > 0 {
		f.ports = h[len(h)-1].ports
	}
	if !f.fill(ports) {
		f.ports = make([]portid.ID, len(ports))
		for i, p := range ports {
			f.ports[i] = portid.Of(p)
		}
		slices.SortFunc(f.ports, portid.ID.Compare)
		f.fill(ports)
	}
	return slices.Concat(h, history{f}).trim()
}

// addGap marks that the rates stopped. One mark is enough, so an outage does not push out what led to it.
func (h history) addGap(at time.Time) history {
	if len(h) == 0 || h[len(h)-1].rates == nil {
		return h
	}
	return slices.Concat(h, history{{time: at, ports: h[len(h)-1].ports}}).trim()
}

// fill sets the frame's rates, and reports whether it has a place for every port.
func (f *frame) fill(ports []*snapshot.Port) bool {
	f.rates = slices.Repeat([]rates{unknownRates}, len(f.ports))
	for _, p := range ports {
		i, found := slices.BinarySearchFunc(f.ports, portid.Of(p), portid.ID.Compare)
		if !found {
			return false
		}
		load := traffic.Load{Port: p}
		f.rates[i] = rates{orNaN(load.Gbps()), orNaN(load.Wait()), errorRate(load)}
	}
	return true
}

func orNaN(rate float64, err error) float32 {
	if err != nil {
		return nan
	}
	return float32(rate)
}

var errorCounters = slices.DeleteFunc(pm.AllCounters(), func(c pm.Counter) bool { return !c.IsError() })

// errorRate is unknown, and not 0, if a counter that might have grown was reset or has stopped at its limit.
func errorRate(load traffic.Load) float32 {
	sum, doubt := 0.0, error(nil)
	for _, counter := range errorCounters {
		if _, supported := load.Counters.Value(counter); supported {
			rate, err := load.PerSecond(counter)
			sum, doubt = sum+rate, cmp.Or(doubt, err)
		}
	}
	if sum > 0 {
		return float32(sum)
	}
	return orNaN(0, doubt)
}

// trim keeps the newest frames that are within the limits.
func (h history) trim() history {
	bytes := 0
	for i, f := range slices.Backward(h) {
		bytes += len(f.rates) * int(unsafe.Sizeof(rates{}))
		if i == len(h)-1 || &f.ports[0] != &h[i+1].ports[0] {
			bytes += len(f.ports) * int(unsafe.Sizeof(portid.ID{}))
		}
		if bytes > maxHistoryBytes || len(h)-i > maxFrames {
			return slices.Clone(h[i+1:]) // a subslice would hold on to the others
		}
	}
	return h
}

func (h history) of(id portid.ID) (samples []Sample) {
	for _, f := range h {
		r := unknownRates
		if i, found := slices.BinarySearchFunc(f.ports, id, portid.ID.Compare); found && f.rates != nil {
			r = f.rates[i]
		} else if samples == nil {
			continue
		}
		samples = append(samples, Sample{f.time, float64(r.gbps), float64(r.wait), float64(r.errors)})
	}
	return samples
}
