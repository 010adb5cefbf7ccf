package fabric

import (
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// Snapshot returns t as a snapshot whose source is a file: it has the same nodes
// in the same order, and no raw attributes, counters or tables.
func (t *Topology) Snapshot() *snapshot.Snapshot {
	s := &snapshot.Snapshot{Source: snapshot.FromFile}
	twins := make(map[*Node]*snapshot.Node, len(t.Nodes))
	for _, n := range t.Nodes {
		twins[n] = s.AddNode(n.info(), n.Description)
		twins[n].EnhancedPort0 = n.EnhancedPort0
	}
	twin := func(p *Port) *snapshot.Port {
		if p == nil || twins[p.Node] == nil {
			return nil
		}
		return &twins[p.Node].Ports[p.Number]
	}
	for _, n := range t.Nodes {
		for number := range n.Ports {
			p, q := &n.Ports[number], &twins[n].Ports[number]
			q.Peer, q.GUID, q.State, q.LID, q.LMC, q.Rate, q.Supported = twin(p.Peer), p.GUID, p.State, p.LID, p.LMC, p.Rate, p.Supported
		}
	}
	s.Origin = twin(t.Origin)
	s.SetNames(t.Names)
	return s
}

// info returns what n would report through its first cabled port.
func (n *Node) info() wire.NodeInfo {
	entry := &n.Ports[min(1, n.NumPorts())]
	for number := range n.Ports {
		if n.Ports[number].Peer != nil {
			entry = &n.Ports[number]
			break
		}
	}
	return wire.NodeInfo{
		NodeType: n.Type, NumPorts: uint8(n.NumPorts()), SystemImageGUID: n.SystemImageGUID, NodeGUID: n.GUID,
		PortGUID: entry.GUID, DeviceID: n.DeviceID, LocalPort: entry.Number, VendorID: mad.OUI(n.VendorID),
	}
}

// FromSnapshot returns the nodes and cables of s, in the same order. An adapter's
// port that was not reached is shown as down, and any other unread port has the zero State.
func FromSnapshot(s *snapshot.Snapshot) (*Topology, error) {
	t := new(Topology)
	for _, from := range s.Nodes {
		info := &from.Info
		n, err := t.AddNode(info.NodeType, info.NodeGUID, from.Description, int(info.NumPorts))
		if err != nil {
			return nil, err
		}
		n.SystemImageGUID, n.VendorID, n.DeviceID = info.SystemImageGUID, uint32(info.VendorID), info.DeviceID
		n.EnhancedPort0 = from.EnhancedPort0 || from.Switch != nil && from.Switch.EnhancedPort0
		if from.MappedName != "" {
			if t.Names == nil {
				t.Names = NameMap{}
			}
			t.Names[n.GUID] = from.MappedName
		}
	}
	for _, n := range s.Nodes {
		for number := range n.Ports {
			from := &n.Ports[number]
			if from.GUID == 0 && !from.HasLink() {
				continue
			}
			p := t.portOf(from)
			p.Peer, p.GUID, p.State, p.LID, p.LMC, p.Rate, p.Supported = t.portOf(from.Peer), from.GUID, from.State, from.LID, from.LMC, from.Rate, from.Supported
		}
	}
	t.Origin = t.portOf(s.Origin)
	return t, nil
}

// portOf returns the twin of a port of the snapshot from which t was made, or nil for nil.
func (t *Topology) portOf(p *snapshot.Port) *Port {
	if p == nil {
		return nil
	}
	return &t.Nodes[p.Node.Index].Ports[p.Number]
}
