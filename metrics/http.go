package metrics

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/httpserve"
	"github.com/madstack/madstack/mad"
)

// maxScrapes bounds the scrapes at once, as each holds a sweep's results and a compressor.
const maxScrapes = 16

// NewHandler returns a handler that answers a scrape with the metrics of [NewCollector].
func NewHandler(service *mad.Service) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(NewCollector(service))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// Serve offers handler at /metrics on listener, which it owns, with timeouts on
// slow clients. When ctx ends it gives running scrapes two seconds to finish,
// and returns nil.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	if err := httpserve.Run(ctx, httpserve.Metrics(handler), func(server *http.Server) error { return server.Serve(listener) }); err != nil {
		return fmt.Errorf("serve metrics: %w", err)
	}
	return nil
}

// ServeHTTP answers a scrape from the last sweep, in Prometheus's text format.
// It sends no MAD. Past 16 scrapes at once it answers 503.
func (e *Exporter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.last.Load().serve(w, r, e.scrapes, e.config.Fabric, NewCollector(e.service))
}

// SnapshotHandler returns a handler that answers each scrape as an [Exporter] would if s were its last sweep,
// less the series of the SA and of MAD traffic. It uses Lean, Against, Plan, Policy and Fabric, which is by default
// the GUID of the port from which s was read. The handler only reads s, which must not change.
func (c ExporterConfig) SnapshotHandler(s *snapshot.Snapshot) http.Handler {
	if c.Fabric == "" && s.Origin != nil {
		c.Fabric = s.Origin.GUID.String()
	}
	c.Fabric = printable(c.Fabric)
	saved := &sweep{sweeps: 1, finished: s.End, duration: s.End.Sub(s.Start)}
	saved.fill(s, c.Against, new(sweep), s.Start, &c)
	saved.verdict = newVerdict(s, analysis.Check(s, c.check()))
	for i := range saved.cables {
		saved.cables[i].countAll() // a file's counters never grow
	}
	scrapes := make(chan struct{}, maxScrapes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { saved.serve(w, r, scrapes, c.Fabric) })
}

// serve answers a scrape, if the semaphore has room, with the sweep's series and those of others.
func (s *sweep) serve(w http.ResponseWriter, r *http.Request, scrapes chan struct{}, fabricName string, others ...prometheus.Collector) {
	select {
	case scrapes <- struct{}{}:
		defer func() { <-scrapes }()
	default:
		http.Error(w, fmt.Sprintf("%d scrapes are already running", maxScrapes), http.StatusServiceUnavailable)
		return
	}
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWith(prometheus.Labels{"fabric": fabricName}, registry).
		MustRegister(append(others, prometheus.CollectorFunc(s.collect))...)
	families, err := registry.Gather()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}

	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	w.Header().Set("Vary", "Accept-Encoding")
	var body io.Writer = w
	if httpserve.AcceptsGzip(r) {
		w.Header().Set("Content-Encoding", "gzip")
		compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
		defer compressor.Close()
		body = compressor
	}
	// A write fails only when the client has gone, and then there is no one to tell.
	out := bufio.NewWriterSize(body, 64<<10)
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(out, family)
	}
	if s.write(out) == nil {
		_ = out.Flush()
	}
}
