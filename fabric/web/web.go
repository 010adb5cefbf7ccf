// Package web shows a fabric as a page in the browser: its findings, a map, and each switch, host, cable and route.
//
// A [Handler] serves the page, over snapshots that it is given or that it reads from time to time.
// [WriteHTML] writes the same page as one file. The page only reads, and loads nothing from elsewhere.
// What it gets under api/ is its own, and may change in any release.
package web

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/monitor"
	"github.com/madstack/madstack/mad"
)

// maxHostlists bounds the requests with a hostlist that are worked on at once. Each may expand to a million names.
const maxHostlists = 2

// A Handler serves the page. No request makes it read the fabric. All its URLs are relative, so
// it may stand under any path that ends in a slash, with [http.StripPrefix]. It is safe for concurrent use.
type Handler struct {
	guarded   http.Handler
	source    atomic.Pointer[source]
	hostlists chan struct{}

	mu   sync.Mutex // held while a view is built, which all who ask meanwhile need
	last *view
}

// NewHandler returns a handler with no fabric yet: call [Handler.Show] or [Handler.Watch].
//
// It answers requests for an IP address, for localhost and for hostNames. It refuses
// other names, so that no web site can reach it by pointing its own name at it.
func NewHandler(hostNames ...string) *Handler {
	h := &Handler{hostlists: make(chan struct{}, maxHostlists)}
	h.guarded = guard(slices.Clone(hostNames), http.HandlerFunc(h.serve))
	h.show(&monitor.State{})
	return h
}

// Show has the page show s, with the verdict of [analysis.Check] on it. Neither may change afterwards.
// Open pages follow by themselves. For a timeline and plots of traffic, use [Handler.Watch].
func (h *Handler) Show(s *snapshot.Snapshot, report analysis.Report) {
	h.show(monitor.Still(s, report))
}

func (h *Handler) show(state *monitor.State) {
	h.follow(func() *monitor.State { return state })
}

// A source gives states. Each source counts their generations anew, so its id tells them apart.
type source struct {
	id    string
	state func() *monitor.State
}

func (h *Handler) follow(state func() *monitor.State) { h.source.Store(&source{rand.Text(), state}) }

// WatchConfig sets up [Handler.Watch]. Its zero value sweeps every 15 s, and keeps its history in memory.
type WatchConfig struct {
	// Interval is the pause between sweeps. A sweep that takes longer gets a pause of its own length.
	Interval time.Duration
	// Check says how each snapshot is judged. Without its Against, every cable that was seen is expected to stay.
	// Its Routes and Cables also have the forwarding tables and the modules read, which the page needs to show them.
	Check analysis.Config
	// StateDir, if set, keeps the expected cabling and the timeline across restarts.
	StateDir string
	// Names is the site's node name map, for the nodes that only StateDir has.
	Names map[mad.GUID]string
	// Logger, if set, is told when the fabric stops and starts answering.
	Logger *slog.Logger
	// Ready, if set, is called when the first sweep has ended.
	Ready func()
}

// Watch has the page show what read returns, again and again, until ctx ends. Then it returns nil.
// Each call of read must return a new snapshot of the whole fabric with the given parts, as collect.Fabric does.
// If that fails, the page keeps its last picture and says so. Watch itself fails only at its start.
func (h *Handler) Watch(ctx context.Context, read func(context.Context, snapshot.Parts) (*snapshot.Snapshot, error), config WatchConfig) error {
	m, err := monitor.New(monitor.Config{
		Interval: config.Interval, Check: config.Check, StateDir: config.StateDir, Names: config.Names, Logger: config.Logger,
	})
	if err != nil {
		return err
	}
	h.follow(m.State)
	sweep := func(ctx context.Context, parts snapshot.Parts) (*snapshot.Snapshot, error) {
		h.dropOldView()
		return read(ctx, parts)
	}
	m.Sweep(ctx, sweep)
	if config.Ready != nil && ctx.Err() == nil {
		config.Ready()
	}
	m.Run(ctx, sweep)
	return m.Close()
}

// ServeHTTP answers a GET or a HEAD.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.guarded.ServeHTTP(w, r) }

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimPrefix(r.URL.Path, "/")
	name, isAPI := strings.CutPrefix(path, "api/")
	switch {
	case staticAnswers()[path] != nil:
		staticAnswers()[path].ServeHTTP(w, r)
	case isAPI && name == "status":
		w.Header().Set("Content-Type", jsonType)
		source := h.source.Load()
		_ = json.NewEncoder(w).Encode(statusOf(source.state(), source.id, time.Now())) // it fails only when the viewer has gone
	case isAPI && endpoints[name] != nil:
		a, err := h.answer(name, r.URL.Query())
		if err != nil {
			http.Error(w, err.Error(), httpStatus(err))
			return
		}
		a.ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

// view returns the view of the newest state, or nil if that has no picture.
func (h *Handler) view() *view {
	h.mu.Lock()
	defer h.mu.Unlock()
	state := h.source.Load().state()
	if state.Snapshot == nil {
		return nil
	}
	if h.last == nil || h.last.state != state {
		h.last = newView(state)
	}
	return h.last
}

// dropOldView frees the snapshot that was last looked at, if a newer one has come since.
func (h *Handler) dropOldView() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.last != nil && h.last.state != h.source.Load().state() {
		h.last = nil
	}
}

func (h *Handler) answer(name string, query url.Values) (*answer, error) {
	v := h.view()
	if v == nil {
		return nil, errNotRead
	}
	return v.cache.get(apiPath(name, query), func() (*answer, error) {
		if name == "search" || name == "route" {
			h.hostlists <- struct{}{}
			defer func() { <-h.hostlists }()
		}
		body, err := v.encode(name, query)
		if err != nil {
			return nil, err
		}
		return pack(jsonType, body), nil
	})
}
