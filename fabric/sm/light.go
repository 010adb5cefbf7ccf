package sm

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var errNeedsFullSweep = errors.New("a light sweep cannot tell what has changed")

// A lightSweep brings a copy of the last snapshot up to date. It asks each switch whether a link has
// changed, and reads the ports of those that say so. It can follow links that went down and ports
// that changed their names or capabilities. Anything else takes a full sweep.
type lightSweep struct {
	reading
	*batch
	// doubted has the switches whose ports are read whatever they say, and changed the end ports that sent other traps.
	doubted map[*snapshot.Node]bool
	changed map[*snapshot.Port]bool
}

func (m *Manager) readLightly(ctx context.Context, last *subnet, w *work) (reading, error) {
	// No switch tells of a silent node that wakes up, or of a link between two adapters.
	if len(last.Gaps) > 0 || len(switchesOf(last.Snapshot)) == 0 {
		return reading{}, errNeedsFullSweep
	}
	l := lightSweep{
		reading: last.clone(), batch: newBatch(ctx, m.client, m.config.Window),
		doubted: map[*snapshot.Node]bool{}, changed: map[*snapshot.Port]bool{},
	}
	for _, trap := range w.traps {
		issuer, err := last.view.Owner(trap.IssuerLID)
		if err != nil {
			return reading{}, errNeedsFullSweep
		}
		if n := l.Nodes[issuer.Node.Index]; trap.Trap == wire.TrapLinkState {
			l.doubted[n] = true
		} else {
			l.changed[&n.Ports[issuer.Number]] = true
		}
	}
	if w.periodic {
		for _, n := range switchesOf(l.Snapshot) {
			l.doubted[n] = l.doubted[n] || m.memory.switches[n.Info.NodeGUID].unverified
		}
		m.memory.forgetUnverified()
	}
	// Going outwards, no SMP is sent over a cable that has failed.
	err := walk(l.Snapshot, l.visit)
	m.election.countSent(l.sent)
	return l.reading, err
}

func (r reading) clone() reading {
	s := &snapshot.Snapshot{Start: time.Now(), Source: r.Source, Nodes: make([]*snapshot.Node, len(r.Nodes))}
	for i, n := range r.Nodes {
		s.Nodes[i] = new(*n)
		s.Nodes[i].Ports = slices.Clone(n.Ports)
	}
	twin := func(p *snapshot.Port) *snapshot.Port { return &s.Nodes[p.Node.Index].Ports[p.Number] }
	for _, n := range s.Nodes {
		for i := range n.Ports {
			p := &n.Ports[i]
			if p.Node = n; p.Peer != nil {
				p.Peer = twin(p.Peer)
			}
		}
	}
	s.Origin = twin(r.Origin)
	keys := collect.MKeys{}
	for p := range usedPorts(r.Snapshot) {
		if key := r.keys[p]; key != 0 {
			keys[twin(p)] = key
		}
	}
	return reading{Snapshot: s, keys: keys, light: true}
}

func (l *lightSweep) visit(level []*snapshot.Port) error {
	for _, end := range level {
		l.askEndPort(end)
	}
	l.wait()
	var reread []*snapshot.Port
	for _, end := range level {
		if n := end.Node; n.IsSwitch() && (n.Switch.PortStateChange || l.doubted[n]) {
			for number := 1; number < len(n.Ports); number++ {
				reread = append(reread, &n.Ports[number])
				l.get(l.portInfoCall(&n.Ports[number]), uint32(number))
			}
		}
	}
	if l.wait(); l.fatal != nil {
		return l.fatal
	} else if len(l.failures) > 0 {
		return errNeedsFullSweep
	}
	for _, p := range reread {
		switch far := p.Peer; {
		case p.Info.State != mad.PortDown && (far == nil || p.Info.State != mad.PortActive):
			return errNeedsFullSweep
		case p.Info.State == mad.PortDown && far != nil:
			p.Peer, far.Peer = nil, nil
			if l.doubted[far.Node] = true; !far.Node.IsSwitch() {
				*far = snapshot.Port{Node: far.Node, Number: far.Number} // as if it was never reached
			}
		}
		p.Interpret()
	}
	return nil
}

// askEndPort fails a port that another manager has written to, or that was reset.
func (l *lightSweep) askEndPort(end *snapshot.Port) {
	n := end.Node
	expect := func(holds bool) {
		if !holds {
			l.fail(end, errNeedsFullSweep)
		}
	}
	if n.IsSwitch() {
		info := new(wire.SwitchInfo)
		l.get(call{port: end, answer: info, done: func() {
			expect(info.LinearFDBTop == n.Switch.LinearFDBTop)
			n.Switch = info
		}}, 0)
	}
	if end == l.Origin || l.changed[end] {
		was, c := end.Info, l.portInfoCall(end)
		store := c.done
		c.done = func() {
			store()
			expect(end.Info.State == was.State && end.Info.BaseLID == was.BaseLID && end.Info.SMLID == was.SMLID)
		}
		l.get(c, uint32(end.Number))
	}
	if l.changed[end] {
		info, name := new(wire.NodeInfo), new(wire.NodeDescription)
		l.get(call{port: end, answer: name, done: func() { n.Description = name.Description.String() }}, 0)
		l.get(call{port: end, answer: info, done: func() {
			expect(info.PortGUID == end.GUID)
			n.Info.SystemImageGUID = info.SystemImageGUID
		}}, 0)
	}
}

// portInfoCall gives a port the PortInfo of the answer, and keeps the M_Key apart.
func (r reading) portInfoCall(p *snapshot.Port) call {
	info := new(wire.PortInfo)
	return call{port: p, answer: info, done: func() {
		if delete(r.keys, p); info.MKey != 0 {
			r.keys[p] = info.MKey
		}
		info.MKey, info.ClientReregister = 0, false // the latter is an event, which the answer echoes
		p.Info = info
	}}
}
