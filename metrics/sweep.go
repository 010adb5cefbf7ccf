package metrics

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/portid"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
	"github.com/madstack/madstack/sa"
)

var (
	sweepsDesc        = describe("sweeps_total", "Sweeps that have ended.")
	sweepFailuresDesc = describe("sweep_failures_total", "Sweeps that found no topology.")
	sweepSuccessDesc  = describe("sweep_success", "Whether the last sweep found a topology.")
	sweepAgeDesc      = describe("sweep_age_seconds", "Time since the last sweep ended, or before that since the exporter started.")
	sweepDurationDesc = describe("sweep_duration_seconds", "Time that the last sweep took.")
	sweepGapsDesc     = describe("sweep_gaps", "Ports whose state, neighbour or counters the last sweep could not read.", "stage")
	saUpDesc          = describe("sa_up", "Whether the SA answered in the last sweep.")
	saLatencyDesc     = describe("sa_latency_seconds", "Time that the SA took to give its ClassPortInfo.")
	masterDesc        = describe("sm_master", "Whether a subnet manager is master.", "port_guid", "lid")
	mastersDesc       = describe("sm_masters", "Subnet managers that say that they are master.")
	savedDesc         = describe("state_saved", "Whether the state directory is up to date.")
	saturatedDesc     = describe("saturated_counters", "Port counters that have stopped at their limits.")
)

// A sweep is what one reading of the subnet exports. It never changes once scrapes can see it.
type sweep struct {
	sweeps, failures          uint64
	finished                  time.Time // zero for a topology file
	duration                  time.Duration
	failed                    bool
	snapshot                  *snapshot.Snapshot
	topologyGaps, counterGaps []snapshot.Gap
	sa                        *saHealth // nil for a file
	verdict                   *verdict  // nil if the fabric was not judged
	hasStateDir               bool
	saveErr                   error

	set                 *portSet
	ends                []linkEnd
	cables              []cable
	nodes               directory
	cableInfo, nodeInfo []string // the labels of each
	saturated           int
}

type saHealth struct {
	latency time.Duration
	err     error
}

// Sweep reads the subnet once, after any sweep that is running. It fails only
// if it finds no topology, and then exports the known links as of unknown
// state. If ctx ends, scrapes go on seeing the sweep before.
func (e *Exporter) Sweep(ctx context.Context) error {
	e.sweeping.Lock()
	defer e.sweeping.Unlock()
	last, start := e.last.Load(), time.Now()
	next := &sweep{sweeps: last.sweeps + 1, failures: last.failures}

	var probe sync.WaitGroup // so that a silent SA waits beside the silent nodes
	probe.Go(func() { next.sa = e.probeSA(ctx) })
	var r reading
	state := e.monitor.Sweep(ctx, func(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
		r = e.read(ctx, parts)
		return r.snapshot, cmp.Or(r.err, r.countersErr, r.pkeysErr)
	})
	probe.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if r.err != nil {
		r.snapshot, next.failed = new(snapshot.Snapshot), true
		next.failures++
	}
	next.fill(r.snapshot, state.Baseline, last, start, &e.config)
	if r.countersErr != nil {
		next.counterGaps = unreadCounters(r.snapshot, r.countersErr)
	}
	if state.Snapshot == r.snapshot { // otherwise the report is an earlier sweep's
		next.verdict = newVerdict(r.snapshot, state.Report)
		next.verdict.complete = next.verdict.complete && !state.BaselineDamaged
	}
	next.hasStateDir, next.saveErr = state.Kept, state.SaveErr
	next.finished, next.duration = time.Now(), time.Since(start)
	e.last.Store(next)

	// A lasting fault is logged once. The monitor logs a failed sweep.
	log := e.config.Logger
	if next.sa.err != nil && (last.sa == nil || last.sa.err == nil) {
		log.WarnContext(ctx, "the SA cannot be read", "error", next.sa.err)
	}
	if r.managersErr != nil && (last.snapshot == nil || last.snapshot.Parts.Has(snapshot.Managers)) {
		log.WarnContext(ctx, "the subnet managers cannot be listed", "error", r.managersErr)
	}
	if gaps := next.topologyGaps; len(gaps) > len(last.topologyGaps) {
		log.WarnContext(ctx, "the topology has gaps", "count", len(gaps), "first", gaps[0].Error())
	}
	if gaps := next.counterGaps; len(gaps) > len(last.counterGaps) {
		log.WarnContext(ctx, "counters cannot be read", "ports", len(gaps), "first", gaps[0].Error())
	}
	return r.err
}

