package web

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/monitor"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func showing(s *snapshot.Snapshot) *Handler {
	h := NewHandler("Fabric.Example.com")
	h.Show(s, analysis.Check(s, analysis.Config{}))
	return h
}

// request takes headers as pairs of a name and a value.
func request(h http.Handler, path string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, "http://localhost/"+path, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	h.ServeHTTP(w, r)
	return w
}

func fetchJSON[T any](t *testing.T, h http.Handler, path string) (value T) {
	t.Helper()
	w := request(h, path)
	if err := json.Unmarshal(w.Body.Bytes(), &value); err != nil || w.Code != http.StatusOK {
		t.Fatalf("%s: status %d, %v: %.200s", path, w.Code, err, w.Body)
	}
	return value
}

// watching returns a handler that watches the service's fabric until the test ends.
func watching(t *testing.T, service *mad.Service) *Handler {
	h := NewHandler()
	var watcher sync.WaitGroup
	t.Cleanup(watcher.Wait)
	watcher.Go(func() {
		read := func(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
			return collect.Fabric(ctx, service, collect.Config{Parts: parts})
		}
		if err := h.Watch(t.Context(), read, WatchConfig{Check: analysis.Config{Routes: true, Cables: true}}); err != nil {
			t.Error(err)
		}
	})
	return h
}

func TestOnlyKnownHostsAreAnswered(t *testing.T) {
	h := showing(sim.Demo().Snapshot())
	for host, known := range map[string]bool{
		"127.0.0.1:9684": true, "[::1]:8000": true, "[::1]": true, "192.0.2.7": true, "LOCALHOST:1": true,
		"fabric.example.com": true, "fabric.example.com.:443": true,
		"": false, "other.example": false, "localhost.other.example": false, "127.0.0.1.other.example:9684": false,
		"fabric.example.com.other.example": false, "www.fabric.example.com": false,
	} {
		for _, path := range []string{"/", "/api/status", "/api/overview"} {
			r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
			r.Host = host
			r.Header.Set("X-Forwarded-Host", "localhost")
			h.ServeHTTP(w, r)
			if want := map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[known]; w.Code != want {
				t.Errorf("%s at %q: status %d, want %d", path, host, w.Code, want)
			}
		}
	}
}

func TestThePageOnlyReads(t *testing.T) {
	h := showing(sim.Demo().Snapshot())
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete, http.MethodOptions} {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(method, "http://localhost/api/overview", nil))
		if w.Code != http.StatusMethodNotAllowed {
			t.Errorf("%s: status %d", method, w.Code)
		}
	}
}

func TestEveryAnswerHasItsTypeAndAStrictPolicy(t *testing.T) {
	h := showing(sim.Demo().Snapshot())
	for path, want := range map[string]string{
		"": "200 text/html", "main.js": "200 text/javascript", "base.css": "200 text/css", "api/status": "200 application/json",
		"api/search?q=<b>": "200 application/json", "api/search?q=<b>[": "400 text/plain", "api/none": "404 text/plain", "../web.go": "404 text/plain",
	} {
		w := request(h, path)
		if got := fmt.Sprint(w.Code, " ", w.Header().Get("Content-Type")); !strings.HasPrefix(got, want) {
			t.Errorf("%s: %s, want %s", path, got, want)
		}
		policy := w.Header().Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") || w.Header().Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s has the headers %v", path, w.Header())
		}
	}
}

func TestAnAnswerIsSentAgainOnlyIfItChanged(t *testing.T) {
	h := showing(sim.Demo().Snapshot())
	plain, packed := request(h, "api/overview"), request(h, "api/overview", "Accept-Encoding", "gzip")
	if packed.Header().Get("Content-Encoding") != "gzip" || packed.Body.Len() >= plain.Body.Len() {
		t.Errorf("%d bytes with gzip, and %d without", packed.Body.Len(), plain.Body.Len())
	}
	before := fetchJSON[status](t, h, "api/status")
	for description, want := range map[string]int{"": http.StatusNotModified, "renamed": http.StatusOK} {
		s := sim.Demo().Snapshot()
		if description != "" {
			s.AddNode(wire.NodeInfo{NodeType: wire.NodeCA, NumPorts: 1, NodeGUID: 1}, description)
		}
		h.Show(s, analysis.Check(s, analysis.Config{}))
		if w := request(h, "api/overview", "If-None-Match", plain.Header().Get("ETag")); w.Code != want {
			t.Errorf("status %d, want %d", w.Code, want)
		}
		if fetchJSON[status](t, h, "api/status").Generation == before.Generation {
			t.Error("open pages are not told of the new snapshot")
		}
	}
}

func TestNothingIsShownBeforeTheFirstReading(t *testing.T) {
	h := NewHandler()
	if fetchJSON[status](t, h, "api/status").Ready || request(h, "api/overview").Code != http.StatusServiceUnavailable || request(h, "").Code != http.StatusOK {
		t.Errorf("the status is %s and the overview %s", request(h, "api/status").Body, request(h, "api/overview").Body)
	}
}

func TestViewersCostNoMADs(t *testing.T) {
	sent := func(viewers int) (mads uint64) {
		synctest.Test(t, func(t *testing.T) {
			service := simtest.Start(t, sim.Demo()).Client("mgmt01 mlx5_0")
			h := watching(t, service)
			var all sync.WaitGroup
			for viewer := range viewers {
				all.Go(func() {
					query := url.Values{
						"guid": {"0xfc6a1c0300a44680"}, "port": {fmt.Sprint(1 + viewer)}, "name": {"gpu01"}, "q": {"gpu*"}, "hosts": {"gpu[01-02]"},
					}
					for range 3 {
						time.Sleep(7 * time.Second)
						for name := range endpoints {
							if w := request(h, apiPath(name, query)); w.Code != http.StatusOK {
								t.Errorf("%s: status %d: %s", name, w.Code, w.Body)
							}
						}
						request(h, "api/status")
					}
				})
			}
			time.Sleep(25 * time.Second)
			all.Wait()
			mads = service.Stats().Sent
		})
		return mads
	}
	if none, many := sent(0), sent(20); none == 0 || many != none {
		t.Errorf("%d MADs with 20 viewers, and %d with none", many, none)
	}
}

