package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/qp1/pm"
)

// A PortGrowth is how much a port counted between two snapshots.
type PortGrowth struct {
	// Port belongs to the later snapshot.
	Port *snapshot.Port
	// Counters has the growth. That of a saturated counter is only a lower bound.
	Counters pm.Counters
	// Interval is the time between the two readings of this port.
	Interval time.Duration
	// Reset is set if a counter fell. Its growth is what it has counted since, which is a lower bound.
	Reset bool
}

// Rate returns a counter's mean growth in a second, and whether both readings have it.
func (g PortGrowth) Rate(counter pm.Counter) (perSecond float64, ok bool) {
	value, ok := g.Counters.Value(counter)
	if !ok || g.Interval <= 0 {
		return 0, false
	}
	return float64(value) / g.Interval.Seconds(), true
}

var everyCounter = pm.AllCounters()

func (d *differ) diffCounters() {
	if !d.bothRead("counters", snapshot.Counters) {
		return
	}
	var counted []*snapshot.Port
	unread, unordered := 0, 0
	for p := range d.after.Ports() {
		switch old := d.ports[p]; {
		case old == nil || d.replaced[p.Node]:
		case old.Counters == nil || p.Counters == nil:
			if old.HasLink() && p.HasLink() {
				unread++
			}
		case !p.Counters.Time.After(old.Counters.Time):
			unordered++
		default:
			counted = append(counted, p)
		}
	}
	d.Growth = slices.Grow(d.Growth, len(counted)) // each is large
	for _, p := range counted {
		d.Growth = append(d.Growth, growthBetween(d.ports[p], p))
	}
	d.leaveOutUnread("the counters", unread, "port")
	if unordered > 0 {
		d.leaveOut("the counters of %s, as the second reading is not later than the first", howMany(unordered, "port"))
	}
	d.sumErrors()
	d.sumResets()
	d.sumTraffic()
}

func growthBetween(old, p *snapshot.Port) PortGrowth {
	return PortGrowth{
		Port: p, Counters: p.Counters.Since(*old.Counters), Interval: p.Counters.Time.Sub(old.Counters.Time),
		Reset: slices.ContainsFunc(everyCounter, func(counter pm.Counter) bool {
			before, _ := old.Counters.Value(counter)
			after, ok := p.Counters.Value(counter)
			return ok && after < before
		}),
	}
}

// sumErrors lists the ports with the most new errors, and counts the others.
func (d *differ) sumErrors() {
	type counted struct {
		PortGrowth
		errors float64
	}
	var ports []counted
	stuck := 0
	for _, g := range d.Growth {
		c, saturated := counted{PortGrowth: g}, false
		for _, counter := range everyCounter {
			if value, _ := g.Counters.Value(counter); counter.IsError() {
				c.errors += float64(value)
				saturated = saturated || value == 0 && g.Counters.Saturated(counter)
			}
		}
		if c.errors > 0 {
			ports = append(ports, c)
		}
		if saturated {
			stuck++
		}
	}
	if stuck > 0 {
		d.leaveOut("error counters that have stopped at their limit, on %s", howMany(stuck, "port"))
	}
	slices.SortStableFunc(ports, func(a, b counted) int { return cmp.Compare(b.errors, a.errors) })
	var rest []*snapshot.Port
	for i, c := range ports {
		if i < maxListed {
			d.record(Change{Kind: ErrorsCounted, Detail: c.errorRates()}, c.Port)
		} else {
			rest = append(rest, c.Port)
		}
	}
	if len(rest) > 0 {
		d.record(Change{Kind: ErrorsCounted, Detail: howMany(len(rest), "more port") + " counted errors, but no more than these"}, nil, endsOf(rest...)...)
	}
}

func (g PortGrowth) errorRates() string {
	var phrases []string
	for _, counter := range everyCounter {
		value, _ := g.Counters.Value(counter)
		if !counter.IsError() || value == 0 {
			continue
		}
		bound := ""
		if g.Reset || g.Counters.Saturated(counter) {
			bound = "at least "
		}
		perSecond, _ := g.Rate(counter)
		phrases = append(phrases, fmt.Sprintf("%v %s+%d (%s)", counter, bound, value, eventRate(perSecond)))
	}
	return strings.Join(phrases, ", ")
}

// eventRate picks the shortest unit of time that has one event.
func eventRate(perSecond float64) string {
	switch perHour := perSecond * time.Hour.Seconds(); {
	case perSecond >= 1:
		return fmt.Sprintf("%.1f/s", perSecond)
	case perHour >= 1:
		return fmt.Sprintf("%.1f/h", perHour)
	default:
		return fmt.Sprintf("%.2g/day", 24*perHour)
	}
}

func (d *differ) sumResets() {
	var ports []*snapshot.Port
	for _, g := range d.Growth {
		if g.Reset {
			ports = append(ports, g.Port)
		}
	}
	if len(ports) > 0 {
		d.record(Change{Kind: CountersReset, Detail: fmt.Sprintf("the counters of %s were reset, so their rates are lower bounds", howMany(len(ports), "port"))},
			ports[0], ports...)
	}
}

// sumTraffic gives what the adapters sent, and the busiest port.
func (d *differ) sumTraffic() {
	var busiest PortGrowth
	var most, total float64
	stuck := 0
	for _, g := range d.Growth {
		if g.Counters.Saturated(pm.XmitBytes) {
			stuck++
			continue
		}
		rate, _ := g.Rate(pm.XmitBytes)
		if !g.Port.Node.IsSwitch() {
			total += rate
		}
		if rate > most {
			busiest, most = g, rate
		}
	}
	if stuck > 0 {
		d.leaveOut("the traffic of %s, whose counters have stopped at their limit", howMany(stuck, "port"))
	}
	if most > 0 {
		d.record(Change{Kind: TrafficCounted, Detail: fmt.Sprintf("sent the most, %s over %v; all adapters together sent %s",
			bitRate(most), busiest.Interval.Round(time.Millisecond), bitRate(total))}, busiest.Port)
	}
}

func bitRate(bytesPerSecond float64) string {
	rate, units := 8*bytesPerSecond, []string{"b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"}
	for ; rate >= 1000 && len(units) > 1; units = units[1:] {
		rate /= 1000
	}
	return fmt.Sprintf("%.1f %s", rate, units[0])
}
