package sm

import (
	"context"
	"errors"
	"slices"

	"github.com/madstack/madstack/internal/sweep"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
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
	// doubts has the ports that refused a Set(PortInfo), with their errors.
	doubts []sweep.Gap
}

// program makes the hardware match s. It stops after the first step in which
// ports fail, and returns those.
func (m *Manager) program(ctx context.Context, s *subnet) ([]sweep.Gap, error) {
	p := programmer{subnet: s, batch: newBatch(ctx, m.client, m.config.Window), prefix: m.config.Prefix}
	for _, step := range []func(){p.armPorts, p.writeTables, p.readPartitions, p.activatePorts} {
		if step(); !p.wait() {
			break
		}
	}
	m.activity.Add(p.sent)
	return p.failures, p.fatal
}

// isBasePort0 reports whether p is a switch's port 0 with no link state or LMC of its own.
func isBasePort0(p *sweep.Port) bool { return p.Number == 0 && !p.Node.Switch.EnhancedPort0 }

func (p *programmer) armPorts() {
	for i := range p.ends {
		end := &p.ends[i]
		want := linkSettings(end.port)
		want.BaseLID, want.LMC, want.GIDPrefix = end.lid, end.lmc, p.prefix
		want.SMLID, want.SMSL, want.SubnetTimeout = p.ends[0].lid, 0, packetLifetime
		p.setPort(end.port, want)
	}
	for _, port := range p.cabled {
		if port.Node.IsSwitch() {
			p.setPort(port, linkSettings(port))
		}
	}
	p.confirm(mad.PortArmed)
}

// linkSettings returns the PortInfo that arms a port. One that is already in
// use keeps its settings: changing them would take the link down.
func linkSettings(port *sweep.Port) wire.PortInfo {
	want := port.Info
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
	activate := func(port *sweep.Port) {
		if want := port.Info; want.State == mad.PortArmed && !isBasePort0(port) {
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
func (p *programmer) setPort(port *sweep.Port, want wire.PortInfo) {
	if want == port.Info {
		return
	}
	// In these fields a value is a command, and zero changes nothing.
	if want.State == port.Info.State {
		want.State = mad.PortNoChange
	}
	want.PhysState, want.LinkDownDefaultState, want.ClientReregister = wire.PhysNoChange, wire.PhysNoChange, false
	want.LinkWidthEnabled, want.LinkSpeedEnabled, want.LinkSpeedExtEnabled, want.LinkSpeedExtEnabled2 = 0, 0, 0, 0

	modifier := uint32(port.Number)
	if port.EndPort().Info.CapabilityMask&wire.CapExtendedSpeeds != 0 {
		modifier |= knowsExtendedSpeeds
	}
	c := call{port: port, answer: &port.Info}
	if want.State != mad.PortNoChange {
		c.refused = p.doubt
	}
	p.set(c, &want, modifier)
}

// doubt puts off the verdict on a refused change of state. If the answer to a
// Set is lost, the port refuses the retry because it has already obeyed.
func (p *programmer) doubt(port *sweep.Port, err error) bool {
	if !errors.Is(err, mad.StatusInvalidValue) {
		return false
	}
	p.doubts = append(p.doubts, sweep.Gap{Port: port, Attr: wire.AttrPortInfo, Err: err})
	return true
}

// confirm reads the ports in doubt, and fails those that have not reached state.
func (p *programmer) confirm(state mad.PortState) {
	p.wait()
	for _, d := range p.doubts {
		p.get(call{port: d.Port, answer: &d.Port.Info}, uint32(d.Port.Number))
	}
	p.wait()
	for _, d := range p.doubts {
		if d.Port.Info.State < state {
			p.fail(d.Port, d.Attr, d.Err)
		}
	}
	p.doubts = nil
}

func (p *programmer) writeTables() {
	for _, sw := range p.switches {
		// Writing back a PortStateChange that is set clears it.
		want := *sw.node.Switch
		want.LinearFDBTop, want.Lifetime = mad.LID(len(p.owners)-1), packetLifetime
		p.set(call{port: &sw.node.Ports[0], answer: sw.node.Switch}, &want, 0)
	}
	p.wait()
	// Block by block, so that the window is spread over many switches.
	var block wire.LinearFT
	for slot, number := range p.blocks.used {
		for _, sw := range p.switches {
			copy(block.Ports[:], sw.table[slot*blockSize:])
			p.set(call{port: &sw.node.Ports[0]}, &block, uint32(number))
		}
	}
}

// readPartitions learns each end port's P_Keys. A port that refuses to tell, or
// has none, counts as a member of the default partition.
func (p *programmer) readPartitions() {
	const perBlock = len(wire.PKeyTable{}.PKeys)
	tolerate := func(_ *sweep.Port, err error) bool { return errors.Is(err, mad.StatusUnsupportedAttr) }
	tables := make([][]wire.PKeyTable, len(p.ends))
	for i := range p.ends {
		port := p.ends[i].port
		tables[i] = make([]wire.PKeyTable, (int(port.Node.Info.PartitionCap)+perBlock-1)/perBlock)
		for block := range tables[i] {
			p.get(call{port: port, answer: &tables[i][block], refused: tolerate}, uint32(block))
		}
	}
	p.wait()
	onlyDefault := []mad.PKey{mad.DefaultPKey}
	for i, table := range tables {
		var keys []mad.PKey
		for _, block := range table {
			keys = append(keys, slices.DeleteFunc(block.PKeys[:], func(k mad.PKey) bool { return k.Partition() == 0 })...)
		}
		if len(keys) == 0 {
			keys = onlyDefault
		}
		p.ends[i].pkeys = keys
	}
}
