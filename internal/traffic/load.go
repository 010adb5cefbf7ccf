// Package traffic turns two readings of the counters into each port's load, and finds
// the ports on the routes among some hosts. Only [Refresh] does any I/O.
package traffic

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// The reasons for which a counter has no rate. None of them means that the port is idle.
var (
	ErrUnread      = errors.New("unread")
	ErrUnsupported = errors.New("unsupported")
	ErrSaturated   = errors.New("saturated")
	ErrReset       = errors.New("reset")
	ErrUnknownRate = errors.New("unknown link rate")
)

// A Load is what a port sent to its peer between its two readings.
type Load struct{ *snapshot.Port }

// Loads returns the load of each port.
func Loads(ports []*snapshot.Port) []Load {
	loads := make([]Load, len(ports))
	for i, p := range ports {
		loads[i] = Load{p}
	}
	return loads
}

// Interval returns the time between the readings, or 0 if there are not two.
func (l Load) Interval() time.Duration {
	if l.Counters == nil || l.Earlier == nil {
		return 0
	}
	return max(l.Counters.Time.Sub(l.Earlier.Time), 0)
}

// PerSecond returns the mean growth of a counter.
func (l Load) PerSecond(counter pm.Counter) (float64, error) {
	interval := l.Interval()
	if interval == 0 {
		return 0, ErrUnread
	}
	before, had := l.Earlier.Value(counter)
	after, has := l.Counters.Value(counter)
	switch {
	case !had || !has:
		return 0, ErrUnsupported
	case l.Counters.Saturated(counter):
		return 0, ErrSaturated
	case after < before:
		return 0, ErrReset
	}
	return float64(after-before) / interval.Seconds(), nil
}

// Gbps returns the rate of the data sent, in Gb/s.
func (l Load) Gbps() (float64, error) {
	bytes, err := l.PerSecond(pm.XmitBytes)
	return bytes * 8 / 1e9, err
}

// Share returns the part of the link that the data took: 1 if it was full.
func (l Load) Share() (float64, error) {
	gbps, err := l.Gbps()
	if err != nil {
		return 0, err
	}
	capacity := Capacity(l.Rate)
	if capacity == 0 {
		return 0, ErrUnknownRate
	}
	return gbps / capacity, nil
}

// Wait returns the ticks in a second in which the port had data and could not send it.
func (l Load) Wait() (float64, error) { return l.PerSecond(pm.XmitWait) }

// Capacity returns the Gb/s of data that a link carries, or 0 if its rate is unknown.
func Capacity(rate wire.LinkRate) float64 {
	nominal := float64(rate.Mbps()) / 1000
	// The nominal rates of these speeds include their line code.
	switch rate.Speed {
	case wire.SDR, wire.DDR, wire.QDR:
		return nominal * 8 / 10
	case wire.FDR:
		return float64(rate.Width.Lanes()) * 14.0625 * 64 / 66
	}
	return nominal
}

// Sort puts the loads with the most of a measure first, and last those that have none.
func Sort(loads []Load, measure func(Load) (float64, error)) {
	keys := make(map[Load]float64, len(loads))
	for _, l := range loads {
		if value, err := measure(l); err == nil {
			keys[l] = value
		} else {
			keys[l] = -1
		}
	}
	slices.SortFunc(loads, func(a, b Load) int { return cmp.Or(cmp.Compare(keys[b], keys[a]), a.Compare(b.Port)) })
}

// Worst returns n loads, the fullest first. Up to half are those that wait most,
// since a port that is blocked sends little. The others are the fullest.
func Worst(loads []Load, n int) []Load {
	waiting := slices.DeleteFunc(slices.Clone(loads), func(l Load) bool {
		wait, _ := l.Wait()
		return wait == 0
	})
	Sort(waiting, Load.Wait)
	chosen := map[Load]bool{}
	for _, l := range waiting[:min(n/2, len(waiting))] {
		chosen[l] = true
	}
	fullest := slices.Clone(loads)
	Sort(fullest, Load.Share)
	for i := 0; i < len(fullest) && len(chosen) < n; i++ {
		chosen[fullest[i]] = true
	}
	return slices.DeleteFunc(fullest, func(l Load) bool { return !chosen[l] })
}