// A reading is a snapshot, or in err why there is none. The other errors say why it lacks a part.
type reading struct {
	snapshot                                *snapshot.Snapshot
	err, managersErr, pkeysErr, countersErr error
}

// read sweeps by directed route, or asks the SA if the port has no QP0. It reads P_Keys only if parts has them.
func (e *Exporter) read(ctx context.Context, parts snapshot.Parts) (r reading) {
	config := collect.Config{Parts: snapshot.Counters, Names: e.config.Names, Window: e.config.SMPWindow}
	smps := qp0.NewClient(e.service, e.config.QP0)
	s, _, err := collect.Cabling(ctx, smps, config)
	switch {
	case err == nil:
		r.managersErr = collect.Managers(ctx, smps, s, config)
		if parts.Has(snapshot.PKeys) {
			r.pkeysErr = collect.PKeys(ctx, smps, s, config)
		}
	case errors.Is(err, errors.ErrUnsupported):
		client, err := sa.NewClient(ctx, e.service, e.config.SA)
		if err != nil {
			return reading{err: err}
		}
		if s, err = collect.CablingFromSA(ctx, client, config); err != nil {
			return reading{err: err}
		}
		r.managersErr = collect.ManagersFromSA(ctx, client, s)
	default:
		return reading{err: err}
	}
	r.snapshot, r.countersErr = s, e.readCounters(ctx, s)
	return r
}

// readCounters gives each link end of s its counters or a gap, if the local port can ask at all.
func (e *Exporter) readCounters(ctx context.Context, s *snapshot.Snapshot) error {
	if s.Origin != nil && !s.Origin.Node.IsSwitch() && s.Origin.State != mad.PortActive {
		return nil
	}
	// A new client each time, as LIDs and the P_Key index may have changed.
	client, err := pm.NewClient(ctx, e.service)
	if err != nil {
		return err
	}
	return collect.Counters(ctx, client, s, collect.Config{Parts: snapshot.Counters})
}

// unreadCounters returns the gaps that a failure of the local port left. They stay out of s, where they would blame the nodes.
func unreadCounters(s *snapshot.Snapshot, err error) (gaps []snapshot.Gap) {
	for p := range s.Ports() {
		if p.HasLink() && p.Counters == nil {
			gaps = append(gaps, snapshot.Gap{Port: p, Missing: snapshot.ItemCounters, Err: err})
		}
	}
	return gaps
}

func (e *Exporter) probeSA(ctx context.Context) *saHealth {
	client, err := sa.NewClient(ctx, e.service, e.config.SA)
	if err != nil {
		return &saHealth{err: err}
	}
	start := time.Now()
	_, err = client.Info(ctx)
	return &saHealth{time.Since(start), err}
}

// fill takes the links, cables and nodes of a snapshot, and those that it lacks of last and of baseline, which may be nil.
func (s *sweep) fill(from, baseline *snapshot.Snapshot, last *sweep, now time.Time, config *ExporterConfig) {
	s.snapshot, s.set = from, config.set()
	s.ends = linkEnds(from, baseline, last.ends, now, now.Add(-config.ForgetAfter))
	s.nodes = newDirectory(s.ends, from, baseline, last.nodes)
	s.cables = joinEnds(s.ends, s.nodes, last.cables)

	fabricLabel := "fabric=" + quote(config.Fabric)
	for i := range s.ends {
		s.ends[i].labels = s.set.labels(fabricLabel, s.ends[i].link, s.nodes)
	}
	for i := range s.cables {
		c := &s.cables[i]
		c.labels = fabricLabel + idLabels(c.near, "")
		host := cmp.Or(s.nodes[c.far.Node].host, s.nodes[c.near.Node].host)
		s.cableInfo = append(s.cableInfo, c.labels+s.nodes.labels(c.link)+",host="+quote(host))
	}
	s.nodeInfo = s.nodes.info(fabricLabel)
	for range s.set.saturated(s.ends) {
		s.saturated++
	}
	s.sortGaps()
}

