package cli

import (
	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// FileWarnings puts a reader's warnings on stderr.
func (a *App) FileWarnings() fabric.ReadOption {
	return fabric.WithWarnings(func(warning error) { a.Notef("warning: %v", warning) })
}

// noteUnreachable says how much of a simulated topology no answer will mention.
func (a *App) noteUnreachable(t *fabric.Topology) {
	local := simulatedPort(t, a.Options.host)
	if local == nil {
		return // attaching will say why
	}
	hops := hopsFrom(local)
	var apart, distant []*fabric.Node
	for _, n := range t.Nodes {
		if count, connected := hops[n]; !connected {
			apart = append(apart, n)
		} else if count > qp0.MaxHops {
			distant = append(distant, n)
		}
	}
	if len(apart)+len(distant) == 0 {
		return
	}
	const format = "this port cannot reach %d of the file's %d nodes: "
	switch total := len(t.Nodes); {
	case len(distant) == 0:
		a.Notef(format+"no path through switches leads from %v to %v", len(apart), total, local, apart[0])
	case len(apart) == 0:
		a.Notef(format+"%v is past the %d hops of a directed route", len(distant), total, distant[0], qp0.MaxHops)
	default:
		a.Notef(format+"%d on no path through switches, such as %v, and %d past the %d hops of a directed route",
			len(apart)+len(distant), total, len(apart), apart[0], len(distant), qp0.MaxHops)
	}
}

// simulatedPort returns the port that [sim.Fabric.Attach] opens for host, or nil.
func simulatedPort(t *fabric.Topology, host string) *fabric.Port {
	if host != "" {
		port, _ := t.Find(host)
		return port
	}
	if t.Origin != nil {
		return t.Origin
	}
	var first *fabric.Port
	for port := range t.EndPorts() {
		if port.Node.Type != wire.NodeSwitch {
			return port
		}
		if first == nil {
			first = port
		}
	}
	return first
}

// hopsFrom measures the distance to each node that a packet from local can reach. Only switches pass one on.
func hopsFrom(local *fabric.Port) map[*fabric.Node]int {
	hops := map[*fabric.Node]int{local.Node: 0}
	for queue := []*fabric.Node{local.Node}; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		for i := range n.Ports {
			near := &n.Ports[i]
			if near.Peer == nil || n.Type != wire.NodeSwitch && near != local {
				continue
			}
			if _, seen := hops[near.Peer.Node]; !seen {
				hops[near.Peer.Node] = hops[n] + 1
				queue = append(queue, near.Peer.Node)
			}
		}
	}
	return hops
}
