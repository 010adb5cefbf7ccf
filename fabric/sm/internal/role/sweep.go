package role

import (
	"slices"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// maxUndecided is how long a manager waits for those of lower rank to finish discovering.
const maxUndecided = 10 * time.Second

// A Step is what follows a sweep.
type Step uint8

// The steps.
const (
	// Wait means to write nothing. The machine asks for the next sweep.
	Wait Step = iota
	// Configure means to write, for as long as [Machine.MayWrite] holds.
	Configure
	// SweepAgain means that the sweep is out of date.
	SweepAgain
	// AskAgain means to ask the peers again shortly, and call [Machine.Swept] with their answers.
	AskAgain
	// HandOver means to send the successor a [Handover], and call [Machine.Offered].
	HandOver
)

// A Verdict is the machine's answer to a sweep.
type Verdict struct {
	Step      Step
	Successor mad.GUID // for HandOver
	// Disturbed, with Configure, means that another master may have written since the last Configure.
	Disturbed bool
}

// BeginSweep is called before a sweep's first SMP.
func (m *Machine) BeginSweep(now time.Time) {
	m.advance(now)
	m.outdated = false
}

// Swept takes every other manager that the sweep found, just asked for its SMInfo.
func (m *Machine) Swept(now time.Time, peers []Peer) Verdict {
	m.advance(now)
	m.peers = slices.Clone(peers)
	switch {
	case m.state == wire.SMStandby || m.state == wire.SMNotActive:
		return Verdict{Step: Wait}
	case m.outdated:
		return Verdict{Step: SweepAgain}
	case m.state == wire.SMDiscovering:
		return m.elect()
	default:
		return m.review()
	}
}

// best returns the peer of highest rank that matches. Only peers that answered are tried.
func (m *Machine) best(matches func(Peer) bool) (best Peer, found bool) {
	for _, p := range m.peers {
		if p.Info != nil && matches(p) && (!found || outranks(*p.Info, *best.Info)) {
			best, found = p, true
		}
	}
	return best, found
}

// silent returns a peer that matches, did not answer, and is still worth waiting for.
func (m *Machine) silent(matches func(Peer) bool) (Peer, bool) {
	for _, p := range m.peers {
		if p.Info == nil && !m.givenUp[p.GUID] && matches(p) {
			return p, true
		}
	}
	return Peer{}, false
}

func isMaster(p Peer) bool { return p.is(wire.SMMaster) }

// elect ends discovery.
func (m *Machine) elect() Verdict {
	if master, ok := m.best(isMaster); ok {
		return m.follow(master, OtherMaster)
	}
	if master, ok := m.silent(func(p Peer) bool { return p.InCharge }); ok {
		return m.follow(master, SilentMaster)
	}
	if better, ok := m.best(func(p Peer) bool { return m.outrankedBy(p) && !p.is(wire.SMNotActive) && !m.givenUp[p.GUID] }); ok {
		return m.follow(better, Outranked)
	}
	// One whose sweep passed this port before it had IsSM is about to become master.
	if _, ok := m.best(func(p Peer) bool { return p.is(wire.SMDiscovering) }); ok {
		if m.undecidedSince.IsZero() {
			m.undecidedSince = m.now
		}
		if m.now.Sub(m.undecidedSince) < maxUndecided {
			return Verdict{Step: AskAgain}
		}
	}
	m.fire(foundNoLeader, NoOther, 0)
	m.disturbed = true
	return m.configure()
}

// review decides whether a master stays one.
func (m *Machine) review() Verdict {
	// OpenSM ignores a manager with another key. It would never give way, and each would undo the other's work.
	if stranger, ok := m.best(func(p Peer) bool { return isMaster(p) && !m.sharesKey(p) }); ok {
		return m.follow(stranger, OtherKey)
	}
	if successor, ok := m.best(m.deservesHandover); ok {
		// Standby first: a successor that finds this manager still master waits for a second handover.
		m.fire(foundLeader, HandingOver, successor.GUID)
		m.await(successor)
		m.offering = true
		return Verdict{Step: HandOver, Successor: successor.GUID}
	}
	rival, ok := m.best(isMaster)
	if !ok {
		rival, ok = m.silent(func(p Peer) bool { return p.GUID == m.awaited.GUID })
	}
	if !ok {
		return m.configure()
	}
	m.checked, m.disturbed = false, true
	if rival.GUID != m.awaited.GUID {
		m.await(rival)
		m.report(Contested, rival.GUID)
	}
	m.remind(rival)
	return Verdict{Step: Wait}
}

func (m *Machine) deservesHandover(p Peer) bool {
	return m.sharesKey(p) && m.outrankedBy(p) && (isMaster(p) || p.is(wire.SMStandby) && !m.now.Before(m.nextOffer))
}

func (m *Machine) configure() Verdict {
	if m.heldBack {
		m.report(Alone, 0)
	}
	verdict := Verdict{Step: Configure, Disturbed: m.disturbed}
	m.checked, m.disturbed = true, false
	m.await(Peer{})
	clear(m.givenUp)
	return verdict
}

func (m *Machine) follow(leader Peer, reason Reason) Verdict {
	if isMaster(leader) && !m.sharesKey(leader) {
		reason = OtherKey
	}
	m.fire(foundLeader, reason, leader.GUID)
	m.await(leader)
	if isMaster(leader) && m.sharesKey(leader) {
		m.trap(leader.GUID)
	}
	return Verdict{Step: Wait}
}

// Offered takes the outcome of a handover. If a standby did not accept, this
// manager is master again, and leaves it alone for [Config.TakeoverAfter].
func (m *Machine) Offered(now time.Time, accepted bool) Verdict {
	m.advance(now)
	failed := m.offering && !accepted && !isMaster(m.awaited)
	m.offering = false
	if !failed {
		return Verdict{Step: Wait}
	}
	m.fire(handoverFailed, HandoverFailed, m.awaited.GUID)
	m.nextOffer = now.Add(m.config.TakeoverAfter)
	return Verdict{Step: SweepAgain} // perhaps only its answer was lost
}