func TestTheStatusSaysWhenTheFabricStopsAnswering(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subnet := simtest.Start(t, sim.Demo())
		h := watching(t, subnet.Client("mgmt01 mlx5_0"))
		for _, silent := range []bool{false, true, false} {
			if err := subnet.Silence("leaf01", silent); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Minute)
			st := fetchJSON[status](t, h, "api/status")
			if old := st.Now.Sub(st.Read) >= time.Minute; !st.Live || !st.Ready || old != silent || (st.Error != "") != silent {
				t.Errorf("silent is %v, and the status %+v", silent, st)
			}
			if o := fetchJSON[overview](t, h, "api/overview"); o.Switches != 6 {
				t.Errorf("silent is %v, and the page shows %d switches", silent, o.Switches)
			}
		}
	})
}

func TestTheCacheSharesWorkAndIsBounded(t *testing.T) {
	var c cache
	var computed atomic.Int32
	large := &answer{gzipped: make([]byte, maxCached/4)}
	get := func(key string) {
		_, _ = c.get(key, func() (*answer, error) {
			computed.Add(1)
			return large, nil
		})
	}
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() { get("same") })
	}
	if all.Wait(); computed.Load() != 1 {
		t.Errorf("one answer was computed %d times", computed.Load())
	}
	for i := range 100 {
		if get(fmt.Sprint(i)); len(c.answers) > 4 {
			t.Fatalf("it holds %d quarters of its limit", len(c.answers))
		}
	}
}

// slowTree returns a fat tree in which every cable of an adapter is slow.
func slowTree(t testing.TB, radix, pods int) *snapshot.Snapshot {
	topology, err := fabric.FatTree(radix, pods)
	if err != nil {
		t.Fatal(err)
	}
	s := topology.Snapshot()
	for p := range s.Ports() {
		if p.Supported = p.Rate; p.Peer != nil && p.Node.IsSwitch() != p.Peer.Node.IsSwitch() {
			p.Rate.Width = wire.Width1x
		}
	}
	return s
}

func TestTheOverviewCountsWhatItDoesNotList(t *testing.T) {
	o := fetchJSON[overview](t, showing(slowTree(t, 16, 4)), "api/overview")
	if o.Counts[analysis.Warning] != 256 || len(o.Findings) != maxListed || o.Unlisted[analysis.SlowLink] != 256-maxListed || o.Healthy {
		t.Errorf("it counts %v, lists %d and leaves out %v", o.Counts, len(o.Findings), o.Unlisted)
	}
}

func TestOnlyAWholeCheckIsHealthy(t *testing.T) {
	all := analysis.Policy{}.Parts()
	for name, c := range map[string]struct {
		snapshot.Snapshot
		analysis.Report
	}{
		"healthy":         {Snapshot: snapshot.Snapshot{Source: snapshot.FromNodes, Parts: all}},
		"the SA's word":   {Snapshot: snapshot.Snapshot{Source: snapshot.FromSA, Parts: all}},
		"a topology file": {Snapshot: snapshot.Snapshot{Source: snapshot.FromFile}},
		"no counters":     {Snapshot: snapshot.Snapshot{Source: snapshot.FromNodes, Parts: all &^ snapshot.Errors}},
		"some routes":     {snapshot.Snapshot{Source: snapshot.FromNodes, Parts: all}, analysis.Report{Partial: true}},
		"some modules":    {snapshot.Snapshot{Source: snapshot.FromNodes, Parts: all}, analysis.Report{PartialCables: true}},
	} {
		h := NewHandler()
		h.Show(&c.Snapshot, c.Report)
		if got := fetchJSON[overview](t, h, "api/overview").Healthy; got != (name == "healthy") {
			t.Errorf("%s: healthy is %v", name, got)
		}
	}
}

func TestAFabricThatStoppedAnsweringIsNotHealthy(t *testing.T) {
	state := monitor.Still(&snapshot.Snapshot{Source: snapshot.FromNodes, Parts: analysis.Policy{}.Parts()}, analysis.Report{})
	state.Err = monitor.ErrCutOff
	h := NewHandler()
	h.follow(func() *monitor.State { return state })
	if o := fetchJSON[overview](t, h, "api/overview"); o.Healthy || len(o.Unexamined) != 1 {
		t.Errorf("healthy is %v, and not examined is %q", o.Healthy, o.Unexamined)
	}
}

// BenchmarkLargeFabric has 41,472 hosts, each with a finding.
func BenchmarkLargeFabric(b *testing.B) {
	s := slowTree(b, 72, 32)
	report := analysis.Check(s, analysis.Config{})
	b.Run("first screen", func(b *testing.B) {
		size := 0
		for b.Loop() {
			h := NewHandler()
			h.Show(s, report)
			size = request(h, "api/overview", "Accept-Encoding", "gzip").Body.Len() + request(h, "api/map", "Accept-Encoding", "gzip").Body.Len()
		}
		b.ReportMetric(float64(size), "bytes-sent")
	})
	b.Run("file", func(b *testing.B) {
		for b.Loop() {
			if err := WriteHTML(io.Discard, s, report); err != nil {
				b.Fatal(err)
			}
		}
	})
}
