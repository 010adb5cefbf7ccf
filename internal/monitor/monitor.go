// Package monitor watches a fabric. One loop reads it, however many look on, and publishes a [State]:
// the last good picture, its findings, what changed and each port's recent traffic.
// A state directory keeps the expected cabling and the timeline across restarts.
package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/madstack/madstack/fabric/analysis"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad"
)

// DefaultInterval is the pause between sweeps, unless [Config.Interval] is set.
const DefaultInterval = 15 * time.Second

// firstPause is short, since rates need a second sweep.
const firstPause = time.Second

// ErrCutOff means that a sweep says more about the local port's reach than about the fabric.
var ErrCutOff = errors.New("cut off from the fabric")

// Config sets up a [Monitor]. Its zero value keeps everything in memory.
type Config struct {
	// Interval is the pause between sweeps. The pause is never shorter than the sweep before it.
	Interval time.Duration
	// Check says what is read, and how it is judged. Without its Against, the monitor keeps
	// its own baseline: every cable that it has seen. With a Plan and no StateDir it keeps none.
	Check analysis.Config
	// StateDir, if set, is where the baseline and the timeline are kept. It is made if need be.
	StateDir string
	// VerdictOnly is for a caller that has its own record of links: no traffic is kept, and no baseline without a StateDir.
	VerdictOnly bool
	// Names is the site's node name map, for the nodes that only the state directory has.
	Names map[mad.GUID]string
	// Logger is told once of each lasting fault. By default nothing is logged.
	Logger *slog.Logger
}

// A Reader reads the whole fabric with the given parts into a new snapshot, as collect.Fabric does.
type Reader func(context.Context, snapshot.Parts) (*snapshot.Snapshot, error)

// A Monitor keeps the [State] of one fabric. It is safe for concurrent use.
type Monitor struct {
	config Config
	state  atomic.Pointer[State]

	mu       sync.Mutex // held for a whole sweep; it guards the rest
	schedule schedule
	memory   memory
	dir      *stateDir // nil without a StateDir
}

// New returns a monitor that has not swept yet. It holds the state directory until [Monitor.Close],
// and fails with [ErrInUse] if another has it, or with [ErrNewer].
func New(config Config) (*Monitor, error) {
	if config.Interval < 0 {
		return nil, fmt.Errorf("monitor: Interval is %v, want it positive", config.Interval)
	}
	config.Interval = cmp.Or(config.Interval, DefaultInterval)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	m := &Monitor{config: config, schedule: newSchedule(config)}
	if config.StateDir != "" {
		var err error
		if m.dir, err = openStateDir(config, &m.memory); err != nil {
			return nil, fmt.Errorf("open the state directory %s: %w", config.StateDir, err)
		}
	}
	now := time.Now()
	m.memory.timeline = m.memory.timeline.add(Event{Time: now, Kind: Started})
	m.state.Store(&State{Started: now, Timeline: m.memory.timeline, Kept: m.dir != nil})
	return m, nil
}

// State returns the newest state at once. It is never nil, and costs no MAD.
func (m *Monitor) State() *State { return m.state.Load() }

// Run sweeps until ctx ends: at once, unless a sweep has just been made. It outlives failed sweeps.
func (m *Monitor) Run(ctx context.Context, read Reader) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(m.State().Pause):
			m.Sweep(ctx, read)
		}
	}
}

// Sweep reads the fabric once, and returns the new state. It asks read for the managers and counters
// each time, and for the other parts when they are due: forwarding tables and registers never
// in the first sweep, so that a picture comes soon. If ctx ends, the state stays as it was.
func (m *Monitor) Sweep(ctx context.Context, read Reader) *State {
	m.mu.Lock()
	defer m.mu.Unlock()
	last, start := m.State(), time.Now()
	parts := m.schedule.due(start, last.Snapshot == nil)
	s, err := read(ctx, parts)
	if ctx.Err() != nil {
		return last
	}
	now, next := time.Now(), *last
	if s != nil { // or else the sweep did not get as far as the costly parts
		m.schedule.asked(parts, now)
	}
	next.Generation++
	next.Took = now.Sub(start)
	next.Pause = max(m.config.Interval, next.Took)
	if s == nil || errors.Is(err, paced.ErrFabricSilent) {
		s = nil
	} else if cut := cutOff(s, last.Snapshot); cut != nil {
		s, err = nil, cut
	}
	m.setErr(ctx, &next, err, now)
	if s == nil {
		next.history = next.history.addGap(now)
	} else {
		m.advance(&next, s, now)
		if last.Snapshot == nil {
			next.Pause = min(next.Pause, firstPause)
		}
	}
	if m.dir != nil {
		if next.SaveErr = m.dir.save(&m.memory); next.SaveErr != nil && last.SaveErr == nil {
			m.config.Logger.ErrorContext(ctx, "the state cannot be saved", "error", next.SaveErr)
		}
	}
	next.Timeline = m.memory.timeline
	m.state.Store(&next)
	return &next
}

