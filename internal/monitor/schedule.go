package monitor

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// everySweep is what changes all the time, or costs little.
const everySweep = snapshot.Managers | snapshot.Counters

// A costly part is read every period, and sooner if there is a reason. The wait for
// such a reading doubles each time, so a flapping link or a lasting fault soon costs nothing more.
const (
	period    = 15 * time.Minute
	firstWait = 30 * time.Second
)

// A costlyPart takes many MADs and seldom changes. Between its readings, snapshots carry the last.
type costlyPart struct {
	part        snapshot.Parts
	asked, read time.Time
	wait        time.Duration
	stale       bool // the fabric has changed since it was read
	recheck     bool // it has a gap or a fault that may have passed
}

func (c *costlyPart) hasReason() bool { return c.stale || c.recheck || c.read.Before(c.asked) }

// A schedule says which parts a sweep reads.
type schedule struct {
	wanted                   snapshot.Parts
	pkeys, tables, registers costlyPart
	// routeFaults is what the last audit of the tables found.
	routeFaults []analysis.Finding
}

func newSchedule(config Config) schedule {
	wanted := config.Check.Policy.Parts()
	if config.Check.Routes {
		wanted |= snapshot.Forwarding
	}
	if config.Check.Cables {
		wanted |= snapshot.Registers
	}
	return schedule{
		wanted: wanted,
		pkeys:  costlyPart{part: snapshot.PKeys}, tables: costlyPart{part: snapshot.Forwarding}, registers: costlyPart{part: snapshot.Registers},
	}
}

func (s *schedule) all() []*costlyPart { return []*costlyPart{&s.pkeys, &s.tables, &s.registers} }

// due returns the parts for a sweep that starts now.
func (s *schedule) due(now time.Time, first bool) snapshot.Parts {
	if first {
		return everySweep | snapshot.PKeys
	}
	parts := everySweep
	for _, c := range s.all() {
		if age := now.Sub(c.asked); age >= period || age >= c.wait && c.hasReason() {
			parts |= c.part & s.wanted
		}
	}
	return parts
}

// asked records an attempt, whether or not the parts could be read.
func (s *schedule) asked(parts snapshot.Parts, now time.Time) {
	for _, c := range s.all() {
		if !parts.Has(c.part) {
			continue
		}
		if !c.hasReason() {
			c.wait = 0
		}
		c.asked, c.wait = now, min(max(2*c.wait, firstWait), period)
	}
}

// update records which parts of a snapshot are fresh, and what its sweep found changed.
func (s *schedule) update(of *snapshot.Snapshot, fresh snapshot.Parts, changes []analysis.Change, now time.Time) {
	changed := slices.ContainsFunc(changes, func(c analysis.Change) bool {
		return !c.Kind.IsCounter() && c.Kind != analysis.NameChanged && c.Kind != analysis.RoutesChanged && c.Kind != analysis.PKeysChanged
	})
	for _, c := range s.all() {
		if !fresh.Has(c.part) {
			c.stale = c.stale || changed && !c.read.IsZero()
			continue
		}
		timedOut := slices.ContainsFunc(of.Gaps, func(g snapshot.Gap) bool {
			return partOfItem[g.Missing] == c.part && errors.Is(g.Err, mad.ErrTimeout)
		})
		// The subnet manager may not have dealt with a change that this sweep was the first to see.
		c.read, c.stale, c.recheck = now, false, changed || timedOut
	}
}

// judge checks a snapshot. Tables that are older than the cabling would show faults that are
// not real, so they are not audited. What they showed before stands until they are read again.
func (s *schedule) judge(of *snapshot.Snapshot, config analysis.Config) analysis.Report {
	outdated := config.Routes && s.tables.stale
	config.Routes = config.Routes && !outdated
	report := analysis.Check(of, config)
	if outdated {
		report.Partial, report.Findings = true, append(report.Findings, s.routeFaults...)
		slices.SortStableFunc(report.Findings, func(a, b analysis.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	}
	s.routeFaults = nil
	for _, f := range report.Findings {
		switch f.Problem {
		case analysis.Unreachable, analysis.ForwardingLoop, analysis.CreditLoop:
			s.tables.recheck, s.routeFaults = true, append(s.routeFaults, f)
		case analysis.PKeyMismatch:
			s.pkeys.recheck = true
		default:
		}
	}
	return report
}
