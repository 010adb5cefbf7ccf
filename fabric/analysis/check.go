// Package analysis judges snapshots of a fabric. Its functions read nothing
// from the fabric and change no snapshot, so a saved one gets the same verdict as a live one.
package analysis

import (
	"fmt"
	"slices"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// Config sets up [Check]. Its zero value applies every rule that needs only the snapshot.
type Config struct {
	// Against, if set, is a baseline: the nodes, cables and rates to expect. A topology file without GUIDs is matched by name.
	Against *snapshot.Snapshot
	// AgainstSeen says that Against is only what has been seen, and so may lack cables that were down all along.
	AgainstSeen bool
	// Plan, if set, is how the fabric is meant to be cabled.
	Plan *Plan
	// Routes has the forwarding tables audited: see [AuditRoutes].
	Routes bool
	// Cables has the vendor's registers judged. It needs [snapshot.Registers].
	Cables bool
	// Policy has the site's thresholds, and the findings that it accepts.
	Policy Policy
	// Last, if set, is an earlier report. It changes no verdict, but saves time: routes in which it found
	// no fault are not audited again while the tables, links and LIDs are the same.
	Last *Report
}

// A Report is the verdict on a snapshot.
type Report struct {
	// Findings has the gravest first.
	Findings []Finding
	// Accepted has the findings that the policy accepts, which are not in Findings.
	Accepted []Finding
	// Unexamined has a phrase for each thing that could not be judged, with the
	// reason. A lack of findings says nothing about these.
	Unexamined []string
	// Partial says that these include routes, though [Config.Routes] asked for them.
	Partial bool
	// PartialCables says that, though [Config.Cables] asked for them, some registers were not read, or no module was.
	PartialCables bool
	// Stale has the policy's acceptances that matched nothing, though the whole fabric was read.
	Stale []Acceptance

	sound *soundRoutes // nil unless the routes were audited, and have no fault
}

// Worst returns the severity of the gravest finding, or 0 if there is none.
func (r Report) Worst() (worst Severity) {
	for _, f := range r.Findings {
		worst = max(worst, f.Severity)
	}
	return worst
}

// A checker holds one run of [Check]. Each rule is a method.
type checker struct {
	s      *snapshot.Snapshot
	config Config
	report Report
	// explained has the ports of s whose lack of a link, or of a known peer, a finding
	// already accounts for. Later rules do not report that cause again.
	explained map[*snapshot.Port]bool
	// lostLeaves has the places in the report of findings that account for a leaf's unseen hosts.
	lostLeaves []int

	layout  *hosts.Layout
	portUse map[switchClass]*portUse
	// These need all of a switch's cables, so they are empty if only some hosts were read.
	footprints []footprint
	pods       []*pod
}

// Check looks for what is wrong with a fabric.
func Check(s *snapshot.Snapshot, config Config) Report {
	c := &checker{s: s, config: config, explained: map[*snapshot.Port]bool{}, layout: hosts.Infer(s)}
	c.portUse = c.countPortUse()
	if s.Around == nil {
		c.footprints, c.pods = c.findFootprints(), c.findPods()
	}
	c.listUnexamined()

	// A rule that knows more of a cause comes before one that knows less.
	if config.Plan != nil {
		c.checkPlan(config.Plan)
	}
	if config.Against != nil {
		c.checkAgainst(config.Against)
	}
	c.checkGaps()
	c.checkParallelCables()
	c.checkFailedUplinks()
	c.checkFailedRails()
	c.checkLostNodes()
	c.checkUplinks()
	c.checkDownPorts()
	c.checkRails()
	c.checkNamedHosts()
	c.checkSparePorts()

	c.checkManagers()
	c.checkLIDs()
	c.checkLinks()
	if config.Routes {
		c.checkRoutes()
	} else {
		c.skip("the routes, which were not audited")
	}
	c.checkCounters()
	c.checkPKeys()
	c.checkNames()
	if config.Cables {
		c.checkRegisters()
	} else {
		c.skip("the modules, fans and firmware, which were not asked for")
	}

	c.nameCables()
	c.demoteBystanders()
	for i := range c.report.Findings {
		f := &c.report.Findings[i]
		f.Hosts = slices.Compact(slices.Sorted(slices.Values(f.Hosts)))
	}
	sortFindings(c.report.Findings)
	c.applyAcceptances()
	return c.report
}

// add reports findings. One with no Hosts gets those at the ends of its cable.
func (c *checker) add(findings ...Finding) {
	for _, f := range findings {
		if f.Hosts == nil {
			f.Hosts = c.hostsAt(f.Port, f.Peer)
		}
		c.report.Findings = append(c.report.Findings, f)
	}
}

// skip records something that was not examined.
func (c *checker) skip(format string, args ...any) {
	c.report.Unexamined = append(c.report.Unexamined, fmt.Sprintf(format, args...))
}
