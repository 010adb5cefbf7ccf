package monitor

import (
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
)

// everySweep is what changes all the time, or costs little.
const everySweep = snapshot.Managers | snapshot.Counters

// A costlyPart takes many MADs and seldom changes. Between its readings, snapshots carry the last.
type costlyPart struct {
	part snapshot.Parts
	// It is read every period, and after a change as soon as rest has passed. So a flapping link costs little.
	period, rest time.Duration
	asked, read  time.Time
	stale        bool // the fabric has changed since it was read
	recheck      bool // it shows a fault that may have passed
}

// A schedule says which parts a sweep reads.
type schedule struct {
	wanted                   snapshot.Parts
	pkeys, tables, registers costlyPart
}

func newSchedule(config Config) schedule {
	wanted := config.Parts | config.Check.Policy.Parts()
	if config.Check.Routes {
		wanted |= snapshot.Forwarding
	}
	if config.Check.Cables {
		wanted |= snapshot.Registers
	}
	return schedule{
		wanted:    wanted,
		pkeys:     costlyPart{part: snapshot.PKeys, period: 15 * time.Minute, rest: time.Minute},
		tables:    costlyPart{part: snapshot.Forwarding, period: 15 * time.Minute, rest: time.Minute},
		registers: costlyPart{part: snapshot.Registers, period: 15 * time.Minute, rest: 5 * time.Minute},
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
		age, failed := now.Sub(c.asked), c.read.Before(c.asked)
		if age >= c.period || age >= c.rest && (c.stale || c.recheck || failed) {
			parts |= c.part & s.wanted
		}
	}
	return parts
}

// asked records an attempt, so that a part that cannot be read is not asked for in every sweep.
func (s *schedule) asked(parts snapshot.Parts, now time.Time) {
	for _, c := range s.all() {
		if parts.Has(c.part) {
			c.asked = now
		}
	}
}

// update records which parts a sweep read, and what it found changed.
func (s *schedule) update(read snapshot.Parts, changes []analysis.Change, now time.Time) {
	changed := slices.ContainsFunc(changes, func(c analysis.Change) bool {
		return !c.Kind.IsCounter() && c.Kind != analysis.NameChanged && c.Kind != analysis.RoutesChanged && c.Kind != analysis.PKeysChanged
	})
	for _, c := range s.all() {
		if read.Has(c.part) {
			// The subnet manager may not have dealt with the change yet.
			c.read, c.stale, c.recheck = now, false, changed && c != &s.registers
		} else if changed && !c.read.IsZero() {
			c.stale = true
		}
	}
}

// judge checks a snapshot. It leaves out tables that are older than the cabling, whose faults would not be real.
func (s *schedule) judge(of *snapshot.Snapshot, config analysis.Config) analysis.Report {
	outdated := config.Routes && s.tables.stale
	config.Routes = config.Routes && !outdated
	report := analysis.Check(of, config)
	report.Partial = report.Partial || outdated
	for _, f := range report.Findings {
		switch f.Problem {
		case analysis.Unreachable, analysis.ForwardingLoop, analysis.CreditLoop:
			s.tables.recheck = true
		case analysis.PKeyMismatch:
			s.pkeys.recheck = true
		default:
		}
	}
	return report
}
