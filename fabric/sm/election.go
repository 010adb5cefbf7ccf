package sm

import (
	"context"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad/wire"
)

const (
	// pollTimeout is short because a port may have IsSM and no manager, and holds up every sweep.
	pollTimeout, pollTries = 200 * time.Millisecond, 4
	// pollInterval is how often a standby asks after its master.
	pollInterval = time.Second
	// maxMissedPolls is how many polls in a row a master may miss before it is sought anew.
	maxMissedPolls = 3
	// A manager of lower rank that is still discovering gets this long to make up its mind.
	decisionPause, maxDecisionPauses = 100 * time.Millisecond, 100
)

// A peer is another subnet manager.
type peer struct {
	port *snapshot.Port
	info wire.SMInfo
}

func outranks(a, b wire.SMInfo) bool {
	return a.Priority > b.Priority || a.Priority == b.Priority && a.GUID < b.GUID
}

// findPeers returns the managers that answer.
func (m *Manager) findPeers(ctx context.Context, found *snapshot.Snapshot) ([]*peer, error) {
	var peers []*peer
	b := newBatch(ctx, m.poller, m.config.Window)
	for _, node := range found.Nodes {
		for i := range node.Ports {
			port := &node.Ports[i]
			if port != found.Origin && port == port.EndPort() && port.Info != nil && port.Info.CapabilityMask&wire.CapIsSM != 0 {
				p := &peer{port: port}
				b.get(call{port: port, answer: &p.info, done: func() { peers = append(peers, p) }}, 0)
			}
		}
	}
	b.wait()
	return peers, b.fatal
}

// elect returns the other managers, and the one to give way to, if any.
func (m *Manager) elect(ctx context.Context, found *snapshot.Snapshot) (peers []*peer, leader *peer, err error) {
	for pauses := 0; ; pauses++ {
		if peers, err = m.findPeers(ctx, found); err != nil {
			return nil, nil, err
		}
		own := m.info()
		leader = leaderOf(own, peers)
		// One whose sweep passed this port before it had IsSM is about to become master.
		undecided := slices.ContainsFunc(peers, func(p *peer) bool { return p.info.State == wire.SMDiscovering })
		if leader != nil || own.State == wire.SMMaster || !undecided || pauses == maxDecisionPauses {
			return peers, leader, nil
		}
		if err := pause(ctx, decisionPause); err != nil {
			return nil, nil, err
		}
	}
}

// leaderOf prefers a master to any rank. Rank decides between two masters, or in the absence of one.
func leaderOf(own wire.SMInfo, peers []*peer) (leader *peer) {
	best := own
	for _, p := range peers {
		isMaster, bestIsMaster := p.info.State == wire.SMMaster, best.State == wire.SMMaster
		if p.info.State != wire.SMNotActive && (isMaster && !bestIsMaster || isMaster == bestIsMaster && outranks(p.info, best)) {
			leader, best = p, p.info
		}
	}
	return leader
}

// follow polls leader until it is gone or is not master.
func (m *Manager) follow(ctx context.Context, leader *peer) {
	for missed := 0; missed < maxMissedPolls && pause(ctx, pollInterval) == nil; {
		var info wire.SMInfo
		switch err := m.poller.Get(ctx, leader.port.Target(), &info, 0); {
		case err != nil:
			missed++
		case info.State != wire.SMMaster || info.GUID != leader.info.GUID:
			return
		default:
			missed = 0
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
	if m.leader != nil {
		m.follow(ctx, m.leader)
	}
	return m.leader != nil
}

// mayConfigure makes the manager standby if there is a leader, and otherwise
// master. It lists the other managers in found, without their SM_Keys.
func (m *Manager) mayConfigure(ctx context.Context, found *snapshot.Snapshot) (bool, error) {
	peers, leader, err := m.elect(ctx, found)
	if err != nil {
		return false, err
	}
	found.Managers = nil
	for _, p := range peers {
		info := p.info
		info.SMKey = 0
		found.Managers = append(found.Managers, snapshot.Manager{Port: p.port, Info: &info})
	}
	has := func(state wire.SMState) bool {
		return slices.ContainsFunc(peers, func(p *peer) bool { return p.info.State == state })
	}
	// Until a rival master has given way, it may write to any switch.
	contested := has(wire.SMMaster)
	if contested || m.contested {
		m.distrust()
	}
	m.leader, m.contested, m.unsettled = leader, contested, contested || has(wire.SMDiscovering)
	next := wire.SMMaster
	if leader != nil {
		next = wire.SMStandby
	}
	switch was := wire.SMState(m.state.Swap(uint32(next))); {
	case was == next:
		return leader == nil, nil
	case leader != nil:
		m.config.Logger.InfoContext(ctx, "standing by", "leader", leader.info.GUID, "priority", leader.info.Priority)
		m.stepDown()
	case was == wire.SMStandby:
		m.config.Logger.InfoContext(ctx, "taking over as master")
	}
	m.emit(Event{Kind: StateChanged})
	return leader == nil, nil
}
