package sm

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/madstack/madstack/fabric/sm/internal/role"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

const (
	// pollTimeout is short because a port may have IsSM and no manager, and holds up every sweep.
	pollTimeout, pollTries = 200 * time.Millisecond, 4
	// decisionPause is how often managers that are still discovering are asked again.
	decisionPause = 100 * time.Millisecond
)

// errOutdated ends a sweep that another master may have overtaken.
var errOutdated = errors.New("another manager may have taken over")

// An election drives the role machine: it keeps its time, and carries its messages.
type election struct {
	client       *qp0.Client
	log          *slog.Logger
	requestSweep func()
	now          func() time.Time

	changed, sendDue signal

	mu       sync.Mutex
	machine  *role.Machine
	activity uint32
	local    wire.PortInfo        // as of the last sweep, for its M_Key
	contacts map[mad.GUID]contact // the other managers, as of the last sweep
	unsent   role.Output          // only the latest polls and trap
	refusal  time.Time            // when a refused Set was last logged
}

func (e *election) init(service *mad.Service, guid mad.GUID, config Config, requestSweep func()) {
	e.client = qp0.NewClient(service, qp0.Config{MKey: config.MKey, Policy: mad.Policy{Timeout: pollTimeout, Tries: pollTries}})
	e.log, e.requestSweep, e.now = config.Logger, requestSweep, time.Now
	e.changed, e.sendDue = make(signal, 1), make(signal, 1)
	e.local.MKey = config.MKey
	e.machine = role.New(role.Config{
		GUID: guid, Priority: config.Priority,
		SMKey: cmp.Or(config.SMKey, DefaultSMKey), TakeoverAfter: cmp.Or(config.TakeoverAfter, DefaultTakeoverAfter),
	}, e.now())
}

// step calls f with the lock held, and then carries out what the machine asks for.
func (e *election) step(f func(now time.Time)) {
	e.mu.Lock()
	f(e.now())
	out := e.machine.TakeOutput()
	if out.Sweep {
		e.requestSweep() // under the lock, so that the next sweep to begin sees it
	}
	if out.Poll != nil {
		e.unsent.Poll, e.unsent.PollPort = out.Poll, out.PollPort
		e.sendDue.raise()
	}
	if out.Trap != 0 {
		e.unsent.Trap = out.Trap
		e.sendDue.raise()
	}
	e.mu.Unlock()
	for _, change := range out.Changes {
		e.logChange(change)
		e.changed.raise()
	}
}

func (e *election) logChange(c role.Change) {
	level, message := slog.LevelInfo, map[wire.SMState]string{
		wire.SMNotActive: "not active", wire.SMDiscovering: "looking for a master",
		wire.SMStandby: "standing by", wire.SMMaster: "taking over as master",
	}[c.State]
	switch c.Reason {
	case role.Paused, role.Displaced, role.Contested:
		level, message = slog.LevelWarn, "holding back"
	case role.Alone:
		message = "carrying on as master"
	case role.OtherKey, role.SilentMaster, role.LeaderLost, role.HandoverFailed:
		level = slog.LevelWarn
	default:
	}
	attrs := []slog.Attr{slog.String("reason", string(c.Reason))}
	if c.Peer != 0 {
		attrs = append(attrs, slog.Any("manager", c.Peer))
	}
	e.log.LogAttrs(context.Background(), level, message, attrs...)
}

// keepTime never waits for anything else: the machine takes a late tick for a pause of the whole process.
func (e *election) keepTime(ctx context.Context) {
	for pause(ctx, e.machine.Interval()) == nil {
		e.step(e.machine.Tick)
	}
}

func (e *election) info() wire.SMInfo {
	e.mu.Lock()
	defer e.mu.Unlock()
	info := e.machine.Info()
	info.ActivityCount = e.activity
	return info
}

func (e *election) countSent(smps uint32) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.activity += smps
}

func (e *election) beginSweep() { e.step(e.machine.BeginSweep) }

func (e *election) configured() { e.step(e.machine.Configured) }

// checkWrite is called before each SMP that changes the subnet.
func (e *election) checkWrite() error {
	var may bool
	e.step(func(now time.Time) { may = e.machine.MayWrite(now) })
	if !may {
		return errOutdated
	}
	return nil
}

// decide asks the managers in found, and hands over if that is due. It never returns AskAgain or HandOver.
func (e *election) decide(ctx context.Context, found *snapshot.Snapshot) (verdict role.Verdict, err error) {
	for {
		peers, err := e.meet(ctx, found)
		if err != nil {
			return role.Verdict{}, err
		}
		e.step(func(now time.Time) { verdict = e.machine.Swept(now, peers) })
		if verdict.Step == role.HandOver {
			err := e.handOver(ctx, verdict.Successor)
			e.step(func(now time.Time) { verdict = e.machine.Offered(now, err == nil) })
		}
		if verdict.Step != role.AskAgain {
			return verdict, nil
		}
		if err := pause(ctx, decisionPause); err != nil {
			return role.Verdict{}, err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (m *Manager) isMaster() bool { return m.State() == wire.SMMaster }

// standBy returns once a standby should sweep again, and reports whether the manager was one.
func (m *Manager) standBy(ctx context.Context) bool {
	if !isPassive(m.announced) {
		return false
	}
	for isPassive(m.announceState()) {
		select {
		case <-ctx.Done():
			return true
		case <-m.election.changed:
		}
	}
	return true
}

func isPassive(state wire.SMState) bool { return state == wire.SMStandby || state == wire.SMNotActive }

// announceState brings the loop and the user's events up to date with the machine, and returns its state.
func (m *Manager) announceState() wire.SMState {
	state := m.State()
	if state != m.announced {
		if isPassive(state) {
			m.stepDown()
		}
		m.announced = state
		m.emit(Event{Kind: StateChanged})
	}
	return state
}

// mayConfigure settles the manager's role, and lists the other managers in
// found, without their SM_Keys. It fails with errOutdated if found is too old for that.
func (m *Manager) mayConfigure(ctx context.Context, found *snapshot.Snapshot) (bool, error) {
	verdict, err := m.election.decide(ctx, found)
	if err != nil {
		return false, err
	}
	m.unsettled = false
	m.announceState()
	if verdict.Step == role.SweepAgain {
		return false, errOutdated
	}
	if verdict.Disturbed {
		m.distrust()
	}
	return verdict.Step == role.Configure, nil
}
