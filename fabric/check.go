package fabric

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

// A Problem is a kind of [Finding]. Its value is its name in madtool's output.
type Problem string

// Some of the problems that [Survey.Check] and [Compare] find. [analysis.Problem] lists them all.
const (
	NoMaster       Problem = "no_master"
	SeveralMasters Problem = "several_masters"
	DuplicateGUID  Problem = "duplicate_guid"
	DuplicateLID   Problem = "duplicate_lid"
	SilentNode     Problem = "silent_node"
	InactiveLink   Problem = "inactive_link"
	MissingCable   Problem = "missing_cable"
	MovedCable     Problem = "moved_cable"
	NewCable       Problem = "new_cable"
	SlowLink       Problem = "slow_link"
	LinkErrors     Problem = "link_errors"
)

// A Finding is one thing wrong with a fabric.
type Finding struct {
	Problem Problem
	// Port is where it is. Its Peer, if known, is the other end of the cable.
	// For a missing cable it belongs to the saved topology.
	Port *Port
	// Detail is a phrase for people. It may hold node descriptions, which are untrusted.
	Detail string
}

// CheckConfig sets up [Survey.Check]. Its zero value checks all but the cabling.
type CheckConfig struct {
	// Against, if set, is the cabling to expect.
	Against *Topology
	// Interval, if set, is how long to watch the error counters. Only their
	// growth then counts; otherwise any count since their last reset does.
	Interval time.Duration
	// Window is as in [pm.ReadConfig].
	Window int
}

// Check looks for what is wrong with the surveyed fabric, and changes nothing
// in it. It returns the gravest findings first, and none for a healthy fabric.
// With an error the findings are those made until then.
//
// It leaves out the notes of [analysis.Check], which also says what was not examined.
// A Survey that was made by hand has no routes, so its subnet managers are not asked.
func (s *Survey) Check(ctx context.Context, smp *qp0.Client, counters *pm.Client, config CheckConfig) ([]Finding, error) {
	if s.Topology == nil {
		return nil, errors.New("check a survey: it has no topology")
	}
	found := s.snapshotToCheck()
	var err error
	if s.snapshot != nil {
		err = collect.Managers(ctx, smp, found, collect.Config{Window: config.Window})
	}
	if err == nil {
		err = collect.Counters(ctx, counters, found, collect.Config{Parts: snapshot.Errors, Interval: config.Interval, Window: config.Window})
	}
	return s.judge(found, config.Against), err
}

// snapshotToCheck returns a new snapshot of the survey, so that several checks can run at once.
func (s *Survey) snapshotToCheck() *snapshot.Snapshot {
	found := s.Snapshot()
	copies := make(map[*Node]*snapshot.Node, len(s.Nodes))
	for i, n := range s.Nodes {
		copies[n] = found.Nodes[i]
		for number := range n.Ports {
			if read, p := s.twin(&n.Ports[number]), &copies[n].Ports[number]; read != nil {
				p.Info, p.Mellanox, p.Path = read.Info, read.Mellanox, read.Path
			}
		}
	}
	if s.snapshot != nil {
		found.Source = s.snapshot.Source
	}
	for _, gap := range s.Gaps {
		if gap.Port == nil || copies[gap.Port.Node] == nil {
			continue
		}
		missing := snapshot.Gap{Port: &copies[gap.Port.Node].Ports[gap.Port.Number], Missing: snapshot.ItemPortInfo, Err: gap.Err}
		if behind, ok := gap.Err.(behindError); ok { //nolint:errorlint // only the outermost is the survey's own
			missing.Missing, missing.Err = snapshot.ItemNeighbour, behind.error
		}
		found.Gaps = append(found.Gaps, missing)
	}
	return found
}

// A behindError is the cause of a gap that is about the node behind its port.
type behindError struct{ error }

func (e behindError) Error() string { return "the node behind it: " + e.error.Error() }

func (e behindError) Unwrap() error { return e.error }

// judge returns the findings in a snapshot that has the nodes of s, in their order.
func (s *Survey) judge(found *snapshot.Snapshot, against *Topology) (findings []Finding) {
	var cabling []Finding
	if against != nil {
		cabling = s.checkCabling(against)
	}
	missing := map[socket]bool{}
	for _, f := range cabling {
		if f.Problem == MissingCable {
			missing[socketOf(f.Port)], missing[socketOf(f.Port.Peer)] = true, true
		}
	}
	before := 0 // the cabling goes after the faults that put nodes out of reach
	for _, f := range analysis.Check(found, analysis.Config{}).Findings {
		port := s.portOf(f.Port)
		if f.Severity == analysis.Note || port == nil || port.Peer == nil && missing[socketOf(port)] {
			continue
		}
		findings = append(findings, Finding{Problem(f.Problem), port, f.Detail})
		if f.Severity == analysis.Error {
			before = len(findings)
		}
	}
	return slices.Insert(findings, before, cabling...)
}
