package sim

import (
	"cmp"
	"fmt"
	"time"

	"github.com/madstack/madstack/internal/alarm"
	"github.com/madstack/madstack/internal/ring"
	"github.com/madstack/madstack/mad"
)

// DefaultAgentQueue is the default [Config.AgentQueue].
const DefaultAgentQueue = 4

// AgentStats tells how hard the subnet management agents were pressed. Only
// agents that take time count: see [Config.AgentTime].
type AgentStats struct {
	// Served is how many SMPs were answered, and Dropped how many found a queue full.
	Served, Dropped uint64
	// MaxOutstanding is the most SMPs that one node held at once, with the one that it was serving.
	MaxOutstanding int
}

// agents is what the nodes' subnet management agents share. The fabric's lock guards it.
type agents struct {
	serviceTime time.Duration
	maxWaiting  int
	clock       *alarm.Clock[*agentQueue]
	stats       AgentStats
}

// An agentQueue holds the SMPs of one node. The first is being served.
type agentQueue struct {
	smps  ring.Queue[queuedSMP]
	alarm alarm.Alarm[*agentQueue]
}

// answeredLater is the receiver of an SMP that an agent has queued. Nothing arrives yet, and nothing is lost.
type answeredLater struct{}

// Deliver implements [receiver].
func (answeredLater) Deliver([]mad.Packet) {}

type queuedSMP struct {
	in     *port
	header mad.Header
	packet packet
	frame  frame
}

// SetAgents changes [Config.AgentTime] and [Config.AgentQueue] while the fabric runs.
func (f *Fabric) SetAgents(agentTime time.Duration, agentQueue int) error {
	if agentTime < 0 {
		return fmt.Errorf("simulate a fabric: the agents' time is %v, want 0 or more", agentTime)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return errGone
	}
	f.agents.serviceTime, f.agents.maxWaiting = agentTime, max(cmp.Or(agentQueue, DefaultAgentQueue), 0)
	return nil
}

// AgentStats returns the totals so far, also after [Fabric.Close].
func (f *Fabric) AgentStats() AgentStats {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.agents.stats
}

// enqueue copies an SMP to the agent behind in. If that has no room the SMP
// vanishes, and its sender times out.
func (a *agents) enqueue(in *port, h mad.Header, p *packet) {
	if in.node.queue == nil {
		in.node.queue = new(agentQueue)
		in.node.queue.alarm.Owner = in.node.queue
	}
	q := in.node.queue
	// Linux hands an SMP of no hops straight to the driver, where it waits its turn.
	loopback := h.Class == mad.ClassSubnDirected && p.frame[hopCountAt] == 0 && p.slid == mad.PermissiveLID
	if q.smps.Len() > a.maxWaiting && !loopback {
		a.stats.Dropped++
		return
	}
	q.smps.Push(queuedSMP{in, h, *p, *p.frame})
	p.queued = true
	a.stats.MaxOutstanding = max(a.stats.MaxOutstanding, q.smps.Len())
	if q.smps.Len() == 1 {
		a.clock.Set(&q.alarm, time.Now().Add(a.serviceTime))
	}
}

// serveQueued answers the SMP whose time is up, and begins the next. It runs under the fabric's lock.
func (f *Fabric) serveQueued(q *agentQueue, now time.Time) {
	smp := q.smps.Pop()
	if q.smps.Len() > 0 {
		f.agents.clock.Set(&q.alarm, now.Add(f.agents.serviceTime))
	}
	if smp.in.node.silent {
		return
	}
	f.agents.stats.Served++
	p := &smp.packet
	p.frame = &smp.frame
	answerSMP(smp.in, smp.header, p.frame)
	if in := f.sendBack(smp.in, p); in != nil {
		// A device never answers a response, so the lock can stay held.
		end := in.endPort()
		f.receiverOf(end, p.frame[:]).Deliver([]mad.Packet{{Addr: p.sourceAt(end), Data: p.frame[:]}})
	}
}
