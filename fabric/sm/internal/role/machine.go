// Package role decides which of a subnet's managers is master, by rules that
// agree with OpenSM's. A [Machine] has no goroutine, clock or I/O. Its driver
// tells it the time and what the others say, and carries out its [Output].
package role

import (
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// Config describes the local manager. No field has a default.
type Config struct {
	GUID     mad.GUID
	Priority uint8
	SMKey    mad.Key
	// TakeoverAfter is how long a manager waits for another that does not act as master.
	TakeoverAfter time.Duration
}

// A Peer is another port that advertises a manager.
type Peer struct {
	GUID mad.GUID
	// Info is nil if it did not answer.
	Info *wire.SMInfo
	// InCharge is set if some port has this one's LID as its SM LID.
	InCharge bool
}

func (p Peer) is(state wire.SMState) bool { return p.Info != nil && p.Info.State == state }

// A Change is a new state, or a new reason for the same one.
type Change struct {
	State  wire.SMState
	Reason Reason
	Peer   mad.GUID // zero if the reason names none
}

// A Reason explains a [Change] to an operator.
type Reason string

// The reasons.
const (
	NoOther        Reason = "no other manager leads"
	OtherMaster    Reason = "another manager is master"
	OtherKey       Reason = "a master has another SM_Key, so neither can hand over to the other; this manager writes nothing while that one runs"
	SilentMaster   Reason = "the subnet's master does not answer, and may only be paused"
	Outranked      Reason = "a manager of higher rank is about to be master"
	LeaderLost     Reason = "the awaited manager has not answered as master in time"
	LeaderChanged  Reason = "the awaited manager has changed its role"
	HandingOver    Reason = "handing over to a manager of higher rank"
	HandoverFailed Reason = "the manager of higher rank did not accept the handover"
	HandedOver     Reason = "the master handed over"
	Ordered        Reason = "the master ordered it"
	Contested      Reason = "another master has yet to hand over; this manager writes nothing until then"
	Paused         Reason = "this manager was paused, and writes nothing until it has checked that no other took over"
	Displaced      Reason = "another manager has written to the local port; this manager writes nothing until it has swept"
	Alone          Reason = "there is no other master"
)

// Output is what the driver has to do.
type Output struct {
	// Sweep asks for a sweep: see [Machine.BeginSweep].
	Sweep bool
	// Poll lists whom to ask for SMInfo. Each outcome goes to [Machine.Polled].
	Poll []mad.GUID
	// PollPort asks for the local PortInfo too, for [Machine.PolledPort].
	PollPort bool
	// Trap, if set, is the master to send trap 144, which makes it look at the managers again.
	Trap    mad.GUID
	Changes []Change
}

// An event is a cause for a change of state.
type event uint8

const (
	foundNoLeader event = iota
	foundLeader
	lostLeader
	handoverFailed
	gotHandover
	gotAcknowledge
	gotDisable
	gotStandby
	gotDiscover
)

// transitions has the state that follows each event. One that is missing is refused.
var transitions = map[wire.SMState]map[event]wire.SMState{
	wire.SMDiscovering: {
		foundNoLeader: wire.SMMaster,
		foundLeader:   wire.SMStandby,
		gotHandover:   wire.SMDiscovering,
	},
	wire.SMStandby: {
		lostLeader:     wire.SMDiscovering,
		handoverFailed: wire.SMMaster,
		gotHandover:    wire.SMMaster,
		gotAcknowledge: wire.SMStandby,
		gotDisable:     wire.SMNotActive,
		gotDiscover:    wire.SMDiscovering,
	},
	wire.SMMaster: {
		foundLeader: wire.SMStandby,
		gotHandover: wire.SMMaster,
	},
	wire.SMNotActive: {
		gotStandby: wire.SMStandby,
	},
}

// A Machine is the role of one manager. It starts as discovering.
type Machine struct {
	config Config
	state  wire.SMState
	now    time.Time
	out    Output

	peers []Peer // as last heard

	// awaited is a standby's leader, or a rival that has yet to hand over to this master.
	awaited Peer
	// missed counts polls and not time, so that a pause of our own is not held against the other.
	missed  int
	givenUp map[mad.GUID]bool // awaited in vain since a master was last seen

	outdated  bool // something has happened that the sweep under way may have missed
	checked   bool // a sweep has found this master alone, and nothing has put that in doubt
	disturbed bool // another master may have written since the last verdict to configure
	inCharge  bool // when last polled or written, the local port had its own LID as SM LID
	heldBack  bool // it has reported that it writes nothing, and not yet the end of that

	offering       bool      // a handover is on its way
	undecidedSince time.Time // when it began to wait for others that are discovering
	nextTrap       time.Time
	nextOffer      time.Time
}

// New returns a machine that waits for its first sweep.
func New(config Config, now time.Time) *Machine {
	return &Machine{config: config, state: wire.SMDiscovering, now: now, givenUp: map[mad.GUID]bool{}}
}

// Info returns the manager's SMInfo, without an activity count.
func (m *Machine) Info() wire.SMInfo {
	return wire.SMInfo{GUID: m.config.GUID, SMKey: m.config.SMKey, Priority: m.config.Priority, State: m.state}
}

// TakeOutput returns what has become due since the last call.
func (m *Machine) TakeOutput() Output {
	out := m.out
	m.out = Output{}
	return out
}

// Interval is how often the driver must call [Machine.Tick].
func (m *Machine) Interval() time.Duration {
	return max(min(time.Second, m.config.TakeoverAfter/8), time.Millisecond)
}

// MayWrite reports whether the manager may change the subnet at this moment.
func (m *Machine) MayWrite(now time.Time) bool {
	m.advance(now)
	return m.state == wire.SMMaster && m.checked
}

// advance sets the time. A gap of several ticks means that the process stood
// still, perhaps for long enough that another took over.
func (m *Machine) advance(now time.Time) {
	// The monotonic clock stops while a machine is suspended, and the wall clock does not.
	gap := max(now.Sub(m.now), now.Round(0).Sub(m.now.Round(0)))
	m.now = now
	if gap <= 3*m.Interval() || m.state != wire.SMMaster && m.state != wire.SMDiscovering && !m.offering {
		return
	}
	if m.checked {
		m.report(Paused, 0)
	}
	m.doubt()
}

// doubt stops all writing until a sweep that begins after now has ended.
func (m *Machine) doubt() {
	m.checked, m.outdated, m.disturbed, m.out.Sweep = false, true, true, true
}

// fire makes a transition, and reports whether the table has it.
func (m *Machine) fire(e event, reason Reason, peer mad.GUID) bool {
	next, ok := transitions[m.state][e]
	if ok && next != m.state {
		m.state, m.checked, m.offering, m.undecidedSince = next, false, false, time.Time{}
		m.inCharge = false
		m.await(Peer{})
		m.report(reason, peer)
	}
	return ok
}

func (m *Machine) report(reason Reason, peer mad.GUID) {
	m.heldBack = reason == Paused || reason == Displaced || reason == Contested
	m.out.Changes = append(m.out.Changes, Change{m.state, reason, peer})
}

func (m *Machine) await(p Peer) { m.awaited, m.missed = p, 0 }

// outranks reports whether a has the higher priority, or the same and the lower GUID.
func outranks(a, b wire.SMInfo) bool {
	return a.Priority > b.Priority || a.Priority == b.Priority && a.GUID < b.GUID
}

func (m *Machine) outrankedBy(p Peer) bool { return p.Info != nil && outranks(*p.Info, m.Info()) }

func (m *Machine) sharesKey(p Peer) bool { return p.Info != nil && p.Info.SMKey == m.config.SMKey }
