// Package portid names a port from one snapshot of a fabric to the next.
package portid

import (
	"cmp"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// An ID is a node's GUID and a port's number. The zero value is an unknown port.
type ID struct {
	Node   mad.GUID
	Number uint8
}

// Of returns the ID of p.
func Of(p *snapshot.Port) ID { return ID{p.Node.Info.NodeGUID, p.Number} }

// Compare orders by node, then by number.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Node, other.Node), cmp.Compare(id.Number, other.Number))
}

// An Index has the nodes of a snapshot by GUID. Of two that share one, it has the later.
type Index map[mad.GUID]*snapshot.Node

// NewIndex returns the index of s.
func NewIndex(s *snapshot.Snapshot) Index {
	nodes := make(Index, len(s.Nodes))
	for _, n := range s.Nodes {
		nodes[n.Info.NodeGUID] = n
	}
	return nodes
}

// Port returns the port with an ID, or nil.
func (nodes Index) Port(id ID) *snapshot.Port {
	if n := nodes[id.Node]; n != nil {
		return n.Port(int(id.Number))
	}
	return nil
}