// cutOff returns an error if s shows too little to replace the last picture, which may be nil.
func cutOff(s, last *snapshot.Snapshot) error {
	if s.Origin != nil && len(s.Nodes) == 1 && s.Origin.State == mad.PortDown {
		return fmt.Errorf("%w: the local port has no link", ErrCutOff)
	}
	if gap, hides := hidingGap(s); hides && last != nil && 2*len(s.Nodes) < len(last.Nodes) {
		// Nodes that are known to be gone do not count: their loss is the picture.
		if all := len(withUnseen(s, last).Nodes); 2*len(s.Nodes) < all {
			return fmt.Errorf("%w: only %d of %d nodes can be reached: %w", ErrCutOff, len(s.Nodes), all, gap)
		}
	}
	return nil
}

// setErr records how a sweep ended, and tells when the fabric stops or starts to answer.
func (m *Monitor) setErr(ctx context.Context, next *State, err error, now time.Time) {
	switch {
	case err != nil && next.Err == nil:
		m.memory.timeline = m.memory.timeline.add(Event{Time: now, Kind: FabricSilent, Severity: analysis.Error, Detail: err.Error()})
		m.config.Logger.ErrorContext(ctx, "the fabric cannot be read", "error", err)
		next.FailingSince = now
	case err == nil && next.Err != nil:
		outage := now.Sub(next.FailingSince).Round(time.Second)
		m.memory.timeline = m.memory.timeline.add(Event{Time: now, Kind: FabricBack, Detail: fmt.Sprint("after ", outage)})
		m.config.Logger.InfoContext(ctx, "the fabric answers again", "after", outage)
		next.FailingSince = time.Time{}
	}
	next.Err = err
}

// advance makes s the picture of next.
func (m *Monitor) advance(next *State, s *snapshot.Snapshot, now time.Time) {
	last, fresh := next.Snapshot, s.Parts
	share(s, last)
	carry(s, last)
	changes := m.memory.observe(s, now)
	m.schedule.update(s, fresh, changes, now)
	next.TablesRead, next.TablesStale = m.schedule.tables.read, m.schedule.tables.stale
	next.RegistersRead = m.schedule.registers.read

	check := m.config.Check
	check.Last = &next.Report
	if check.Against == nil && m.dir != nil {
		m.dir.noticeBaseline(&m.memory, now)
	}
	if check.Against == nil && (check.Plan == nil && !m.config.VerdictOnly || m.dir != nil) {
		check.Against, check.AgainstSeen = m.memory.learn(s), true
	}
	report := m.schedule.judge(s, check)
	if check.AgainstSeen && m.dir != nil {
		lost := m.dir.unexamined()
		report.Unexamined, next.BaselineDamaged = append(report.Unexamined, lost...), len(lost) > 0
	}
	before := *next
	next.Snapshot, next.Report, next.Baseline = s, report, check.Against
	if last != nil {
		m.memory.timeline = m.memory.timeline.add(newFaults(before.Report, report, last.Parts, now)...)
	}
	if last != nil && next.Err == nil { // a node that was not asked has not answered
		m.memory.timeline = m.memory.timeline.add(nodesBack(&before, next, now)...)
	}
	if !m.config.VerdictOnly {
		// This comes after the verdict, which like check's counts errors since their last reset.
		setEarlier(s, last)
		next.history = next.history.add(s)
	}
}

// Close lets another monitor have the state directory. It waits for a sweep, so end that one's context first.
func (m *Monitor) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir := m.dir
	if m.dir = nil; dir == nil {
		return nil
	}
	return dir.lock.Close()
}
