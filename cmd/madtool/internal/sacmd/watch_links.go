package sacmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/sa"
)

// An SA passes a trap on before its manager has swept, so it is asked up to saTries times.
const (
	saTries = 4
	saPause = 500 * time.Millisecond
)

// A linkTable finds the ports that a link-state trap is about, since that names only the switch.
// It has the cables as they were at the start, and the states as they were last read.
type linkTable struct {
	client *sa.Client
	smps   *qp0.Client
	byGUID map[mad.GUID]*snapshot.Port // the end ports
}

func (t *linkTable) read(ctx context.Context, config collect.Config) error {
	s, err := collect.CablingFromSA(ctx, t.client, config)
	if err != nil {
		return err
	}
	t.byGUID = map[mad.GUID]*snapshot.Port{}
	for p := range s.EndPorts() {
		t.byGUID[p.GUID] = p
	}
	return nil
}

// peer returns what was cabled to a port of the node that has an end port, or nil.
func (t *linkTable) peer(end mad.GUID, number uint8) *snapshot.Port {
	if p := t.byGUID[end]; p != nil && p.Node.Port(int(number)) != nil {
		return p.Node.Ports[number].Peer
	}
	return nil
}

// changed returns the ports of a switch whose links have come, gone or restarted since it was last asked.
func (t *linkTable) changed(ctx context.Context, guid mad.GUID, lid mad.LID) ([]linkChange, error) {
	end := t.byGUID[guid]
	if end == nil || !end.Node.IsSwitch() {
		return nil, errors.New("the switch was not there when the watch began")
	}
	states, direct := t.askSwitch(ctx, end.Node, lid)
	if direct == nil {
		return noteStates(end.Node, states), nil
	}
	for try := 1; ; try++ {
		states, err := t.askSA(ctx, lid)
		if err != nil {
			return nil, errors.Join(direct, err)
		}
		if changes := noteStates(end.Node, states); changes != nil || try == saTries {
			return changes, nil
		}
		select {
		case <-time.After(saPause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

type portStates map[uint8]mad.PortState

// askSwitch sends one SMP at a time, as the subnet manager is about to sweep that switch too.
func (t *linkTable) askSwitch(ctx context.Context, n *snapshot.Node, lid mad.LID) (portStates, error) {
	states := portStates{}
	for number := 1; number < len(n.Ports); number++ {
		var info wire.PortInfo
		if err := t.smps.Get(ctx, qp0.Target{LID: lid}, &info, uint32(number)); err != nil {
			return nil, err
		}
		states[uint8(number)] = info.State
	}
	return states, nil
}

func (t *linkTable) askSA(ctx context.Context, lid mad.LID) (portStates, error) {
	states := portStates{}
	for r, err := range sa.Table(ctx, t.client, wire.Port.LID.Is(lid)) {
		if err != nil {
			return nil, fmt.Errorf("read the SA's ports: %w", err)
		}
		if r.LID == lid {
			states[r.Port] = r.State
		}
	}
	return states, nil
}

// A linkChange is a switch's port and what it became.
type linkChange struct {
	port  uint8
	state mad.PortState
}

// noteStates records a switch's states, and returns the changes. A link that has
// come is recorded as Active, which it is about to be, so that its next restart shows.
func noteStates(n *snapshot.Node, states portStates) []linkChange {
	var changes, restarts []linkChange
	for number := 1; number < len(n.Ports); number++ {
		p := &n.Ports[number]
		was, is := p.State, states[p.Number]
		switch {
		case is == 0:
		case was == 0 || is == mad.PortActive && was != mad.PortDown:
			p.State = is
		case is == mad.PortDown && was != mad.PortDown:
			p.State, changes = is, append(changes, linkChange{p.Number, is})
		case is != mad.PortDown && was == mad.PortDown:
			p.State, changes = mad.PortActive, append(changes, linkChange{p.Number, is})
		case is < was:
			restarts = append(restarts, linkChange{p.Number, is})
		}
	}
	if changes == nil { // otherwise those may be links of an earlier trap that are still coming up
		return restarts
	}
	return changes
}
