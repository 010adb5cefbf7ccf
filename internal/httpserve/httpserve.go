// Package httpserve holds what the exporter and the web page share of serving HTTP.
package httpserve

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	readTimeout   = 10 * time.Second
	writeTimeout  = time.Minute
	idleTimeout   = 5 * time.Minute
	shutdownGrace = 2 * time.Second
)

// Run has serve start a server for handler, with timeouts on slow clients. When
// ctx ends it gives running requests two seconds to finish, and returns nil.
func Run(ctx context.Context, handler http.Handler, serve func(*http.Server) error) error {
	server := &http.Server{Handler: handler, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout}
	defer server.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- serve(server) }()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	_ = server.Shutdown(grace) // Close cuts off whoever is left
	if err := <-stopped; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Metrics offers handler at /metrics, and leads there from /.
func Metrics(handler http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", handler)
	mux.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	return mux
}

// AcceptsGzip reports whether the client takes a compressed answer.
func AcceptsGzip(r *http.Request) bool {
	for offer := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if coding, weight, _ := strings.Cut(strings.ReplaceAll(offer, " ", ""), ";q="); coding == "gzip" {
			q, err := strconv.ParseFloat(weight, 64)
			return err != nil || q > 0
		}
	}
	return false
}
