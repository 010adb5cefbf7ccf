// Package sim simulates the hardware of an InfiniBand subnet, in memory.
//
// [Start] gives a running subnet, and [New] bare hardware that awaits a subnet
// manager. [Fabric.Attach] opens any end port as a [mad.Transport], under the
// same rules as a port on Linux. Package simtest does both for a Go test, and
// [Fabric.Serve] lets other processes attach as they would to ibsim.
// [StartFromSnapshot] gives a subnet as a snapshot found it, faults included.
//
// Every node has a subnet management agent, and packets cross the fabric hop by
// hop, by directed route or by the switches' forwarding tables. What cannot be
// routed vanishes, and its sender times out. A packet takes no time to travel
// and the hardware has only timers, so a fabric works in a testing/synctest bubble.
//
// The hardware keeps SL-to-VL maps, arbitration tables and multicast routes for
// a subnet manager to read back, but does not act on them. It enforces M_Keys on
// Gets and Sets. Every node has a performance agent, whose counters show what
// [Fabric.SetCounter] and [Fabric.SetCounterRate] put there: MADs are not counted.
// NVIDIA's devices serve the vendor registers that the demo or a snapshot gave them.
//
// A switch sends trap 128 when one of its links goes down or trains (see
// [Fabric.LinkDown]), and an end port sends trap 144 when its IsSM capability
// changes. A trap goes to the port's SM LID, once a second until it is repressed.
//
// A test can also slow a cable with [Fabric.Degrade], or mute a node with
// [Fabric.Silence]. Package fault makes one client's link lose or reorder packets.
// [Config.AgentTime] and [Fabric.SetAgents] make nodes as slow as real ones, and
// [Fabric.AgentStats] tells how many SMPs they then dropped.
package sim

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/internal/alarm"
	"github.com/madstack/madstack/internal/softmad"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var (
	errClosed = errors.New("the simulated fabric is closed")
	errGone   = fmt.Errorf("%w: %w", mad.ErrDeviceGone, errClosed)
)

// Config sets up a [Fabric]. Its zero value is ready for use.
type Config struct {
	// SMHost is where [Start] runs its subnet manager, named as for [Fabric.Attach].
	SMHost string
	// AgentTime is how long a node takes for each SMP, which it serves one at a
	// time. By default it answers at once. [Start] slows the agents only when
	// the subnet is up.
	AgentTime time.Duration
	// AgentQueue is how many SMPs can wait at a node that is busy:
	// [DefaultAgentQueue] by default, and none if negative. It drops the rest,
	// except those that its own host sends by a directed route of no hops.
	AgentQueue int
}

// A Fabric is the powered hardware of one subnet. It is safe for concurrent use.
type Fabric struct {
	topology *fabric.Topology
	nodes    map[*fabric.Node]*node
	switches int
	stopSM   func() error // nil without an embedded subnet manager

	timers sync.WaitGroup // those of traps that are set or running

	mu       sync.Mutex // guards the rest, and every node and port
	traps    map[trapKey]*trap
	lastTrap mad.TID
	tallies  map[*port][]tally   // by counter; only of ports that have counted
	leases   map[*port]time.Time // when the M_Key leases that are running end
	served   served
	agents   agents
	devices  []*softmad.Device
	closed   bool
}

// New powers on the hardware of topology, with no subnet manager. Cabled ports
// are in the Init state with the topology's LIDs, and forwarding tables are empty.
// [Config.SMHost] is ignored.
//
// The fabric only reads topology, which must not change until the fabric is closed.
func New(topology *fabric.Topology, config Config) (*Fabric, error) {
	if topology == nil || len(topology.Nodes) == 0 {
		return nil, fmt.Errorf("simulate a fabric: %w", fabric.ErrEmpty)
	}
	f := &Fabric{topology: topology, nodes: make(map[*fabric.Node]*node, len(topology.Nodes)), traps: map[trapKey]*trap{}}
	f.tallies, f.leases = map[*port][]tally{}, map[*port]time.Time{}
	f.agents.clock = alarm.NewClock(&f.mu, f.serveQueued)
	if err := f.SetAgents(config.AgentTime, config.AgentQueue); err != nil {
		return nil, err
	}
	for _, model := range topology.Nodes {
		f.nodes[model] = newNode(f, model)
		if model.Type == wire.NodeSwitch {
			f.switches++
		}
	}
	for _, model := range topology.Nodes {
		for i := range model.Ports {
			end := &model.Ports[i]
			if end.Peer == nil {
				continue
			}
			peer := f.portOf(end.Peer)
			if peer == nil || end.Peer.Peer != end {
				return nil, fmt.Errorf("simulate a fabric: the cable from %v leads to %v, which is outside the topology or does not lead back", end, end.Peer)
			}
			f.portOf(end).peer = peer
		}
	}
	return f, nil
}

func (f *Fabric) portOf(model *fabric.Port) *port {
	if n := f.nodes[model.Node]; n != nil {
		return n.port(uint32(model.Number))
	}
	return nil
}

// Attach opens the end port that host names, by the rules of
// [fabric.Topology.Find]. The empty name means the topology's Origin, or else
// its first cabled host, or else its first switch. A port takes any number of
// clients. The caller closes the transport.
func (f *Fabric) Attach(host string) (mad.Transport, error) {
	model, err := f.find(host)
	if err != nil {
		return nil, fmt.Errorf("attach to the simulated fabric: %w", err)
	}
	p := f.portOf(model)
	if p == nil {
		return nil, fmt.Errorf("attach to the simulated fabric: %w: %v", fabric.ErrNotFound, model)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errGone
	}
	return f.deviceOf(p.endPort()).Open(), nil
}

func (f *Fabric) find(host string) (*fabric.Port, error) {
	if host != "" {
		return f.topology.Find(host)
	}
	if f.topology.Origin != nil {
		return f.topology.Origin, nil
	}
	var firstSwitch *fabric.Port
	for p := range f.topology.EndPorts() {
		if p.Node.Type != wire.NodeSwitch {
			return p, nil
		}
		if firstSwitch == nil {
			firstSwitch = p
		}
	}
	if firstSwitch != nil {
		return firstSwitch, nil
	}
	return f.topology.Nodes[0].Port(1), nil
}

// deviceOf returns the kernel above an end port. Most ports never need one.
func (f *Fabric) deviceOf(p *port) *softmad.Device {
	if p.device == nil {
		p.device = softmad.NewDevice(adapter{f, p})
		f.devices = append(f.devices, p.device)
	}
	return p.device
}

// Close stops the embedded subnet manager, if there is one, and powers the
// fabric off: attached transports then fail with [mad.ErrDeviceGone]. If the
// manager leaked a MAD, the error wraps a [*mad.LeakReport]. Close may be
// called more than once.
func (f *Fabric) Close() (err error) {
	f.stopServing()
	if f.stopSM != nil {
		err = f.stopSM()
	}
	f.mu.Lock()
	f.closed = true
	f.agents.clock.Stop()
	for key := range f.traps {
		f.silence(key)
	}
	devices := f.devices
	f.mu.Unlock()
	f.timers.Wait()
	for _, d := range devices {
		d.Remove(errClosed)
	}
	return err
}