// sortGaps divides the snapshot's gaps by stage.
func (s *sweep) sortGaps() {
	for _, gap := range s.snapshot.Gaps {
		switch gap.Missing {
		case snapshot.ItemNeighbour, snapshot.ItemDescription, snapshot.ItemSwitchInfo, snapshot.ItemPortInfo, snapshot.ItemMellanox:
			s.topologyGaps = append(s.topologyGaps, gap)
		case snapshot.ItemCounters:
			if findEnd(s.ends, portid.Of(gap.Port)) != nil {
				s.counterGaps = append(s.counterGaps, gap)
			}
		default: // no series depends on it, but for a silent manager, whose sm_master is 0
		}
	}
}

// write streams the series of links, ports, cables and nodes.
func (s *sweep) write(out *bufio.Writer) error {
	// After an error, the writer fails each of the others at its first sample.
	return cmp.Or(
		s.set.write(out, s.ends),
		writeFamilies(out, cableFamilies, s.cables, func(c *cable) string { return c.labels }),
		writeInfo(out, "madstack_cable_info", "The ends of a cable.", s.cableInfo),
		writeInfo(out, "madstack_node_info", "The name, type, host and tier of a node.", s.nodeInfo))
}

// collect gives all the series that write does not.
func (s *sweep) collect(out chan<- prometheus.Metric) {
	out <- counter(sweepsDesc, s.sweeps)
	out <- counter(sweepFailuresDesc, s.failures)
	if !s.finished.IsZero() {
		out <- gauge(sweepAgeDesc, time.Since(s.finished).Seconds())
	}
	s.verdict.collect(out)
	if s.sweeps == 0 {
		return
	}
	out <- gauge(sweepSuccessDesc, float64(oneIf(!s.failed)))
	if !s.finished.IsZero() {
		out <- gauge(sweepDurationDesc, s.duration.Seconds())
	}
	out <- gauge(sweepGapsDesc, float64(len(s.topologyGaps)), "topology")
	out <- gauge(sweepGapsDesc, float64(len(s.counterGaps)), "counters")
	if s.snapshot.Parts.Has(snapshot.Errors) {
		out <- gauge(saturatedDesc, float64(s.saturated))
	}
	if s.hasStateDir {
		out <- gauge(savedDesc, float64(oneIf(s.saveErr == nil)))
	}
	if s.sa != nil {
		out <- gauge(saUpDesc, float64(oneIf(s.sa.err == nil)))
		if s.sa.err == nil {
			out <- gauge(saLatencyDesc, s.sa.latency.Seconds())
		}
	}
	if s.snapshot.Parts.Has(snapshot.Managers) {
		collectManagers(out, s.snapshot.Managers)
	}
}

func collectManagers(out chan<- prometheus.Metric, managers []snapshot.Manager) {
	type labels struct {
		guid mad.GUID
		lid  mad.LID
	}
	isMaster := map[labels]bool{} // a repeated series would fail the whole scrape
	var masters uint64
	for _, m := range managers {
		master, key := m.Info != nil && m.Info.State == wire.SMMaster, labels{m.Port.GUID, m.Port.LID}
		isMaster[key] = isMaster[key] || master
		masters += oneIf(master)
	}
	for key, master := range isMaster {
		out <- gauge(masterDesc, float64(oneIf(master)), key.guid.String(), strconv.Itoa(int(key.lid)))
	}
	out <- gauge(mastersDesc, float64(masters))
}
