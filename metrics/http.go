package metrics

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"

	"github.com/madstack/madstack/mad"
)

const (
	maxScrapes    = 16 // at once; each holds a sweep's results and a compressor
	readTimeout   = 10 * time.Second
	writeTimeout  = time.Minute
	idleTimeout   = 5 * time.Minute
	shutdownGrace = 2 * time.Second
)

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
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", handler)
	mux.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	server := &http.Server{Handler: mux, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout}
	defer server.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	select {
	case err := <-stopped:
		return fmt.Errorf("serve metrics: %w", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	_ = server.Shutdown(grace) // Close cuts off whoever is left
	if err := <-stopped; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve metrics: %w", err)
	}
	return nil
}

// ServeHTTP answers a scrape from the last sweep, in Prometheus's text format.
// It sends no MAD. Past 16 scrapes at once it answers 503.
func (e *Exporter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case e.scrapes <- struct{}{}:
		defer func() { <-e.scrapes }()
	default:
		http.Error(w, fmt.Sprintf("%d scrapes are already running", maxScrapes), http.StatusServiceUnavailable)
		return
	}
	last := e.last.Load()
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWith(prometheus.Labels{"fabric": e.config.Fabric}, registry).
		MustRegister(NewCollector(e.service), prometheus.CollectorFunc(last.collect))
	families, err := registry.Gather()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}

	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	w.Header().Set("Vary", "Accept-Encoding")
	var body io.Writer = w
	if acceptsGzip(r) {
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
	if writeLinks(out, last.ends) == nil {
		_ = out.Flush()
	}
}

func acceptsGzip(r *http.Request) bool {
	for offer := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if coding, weight, _ := strings.Cut(strings.ReplaceAll(offer, " ", ""), ";q="); coding == "gzip" {
			q, err := strconv.ParseFloat(weight, 64)
			return err != nil || q > 0
		}
	}
	return false
}
