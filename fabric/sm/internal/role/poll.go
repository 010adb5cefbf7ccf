package role

import (
	"slices"
	"time"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// trapInterval spaces out reminders. Each costs the master a whole sweep, and
// OpenSM ignores a trap that keeps coming within 5 s of the last.
const trapInterval = 10 * time.Second

// Tick polls: a standby its leader, and a master every other manager.
func (m *Machine) Tick(now time.Time) {
	m.advance(now)
	switch {
	case m.state == wire.SMMaster:
		m.out.PollPort = len(m.peers) > 0
		for _, p := range m.peers {
			m.out.Poll = append(m.out.Poll, p.GUID)
		}
	case m.state == wire.SMStandby && !m.offering:
		m.out.Poll = append(m.out.Poll, m.awaited.GUID)
	default:
		return
	}
	if m.awaited.GUID == 0 {
		return
	}
	m.missed++ // until it answers as master
	if time.Duration(m.missed-1)*m.Interval() >= m.config.TakeoverAfter {
		m.givenUp[m.awaited.GUID] = true
		m.stopWaiting(LeaderLost)
	}
}

// Polled takes the answer to a poll. A poll that fails needs no call.
func (m *Machine) Polled(now time.Time, info wire.SMInfo) {
	m.advance(now)
	p := Peer{GUID: info.GUID, Info: &info}
	if m.state == wire.SMMaster {
		m.compare(p)
	}
	if p.GUID != m.awaited.GUID || m.offering {
		return
	}
	switch {
	case isMaster(p):
		m.await(p)
		clear(m.givenUp)
		m.remind(p)
	case isMaster(m.awaited) || !m.outrankedBy(p) || p.is(wire.SMNotActive):
		m.stopWaiting(LeaderChanged)
	}
}

// Configured is called once the master has given the local port its own LID as SM LID.
// A rival may replace that before any poll has seen it.
func (m *Machine) Configured(now time.Time) {
	m.advance(now)
	m.inCharge = true
}

// PolledPort takes whether the local port's SM LID is its own. If that ends, another
// master has been at work, even one that never answered a poll and is gone by now.
func (m *Machine) PolledPort(now time.Time, inCharge bool) {
	m.advance(now)
	if m.checked && m.inCharge && !inCharge {
		m.report(Displaced, 0)
		m.doubt()
	}
	m.inCharge = inCharge
}

// compare makes a master sweep if a peer is not as it was, or is due a handover.
func (m *Machine) compare(p Peer) {
	i := slices.IndexFunc(m.peers, func(known Peer) bool { return known.GUID == p.GUID })
	if i < 0 {
		return
	}
	was := m.peers[i]
	m.peers[i] = p
	switch {
	case isMaster(p) && !isMaster(was):
		m.doubt()
	case !was.is(p.Info.State) || was.Info.Priority != p.Info.Priority || m.deservesHandover(p):
		m.out.Sweep = true
	}
}

func (m *Machine) stopWaiting(reason Reason) {
	m.fire(lostLeader, reason, m.awaited.GUID) // a master stays one
	m.await(Peer{})
	m.doubt()
}

// remind asks a master of lower rank to hand over.
func (m *Machine) remind(master Peer) {
	if m.sharesKey(master) && !m.outrankedBy(master) && !m.now.Before(m.nextTrap) {
		m.trap(master.GUID)
	}
}

func (m *Machine) trap(master mad.GUID) { m.out.Trap, m.nextTrap = master, m.now.Add(trapInterval) }
