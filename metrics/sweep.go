package metrics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/madstack/madstack/fabric"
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
	masterDesc        = describe("sm_master", "Whether a subnet manager that the SA knows is master.", "port_guid", "lid")
)

// A snapshot is the outcome of a sweep. It never changes once scrapes can see it.
type snapshot struct {
	sweeps, failures          uint64
	finished                  time.Time
	duration                  time.Duration
	failed                    bool
	topologyGaps, counterGaps int
	sa                        saHealth
	ends                      []linkEnd
}

type saHealth struct {
	up       bool
	latency  time.Duration
	managers map[mad.GUID]wire.SMInfoRecord
}

// Sweep reads the subnet once, after any sweep that is running. It fails only
// if it finds no topology, and then exports the known links as of unknown
// state. If ctx ends, scrapes go on seeing the sweep before.
func (e *Exporter) Sweep(ctx context.Context) error {
	e.sweeping.Lock()
	defer e.sweeping.Unlock()
	last, start := e.last.Load(), time.Now()
	next := &snapshot{sweeps: last.sweeps + 1, failures: last.failures}

	var saErr error
	var probe sync.WaitGroup // so that a silent SA waits beside the silent nodes
	probe.Go(func() { next.sa, saErr = e.probeSA(ctx) })
	topology, gaps, err := e.discover(ctx)
	if err != nil {
		topology, next.failed = new(fabric.Topology), true
		next.failures++
	}
	next.ends = e.linkEnds(topology, last.ends, start)
	unread := e.readCounters(ctx, next.ends)
	probe.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	next.topologyGaps, next.counterGaps = len(gaps), len(unread)
	next.finished, next.duration = time.Now(), time.Since(start)
	e.last.Store(next)

	// A lasting fault is logged once.
	log := e.config.Logger
	if err != nil && !last.failed {
		log.ErrorContext(ctx, "the sweep failed", "error", err)
	}
	if saErr != nil && (last.sa.managers != nil || last.sweeps == 0) {
		log.WarnContext(ctx, "the SA cannot be read", "error", saErr)
	}
	if len(gaps) > last.topologyGaps {
		log.WarnContext(ctx, "the topology has gaps", "count", len(gaps), "first", gaps[0].Error())
	}
	if len(unread) > last.counterGaps {
		log.WarnContext(ctx, "counters cannot be read", "ports", len(unread), "first", unread[0])
	}
	return err
}

// discover sweeps by directed route, or asks the SA if the port has no QP0.
func (e *Exporter) discover(ctx context.Context) (*fabric.Topology, []fabric.Gap, error) {
	survey, err := fabric.Discover(ctx, qp0.NewClient(e.service, e.config.QP0), fabric.DiscoverConfig{Window: e.config.SMPWindow})
	if err == nil {
		return survey.Topology, survey.Gaps, nil
	}
	if !errors.Is(err, errors.ErrUnsupported) {
		return nil, nil, err
	}
	client, err := sa.NewClient(ctx, e.service, e.config.SA)
	if err != nil {
		return nil, nil, err
	}
	topology, err := fabric.FromSA(ctx, client)
	return topology, nil, err
}

func (e *Exporter) probeSA(ctx context.Context) (saHealth, error) {
	client, err := sa.NewClient(ctx, e.service, e.config.SA)
	if err != nil {
		return saHealth{}, err
	}
	start := time.Now()
	if _, err := client.Info(ctx); err != nil {
		return saHealth{}, err
	}
	health := saHealth{up: true, latency: time.Since(start)}
	managers := map[mad.GUID]wire.SMInfoRecord{}
	for record, err := range sa.Table[wire.SMInfoRecord](ctx, client) {
		if err != nil {
			return health, fmt.Errorf("list the subnet managers: %w", err)
		}
		managers[record.GUID] = record
	}
	health.managers = managers
	return health, nil
}

// readCounters fills in the counters of the ends that have an address, and
// returns an error for each that failed. A node that discovery found silent has
// none, so it is not waited for twice.
func (e *Exporter) readCounters(ctx context.Context, ends []linkEnd) (unread []error) {
	var ports []pm.Port
	var asked []*linkEnd
	for i := range ends {
		if end := &ends[i]; end.lid != 0 {
			ports, asked = append(ports, pm.Port{LID: end.lid, Number: end.near.number}), append(asked, end)
		}
	}
	// A new client each time, as LIDs and the P_Key index may have changed.
	client, err := pm.NewClient(ctx, e.service)
	if err != nil {
		return slices.Repeat([]error{err}, len(ports))
	}
	for i, result := range client.ReadAll(ctx, ports, pm.ReadConfig{}) {
		if result.Err != nil {
			unread = append(unread, result.Err)
		} else {
			asked[i].counters, asked[i].read = result.Counters, true
		}
	}
	return unread
}

// collect gives all but the series of links and ports.
func (s *snapshot) collect(out chan<- prometheus.Metric) {
	out <- counter(sweepsDesc, s.sweeps)
	out <- counter(sweepFailuresDesc, s.failures)
	out <- gauge(sweepAgeDesc, time.Since(s.finished).Seconds())
	if s.sweeps == 0 {
		return
	}
	out <- gauge(sweepSuccessDesc, float64(oneIf(!s.failed)))
	out <- gauge(sweepDurationDesc, s.duration.Seconds())
	out <- gauge(sweepGapsDesc, float64(s.topologyGaps), "topology")
	out <- gauge(sweepGapsDesc, float64(s.counterGaps), "counters")
	out <- gauge(saUpDesc, float64(oneIf(s.sa.up)))
	if s.sa.up {
		out <- gauge(saLatencyDesc, s.sa.latency.Seconds())
	}
	for guid, manager := range s.sa.managers {
		out <- gauge(masterDesc, float64(oneIf(manager.State == wire.SMMaster)), guid.String(), strconv.Itoa(int(manager.LID)))
	}
}
