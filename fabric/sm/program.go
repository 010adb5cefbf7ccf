package sm

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// OpenSM's defaults, which applications have come to expect.
const (
	packetLifetime wire.TimeCode = 18 // about a second
	// leafQueueLifetime is shorter, so that a stuck adapter does not hold up the fabric.
	leafQueueLifetime wire.TimeCode = 16
	stallCount        uint8         = 7
	errorThreshold    uint8         = 8
)

// knowsExtendedSpeeds, in the modifier of a Set(PortInfo), lets a port keep its speeds above QDR.
const knowsExtendedSpeeds = 1 << 31

// A programmer writes a planned subnet to the hardware.
type programmer struct {
	*subnet
	*batch
	prefix mad.GIDPrefix
	memory *memory
	groups func() []sa.Group
	// heldMulticast is what the subnet had before, if it was programmed already.
	heldMulticast []multicastTable
	// unconfirmed has the ports that refused a Set(PortInfo), with their errors.
	unconfirmed []snapshot.Gap
}

func (m *Manager) newProgrammer(ctx context.Context, s *subnet) *programmer {
	b := newBatch(ctx, m.client, m.config.Window)
	b.check = m.election.checkWrite
	return &programmer{
		subnet: s, batch: b,
		prefix: cmp.Or(m.settings.prefix, mad.DefaultGIDPrefix), memory: &m.memory, groups: m.server.Groups, heldMulticast: s.multicast,
	}
}

// program makes the hardware match s. It stops after the first step in which
// ports fail, and returns those.
func (m *Manager) program(ctx context.Context, s *subnet) ([]snapshot.Gap, error) {
	m.memory.recall(s)
	p := m.newProgrammer(ctx, s)
	for _, step := range []func(){p.armPorts, p.writeTables, p.writeMulticast, p.joinDefaultPartition, p.activatePorts} {
		if step(); !p.wait() {
			break
		}
	}
	m.election.countSent(p.sent)
	return p.failures, p.fatal
}

// isBasePort0 reports whether p is a switch's port 0 with no link state or LMC of its own.
func isBasePort0(p *snapshot.Port) bool { return p.Number == 0 && !p.Node.Switch.EnhancedPort0 }

func (p *programmer) armPorts() {
	for i := range p.ends {
		end := &p.ends[i]
		want := linkSettings(end.port)
		want.BaseLID, want.LMC, want.GIDPrefix = end.lid, end.lmc, p.prefix
		want.SMLID, want.SMSL, want.SubnetTimeout = p.ends[0].lid, 0, packetLifetime
		// A host that was up before this master knew it must join its groups again.
		want.ClientReregister = end.pkeys == nil && end.port.Info.State == mad.PortActive && want.CapabilityMask&wire.CapClientReregister != 0
		p.setPort(end.port, want)
	}
	for _, port := range p.cabled {
		if port.Node.IsSwitch() {
			p.setPort(port, linkSettings(port))
		}
	}
	p.confirm(mad.PortArmed)
	for _, end := range p.ends {
		end.port.Info.ClientReregister = false // an event, which the answer echoes
	}
}

// linkSettings returns the PortInfo that arms a port. One that is already in
// use keeps its settings: changing them would take the link down.
func linkSettings(port *snapshot.Port) wire.PortInfo {
	want := *port.Info
	if want.State != mad.PortInit || isBasePort0(port) {
		return want
	}
	want.State, want.NeighborMTU, want.OperationalVLs = mad.PortArmed, capacityOf(port).mtu, want.VLCap
	want.LocalPhyErrors, want.OverrunErrors = errorThreshold, errorThreshold
	far := port.Peer
	if far == nil {
		return want
	}
	want.NeighborMTU = min(want.NeighborMTU, capacityOf(far).mtu)
	want.OperationalVLs = min(want.OperationalVLs, far.Info.VLCap)
	if far.Info.State > mad.PortInit && far.Info.OperationalVLs != 0 {
		want.OperationalVLs = min(want.OperationalVLs, far.Info.OperationalVLs)
	}
	if port.Node.IsSwitch() {
		want.VLStallCount, want.HOQLife = stallCount, packetLifetime
		if !far.Node.IsSwitch() {
			want.HOQLife = leafQueueLifetime
		}
	}
	return want
}

