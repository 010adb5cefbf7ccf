package metrics

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/monitor"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

// The defaults of an [ExporterConfig].
const (
	DefaultInterval    = 15 * time.Second
	DefaultForgetAfter = 24 * time.Hour
)

// ExporterConfig sets up an [Exporter]. A zero field takes its default.
type ExporterConfig struct {
	// Fabric is the label that keeps this subnet's series apart from those of
	// others: by default the GUID of the local port.
	Fabric string
	// Interval is the pause between sweeps.
	Interval time.Duration
	// ForgetAfter is how long a link that has gone is still exported.
	ForgetAfter time.Duration
	// Lean leaves out most series of ports, and the names in the labels of the others.
	Lean bool
	// Against, Plan and Policy are as in [analysis.Config], and must not change. A cable of Against is never forgotten.
	Against *snapshot.Snapshot
	Plan    *analysis.Plan
	Policy  analysis.Policy
	// StateDir, if set, is a directory that keeps every cable that was seen. They stand in for a nil Against.
	StateDir string
	// Names replace node descriptions.
	Names fabric.NameMap
	// SMPWindow is the most that the window of SMPs grows to: the service's Window by default.
	SMPWindow int
	// QP0 and SA hold the keys.
	QP0 qp0.Config
	SA  sa.Config
	// Logger is told why a sweep failed or was incomplete. By default nothing is logged.
	Logger *slog.Logger
}

func (c *ExporterConfig) check() analysis.Config {
	return analysis.Config{Against: c.Against, Plan: c.Plan, Policy: c.Policy}
}

func (c *ExporterConfig) set() *portSet {
	if c.Lean {
		return &leanSet
	}
	return &fullSet
}

// An Exporter sweeps a subnet, and serves what it last saw over HTTP. It only
// reads from the subnet, and is safe for concurrent use.
//
// It is no prometheus.Collector, since a registry would hold all of a large
// subnet's samples in memory for each scrape.
type Exporter struct {
	service  *mad.Service
	config   ExporterConfig
	monitor  *monitor.Monitor
	scrapes  chan struct{} // a semaphore
	sweeping sync.Mutex
	last     atomic.Pointer[sweep]
}

// NewExporter returns an exporter that borrows service, and has not swept yet.
// It holds the state directory, if there is one, until [Exporter.Close].
func NewExporter(ctx context.Context, service *mad.Service, config ExporterConfig) (*Exporter, error) {
	if config.Interval < 0 || config.ForgetAfter < 0 {
		return nil, fmt.Errorf("exporter: Interval is %v and ForgetAfter %v, want neither negative", config.Interval, config.ForgetAfter)
	}
	port, err := service.Port(ctx)
	if err != nil {
		return nil, fmt.Errorf("exporter: %w", err)
	}
	config.Fabric = printable(cmp.Or(config.Fabric, port.GID.GUID().String()))
	config.Interval = cmp.Or(config.Interval, DefaultInterval)
	config.ForgetAfter = cmp.Or(config.ForgetAfter, DefaultForgetAfter)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	m, err := monitor.New(monitor.Config{
		Check: config.check(), StateDir: config.StateDir, Names: config.Names, Logger: config.Logger,
		VerdictOnly: true,
	})
	if err != nil {
		return nil, fmt.Errorf("exporter: %w", err)
	}
	e := &Exporter{service: service, config: config, monitor: m, scrapes: make(chan struct{}, maxScrapes)}
	e.last.Store(&sweep{finished: time.Now(), set: config.set()})
	return e, nil
}

// Run sweeps whenever the last sweep is an interval old, and at once if there
// was none. It outlives failed sweeps: it returns nil when ctx ends, or the
// service's error when that stops.
func (e *Exporter) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		var pause time.Duration
		if last := e.last.Load(); last.sweeps > 0 {
			pause = e.config.Interval - time.Since(last.finished)
		}
		select {
		case <-ctx.Done():
		case <-e.service.Done():
			return e.service.Err()
		case <-time.After(pause):
			_ = e.Sweep(ctx) // logged and counted
		}
	}
	return nil
}

// Close gives up the state directory, once a sweep that is running has ended. It leaves the service open.
func (e *Exporter) Close() error { return e.monitor.Close() }
