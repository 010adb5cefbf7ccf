package fabric

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

// A Problem is a kind of [Finding]. Its value is its name in madtool's output.
type Problem string

// The problems that [Survey.Check] and [Compare] find, the gravest first.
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

var bySeverity = []Problem{
	NoMaster, SeveralMasters, DuplicateGUID, DuplicateLID, SilentNode, InactiveLink,
	MissingCable, MovedCable, NewCable, SlowLink, LinkErrors,
}

// A Finding is one thing wrong with a fabric.
type Finding struct {
	Problem Problem
	// Port is where it is. Its Peer, if known, is the other end of the cable.
	// For a missing cable it belongs to the saved topology.
	Port *Port
	// Detail is a phrase for people. It may hold node descriptions, which are untrusted.
	Detail string
}

func finding(problem Problem, port *Port, format string, args ...any) Finding {
	return Finding{problem, port, fmt.Sprintf(format, args...)}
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
func (s *Survey) Check(ctx context.Context, smp *qp0.Client, counters *pm.Client, config CheckConfig) ([]Finding, error) {
	findings := slices.Concat(s.checkGaps(), s.checkLIDs(), s.checkLinks())
	if config.Against != nil {
		findings = append(findings, s.checkCabling(config.Against)...)
	}
	managers, err := s.checkManagers(ctx, smp)
	findings = append(findings, managers...)
	if err == nil {
		var counted []Finding
		counted, err = s.checkCounters(ctx, counters, config)
		findings = append(findings, counted...)
	}
	sortFindings(findings)
	return findings, err
}

func sortFindings(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(bySeverity, a.Problem), slices.Index(bySeverity, b.Problem))
	})
}

// isNodesFault tells a node that is silent or refuses from a failure on our side.
func isNodesFault(err error) bool {
	_, refused := errors.AsType[*mad.StatusError](err)
	return refused || errors.Is(err, mad.ErrTimeout) && !errors.Is(err, paced.ErrFabricSilent)
}

func (s *Survey) checkGaps() (findings []Finding) {
	for _, gap := range s.Gaps {
		problem := SilentNode
		if errors.Is(gap.Err, ErrDuplicateGUID) {
			problem = DuplicateGUID
		}
		findings = append(findings, finding(problem, gap.Port, "%v", gap.Err))
	}
	return findings
}

func (s *Survey) checkLIDs() (findings []Finding) {
	owners := map[mad.LID]*Port{}
	for port := range s.EndPorts() {
		reported := false
		for lid := port.LID; port.LID.IsUnicast() && lid < port.LID+1<<port.LMC; lid++ {
			if owner := owners[lid]; owner == nil {
				owners[lid] = port
			} else if !reported {
				findings, reported = append(findings, finding(DuplicateLID, port, "LID %d is also on %s", lid, s.describe(owner))), true
			}
		}
	}
	return findings
}

// describe names a port as a person would.
func (t *Topology) describe(p *Port) string {
	return fmt.Sprintf("%q port %d", t.Names.Name(p.Node.GUID, p.Node.Description), p.Number)
}
