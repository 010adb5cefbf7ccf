package metrics

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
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
	ends                      []linkEnd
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
	s, managersErr, err := e.read(ctx)
	probe.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		s, next.failed = new(snapshot.Snapshot), true
		next.failures++
	}
	next.fill(s, linkEnds(s, last.ends, start, e.config))
	next.finished, next.duration = time.Now(), time.Since(start)
	e.last.Store(next)

	// A lasting fault is logged once.
	log := e.config.Logger
	if err != nil && !last.failed {
		log.ErrorContext(ctx, "the sweep failed", "error", err)
	}
	if next.sa.err != nil && (last.sa == nil || last.sa.err == nil) {
		log.WarnContext(ctx, "the SA cannot be read", "error", next.sa.err)
	}
	if managersErr != nil && (last.snapshot == nil || last.snapshot.Parts.Has(snapshot.Managers)) {
		log.WarnContext(ctx, "the subnet managers cannot be listed", "error", managersErr)
	}
	if gaps := next.topologyGaps; len(gaps) > len(last.topologyGaps) {
		log.WarnContext(ctx, "the topology has gaps", "count", len(gaps), "first", gaps[0].Error())
	}
	if gaps := next.counterGaps; len(gaps) > len(last.counterGaps) {
		log.WarnContext(ctx, "counters cannot be read", "ports", len(gaps), "first", gaps[0].Error())
	}
	return err
}

// read sweeps by directed route, or asks the SA if the port has no QP0. It fails only without a topology.
func (e *Exporter) read(ctx context.Context) (s *snapshot.Snapshot, managersErr, err error) {
	config := collect.Config{Parts: snapshot.Counters, Names: e.config.Names, Window: e.config.SMPWindow}
	smps := qp0.NewClient(e.service, e.config.QP0)
	s, _, err = collect.Cabling(ctx, smps, config)
	switch {
	case err == nil:
		managersErr = collect.Managers(ctx, smps, s, config)
	case errors.Is(err, errors.ErrUnsupported):
		client, err := sa.NewClient(ctx, e.service, e.config.SA)
		if err != nil {
			return nil, nil, err
		}
		if s, err = collect.CablingFromSA(ctx, client, config); err != nil {
			return nil, nil, err
		}
		managersErr = collect.ManagersFromSA(ctx, client, s)
	default:
		return nil, nil, err
	}
	e.readCounters(ctx, s)
	return s, managersErr, nil
}

// readCounters gives each link end of s its counters or a gap, if the local port can ask at all.
func (e *Exporter) readCounters(ctx context.Context, s *snapshot.Snapshot) {
	if s.Origin != nil && !s.Origin.Node.IsSwitch() && s.Origin.State != mad.PortActive {
		return
	}
	// A new client each time, as LIDs and the P_Key index may have changed.
	client, err := pm.NewClient(ctx, e.service)
	if err == nil {
		err = collect.Counters(ctx, client, s, collect.Config{Parts: snapshot.Counters})
	}
	if err == nil {
		return
	}
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g snapshot.Gap) bool { return g.Missing == snapshot.ItemCounters })
	for p := range s.Ports() {
		if p.HasLink() && p.Counters == nil {
			s.Gaps = append(s.Gaps, snapshot.Gap{Port: p, Missing: snapshot.ItemCounters, Err: err})
		}
	}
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

// fill takes a snapshot and its link ends, and sorts its gaps by stage.
func (s *sweep) fill(from *snapshot.Snapshot, ends []linkEnd) {
	s.snapshot, s.ends = from, ends
	for _, gap := range from.Gaps {
		switch gap.Missing {
		case snapshot.ItemNeighbour, snapshot.ItemDescription, snapshot.ItemSwitchInfo, snapshot.ItemPortInfo, snapshot.ItemMellanox:
			s.topologyGaps = append(s.topologyGaps, gap)
		case snapshot.ItemCounters:
			id := idOf(gap.Port)
			if _, exported := slices.BinarySearchFunc(ends, id, func(e linkEnd, id portID) int { return e.near.compare(id) }); exported {
				s.counterGaps = append(s.counterGaps, gap)
			}
		default: // no series depends on it, but for a silent manager, whose sm_master is 0
		}
	}
}

// collect gives all but the series of links and ports.
func (s *sweep) collect(out chan<- prometheus.Metric) {
	out <- counter(sweepsDesc, s.sweeps)
	out <- counter(sweepFailuresDesc, s.failures)
	if !s.finished.IsZero() {
		out <- gauge(sweepAgeDesc, time.Since(s.finished).Seconds())
	}
	if s.sweeps == 0 {
		return
	}
	out <- gauge(sweepSuccessDesc, float64(oneIf(!s.failed)))
	if !s.finished.IsZero() {
		out <- gauge(sweepDurationDesc, s.duration.Seconds())
	}
	out <- gauge(sweepGapsDesc, float64(len(s.topologyGaps)), "topology")
	out <- gauge(sweepGapsDesc, float64(len(s.counterGaps)), "counters")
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
