package sm

import (
	"cmp"
	"context"
	"time"

	"github.com/madstack/madstack/fabric/sm/internal/role"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// priorityChanged is the flag of trap 144 by which a manager draws the master's attention.
const priorityChanged = 1 << 3

// A contact is how to reach another manager.
type contact struct {
	route qp0.Target
	lid   mad.LID
}

// meet asks each other manager in found for its SMInfo, and lists them there.
func (e *election) meet(ctx context.Context, found *snapshot.Snapshot) ([]role.Peer, error) {
	var ports []*snapshot.Port
	var routes []qp0.Target
	smLIDs := map[mad.LID]bool{}
	for _, node := range found.Nodes {
		for i := range node.Ports {
			port := &node.Ports[i]
			if port != port.EndPort() || port.Info == nil {
				continue
			}
			smLIDs[port.Info.SMLID] = true
			if port.GUID != found.Origin.GUID && port.Info.CapabilityMask&wire.CapIsSM != 0 {
				ports, routes = append(ports, port), append(routes, port.Target())
			}
		}
	}
	infos := make([]*wire.SMInfo, len(ports))
	if err := e.ask(ctx, routes, func(i int, info wire.SMInfo) { infos[i] = &info }); err != nil {
		return nil, err
	}

	peers, contacts := make([]role.Peer, len(ports)), map[mad.GUID]contact{}
	found.Managers = nil
	for i, port := range ports {
		lid := port.Info.BaseLID
		peers[i] = role.Peer{GUID: port.GUID, Info: infos[i], InCharge: lid != 0 && smLIDs[lid]}
		if infos[i] != nil {
			listed := *infos[i]
			peers[i].GUID, listed.SMKey = listed.GUID, 0
			found.Managers = append(found.Managers, snapshot.Manager{Port: port, Info: &listed})
		}
		contacts[peers[i].GUID] = contact{routes[i], lid}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.contacts = contacts
	if found.Origin.Info != nil {
		e.local.MKeyProtectBits = found.Origin.Info.MKeyProtectBits
	}
	return peers, nil
}

// setMKey tells the election the local port's M_Key, which a snapshot does not hold.
func (e *election) setMKey(key mad.Key) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.local.MKey = key
}

// ask passes answered the SMInfo at each route that gives one, with that route's index.
func (e *election) ask(ctx context.Context, routes []qp0.Target, answered func(int, wire.SMInfo)) error {
	pipeline := qp0.NewPipeline[int](e.client, qp0.PipelineConfig{})
	defer pipeline.Close()
	for i, route := range routes {
		pipeline.Get(route, wire.AttrSMInfo, 0, i)
	}
	for pipeline.Len() > 0 {
		result, _ := pipeline.Next(ctx)
		var info wire.SMInfo
		if result.Err == nil && info.Decode(result.Data[:]) == nil {
			answered(result.Tag, info)
		} else if paced.EndsSweep(ctx, result.Err) {
			return result.Err
		}
	}
	return nil
}

// send sends the polls and traps that the machine asks for. It needs no errors, since it repeats both.
func (e *election) send(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.sendDue:
		}
		e.mu.Lock()
		due, contacts := e.unsent, e.contacts
		e.unsent = role.Output{}
		e.mu.Unlock()

		var routes, lids []qp0.Target
		for _, guid := range due.Poll {
			if c, known := contacts[guid]; known {
				routes = append(routes, c.route)
				if c.lid.IsUnicast() {
					lids = append(lids, qp0.Target{LID: c.lid})
				}
			}
		}
		// A standby does not sweep, so its directed route may cross a cable that has failed since.
		if !e.poll(ctx, routes) && e.info().State == wire.SMStandby {
			e.poll(ctx, lids)
		}
		if due.PollPort {
			e.pollPort(ctx)
		}
		if c, known := contacts[due.Trap]; known {
			_ = e.sendTrap(ctx, c)
		}
	}
}

// poll tells the machine the SMInfo at each target, and reports whether any gave one.
func (e *election) poll(ctx context.Context, targets []qp0.Target) (answered bool) {
	_ = e.ask(ctx, targets, func(_ int, info wire.SMInfo) {
		answered = true
		e.step(func(now time.Time) { e.machine.Polled(now, info) })
	})
	return answered
}

func (e *election) pollPort(ctx context.Context) {
	var local wire.PortInfo
	if e.client.Get(ctx, qp0.Target{}, &local, 0) == nil {
		e.step(func(now time.Time) { e.machine.PolledPort(now, local.BaseLID != 0 && local.SMLID == local.BaseLID) })
	}
}

func (e *election) sendTrap(ctx context.Context, master contact) error {
	var local wire.PortInfo // read anew, since the master may have given the port its LID since the sweep
	if err := e.client.Get(ctx, qp0.Target{}, &local, 0); err != nil || local.BaseLID == 0 {
		return err
	}
	notice := wire.Notice{IsGeneric: true, Type: wire.NoticeInfo, Producer: wire.ProducerCA, Trap: wire.TrapLocalChange, IssuerLID: local.BaseLID}
	notice.SetDetails(&wire.LocalChangeDetails{LID: local.BaseLID, OtherChanges: true, CapabilityMask: local.CapabilityMask, ChangeFlags: priorityChanged})
	return e.client.SendTrap(ctx, cmp.Or(master.lid, local.SMLID), notice)
}

func (e *election) handOver(ctx context.Context, successor mad.GUID) error {
	info := e.info()
	info.State = wire.SMMaster // only a master may send it
	e.mu.Lock()
	route := e.contacts[successor].route
	e.mu.Unlock()
	return e.client.Set(ctx, route, &info, uint32(role.Handover))
}
