package metrics_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"testing"

	"github.com/madstack/madstack/metrics"
)

func TestServeAnswersUntilItsContextEnds(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	served := make(chan error, 1)
	go func() { served <- metrics.Serve(ctx, listener, handler) }()

	for path, want := range map[string]int{"/metrics": http.StatusAccepted, "/": http.StatusAccepted, "/other": http.StatusNotFound} {
		response, err := http.Get("http://" + listener.Addr().String() + path)
		must(t, err)
		must(t, response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("%s: status %d, want %d", path, response.StatusCode, want)
		}
	}
	cancel()
	must(t, <-served)

	if err := metrics.Serve(t.Context(), listener, handler); !errors.Is(err, net.ErrClosed) {
		t.Errorf("on the listener that it has closed: got %v, want %v", err, net.ErrClosed)
	}
}