func (p *programmer) activatePorts() {
	activate := func(port *snapshot.Port) {
		if want := *port.Info; want.State == mad.PortArmed && !isBasePort0(port) {
			want.State = mad.PortActive
			p.setPort(port, want)
		}
	}
	for _, sw := range p.switches {
		activate(&sw.node.Ports[0])
	}
	for _, port := range p.cabled {
		activate(port)
	}
	p.confirm(mad.PortActive)
}

// setPort writes want, unless the port has it already.
func (p *programmer) setPort(port *snapshot.Port, want wire.PortInfo) {
	if want == *port.Info {
		return
	}
	// In these fields a value is a command, and zero changes nothing.
	if want.State == port.Info.State {
		want.State = mad.PortNoChange
	}
	want.PhysState, want.LinkDownDefaultState = wire.PhysNoChange, wire.PhysNoChange
	want.LinkWidthEnabled, want.LinkSpeedEnabled, want.LinkSpeedExtEnabled, want.LinkSpeedExtEnabled2 = 0, 0, 0, 0

	modifier := uint32(port.Number)
	if port.EndPort().Info.CapabilityMask&wire.CapExtendedSpeeds != 0 {
		modifier |= knowsExtendedSpeeds
	}
	c := call{port: port, answer: port.Info}
	if want.State != mad.PortNoChange {
		c.refused = p.confirmLater
	}
	p.set(c, &want, modifier)
}

// confirmLater puts off the verdict on a refused change of state. If the answer to a
// Set is lost, the port refuses the retry because it has already obeyed.
func (p *programmer) confirmLater(port *snapshot.Port, err error) bool {
	if !errors.Is(err, mad.StatusInvalidValue) {
		return false
	}
	p.unconfirmed = append(p.unconfirmed, snapshot.Gap{Port: port, Err: err})
	return true
}

// confirm reads the unconfirmed ports, and fails those that have not reached state.
func (p *programmer) confirm(state mad.PortState) {
	p.wait()
	for _, d := range p.unconfirmed {
		p.get(call{port: d.Port, answer: d.Port.Info}, uint32(d.Port.Number))
	}
	p.wait()
	for _, d := range p.unconfirmed {
		if d.Port.Info.State < state {
			p.fail(d.Port, d.Err)
		}
	}
	p.unconfirmed = nil
}

func (p *programmer) writeTables() {
	top := mad.LID(len(p.owners) - 1)
	for _, sw := range p.switches {
		want := *sw.node.Switch
		want.LinearFDBTop, want.Lifetime = top, packetLifetime
		// Writing back a PortStateChange that is set clears it.
		if want != *sw.node.Switch || want.PortStateChange {
			p.set(call{port: &sw.node.Ports[0], answer: sw.node.Switch}, &want, 0)
		}
	}
	p.wait()
	// Block by block, so that the window is spread over many switches.
	var block wire.LinearFT
	for number := range uint16(len(p.blocks.slots)) {
		for i := range p.switches {
			sw := &p.switches[i]
			if want := p.blocks.block(sw.table, number); !slices.Equal(want, p.known(sw).block(number)) {
				fillBlock(&block, want)
				p.set(call{port: &sw.node.Ports[0]}, &block, uint32(number))
			}
		}
	}
	p.settle(func(i int, known *knownSwitch) {
		known.top, known.blocks, known.linear = top, p.blocks, p.switches[i].table
	})
}

// fillBlock copies ports into block. Without any, it routes nothing.
func fillBlock(block *wire.LinearFT, ports []uint8) {
	for i := copy(block.Ports[:], ports); i < blockSize; i++ {
		block.Ports[i] = noRoute
	}
}

func (p *programmer) known(sw *switchNode) *knownSwitch {
	return p.memory.switches[sw.node.Info.NodeGUID]
}

// settle completes the writes. It records them for each switch that took them all, and forgets the others.
func (p *programmer) settle(record func(i int, known *knownSwitch)) {
	p.wait()
	for i := range p.switches {
		if sw := &p.switches[i]; p.fatal != nil || p.failed[&sw.node.Ports[0]] {
			*p.known(sw) = knownSwitch{}
		} else {
			record(i, p.known(sw))
		}
	}
}
