package analysis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/madstack/madstack/qp1/pm"
)

// checkCounters finds the Active ports that count errors: in the time between
// two readings if there are two, and otherwise since their last reset.
func (c *checker) checkCounters() {
	for p := range c.s.Ports() {
		if p.Counters == nil || !p.HasLink() || isStuck(p) || p.Peer == nil && c.s.Around != nil {
			continue
		}
		counters := *p.Counters
		if p.Earlier != nil {
			counters = counters.Since(*p.Earlier)
		}
		counts := countsAbove(counters, c.config.Policy.Thresholds)
		if counts == "" {
			continue
		}
		if p.Earlier != nil {
			counts += fmt.Sprint(" in ", roundPeriod(p.Counters.Time.Sub(p.Earlier.Time)))
		}
		c.add(newFinding(LinkErrors, p, "counts %s", counts))
	}
}

func roundPeriod(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}

// judgedCounters are the error counters, and XmitWait, which counts only if it has a threshold.
var judgedCounters = slices.DeleteFunc(pm.AllCounters(), func(c pm.Counter) bool { return !c.IsError() && c != pm.XmitWait })

// countsAbove lists the counters that are above their thresholds. One that has
// stopped at its limit is always listed, since its true count is not known.
func countsAbove(counters pm.Counters, thresholds map[pm.Counter]uint64) string {
	var counts []string
	for _, counter := range judgedCounters {
		threshold, set := thresholds[counter]
		switch value, _ := counters.Value(counter); {
		case !set && !counter.IsError():
		case counters.Saturated(counter):
			counts = append(counts, fmt.Sprintf("%v at its limit", counter))
		case value > threshold:
			counts = append(counts, fmt.Sprintf("%v %d", counter, value))
		}
	}
	return strings.Join(counts, ", ")
}
