package sim

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	deviceName = "sim0"
	batchSize  = 64
)

// An adapter is an end port as its host sees it. It implements [softmad.Link].
type adapter struct {
	fabric *Fabric
	port   *port
}

// Transmit turns each packet, in place, into what arrives because of it: itself or an agent's response.
func (a adapter) Transmit(packets []mad.Packet) (int, error) {
	var receivers [batchSize]receiver
	sent := 0
	for batch := range slices.Chunk(packets, batchSize) {
		n, err := a.sendBatch(batch, receivers[:])
		deliver(batch[:n], receivers[:n])
		if sent += n; err != nil {
			return sent, err
		}
	}
	return sent, nil
}

func (a adapter) sendBatch(packets []mad.Packet, receivers []receiver) (n int, err error) {
	a.fabric.mu.Lock()
	defer a.fabric.mu.Unlock()
	if a.fabric.closed {
		return 0, errGone
	}
	for i := range packets {
		if receivers[i], err = a.send(&packets[i]); err != nil {
			return i, err
		}
	}
	return len(packets), nil
}

// deliver hands over each run of packets that have one receiver.
func deliver(packets []mad.Packet, receivers []receiver) {
	for start, end := 0, 0; start < len(packets); start = end {
		for end < len(packets) && receivers[end] == receivers[start] {
			end++
		}
		if receivers[start] != nil {
			receivers[start].Deliver(packets[start:end])
		}
	}
}

// send returns the receiver of a packet, or nil if it is lost, and gives it the address that the receiver sees.
func (a adapter) send(m *mad.Packet) (receiver, error) {
	from, to := a.port, m.Addr
	p := packet{frame: (*frame)(m.Data), slid: from.lid(to.PathBits), dlid: to.LID, qp: to.QP, sl: to.SL & 15, pkey: from.pkey(int(to.PKeyIndex))}
	if p.frame.class() == mad.ClassSubnDirected {
		if err := checkRoute(from, p.frame); err != nil {
			return nil, err
		}
	}
	var grh mad.GRH
	if !to.GRH.GID.IsZero() {
		source, ok := from.gid(to.GRH.LocalIndex)
		if !ok {
			return nil, fmt.Errorf("%s port %d has no GID at index %d", deviceName, from.number, to.GRH.LocalIndex)
		}
		p.sgid, p.dgid = source, to.GRH.GID
		grh = mad.GRH{HopLimit: to.GRH.HopLimit, TrafficClass: to.GRH.TrafficClass, FlowLabel: to.GRH.FlowLabel}
	}
	if p.qp != p.frame.class().QP() {
		return nil, nil
	}
	in := a.fabric.carry(from, &p)
	if p.queued {
		return answeredLater{}, nil
	} else if in == nil {
		return nil, nil
	}
	end := in.endPort()
	m.Addr = p.sourceAt(end)
	if p.qp != 0 {
		grh.GID = p.sgid
		m.Addr.GRH = grh
		if !end.admit(&m.Addr, p.pkey, p.dgid) {
			return nil, nil
		}
	}
	return a.fabric.receiverOf(end, m.Data), nil
}

// admit checks the keys of a packet for QP1, and notes in addr where the port's own tables hold them.
func (p *port) admit(addr *mad.Addr, key mad.PKey, gid mad.GID) (ok bool) {
	if addr.PKeyIndex, ok = p.matchPKey(key); !ok {
		if p.info.PKeyViolations < math.MaxUint16 {
			p.info.PKeyViolations++
		}
		return false
	}
	if !gid.IsZero() {
		addr.GRH.LocalIndex, ok = p.gidIndex(gid)
	}
	return ok
}

// Port implements [softmad.Link].
func (a adapter) Port(ctx context.Context) (mad.Port, error) {
	if err := ctx.Err(); err != nil {
		return mad.Port{}, err
	}
	a.fabric.mu.Lock()
	defer a.fabric.mu.Unlock()
	p, info := a.port, &a.port.info
	pkeys := make([]mad.PKey, p.pkeyCap())
	copy(pkeys, p.heldPKeys())
	return mad.Port{
		Device: deviceName, Number: p.number, State: info.State, GID: info.GIDPrefix.GID(p.guid()),
		LID: info.BaseLID, LMC: info.LMC, SMLID: info.SMLID, SMSL: info.SMSL, PKeys: pkeys,
	}, nil
}

// SetSM implements [softmad.Link].
func (a adapter) SetSM(on bool) error {
	a.fabric.mu.Lock()
	defer a.fabric.mu.Unlock()
	if mask := &a.port.info.CapabilityMask; on != (*mask&wire.CapIsSM != 0) {
		*mask ^= wire.CapIsSM
		a.fabric.raise(a.port, wire.TrapLocalChange)
	}
	return nil
}
