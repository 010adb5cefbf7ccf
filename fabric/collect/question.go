package collect

import (
	"cmp"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/pace"
	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

// A question is one SMP that reads an item, or one block of a table.
type question struct {
	port  *snapshot.Port
	item  snapshot.Item
	block int
}

var _ paced.Tag = question{}

// Node implements [paced.Tag].
func (q question) Node() (pace.Node, bool) {
	return pace.Node{ID: uint64(q.port.Node.Info.NodeGUID)}, q.item != snapshot.ItemNeighbour
}

// Obsolete implements [paced.Tag]: a cable may be found from its far end while its probe is queued.
func (q question) Obsolete() bool { return q.item == snapshot.ItemNeighbour && q.port.Peer != nil }

func (q question) submit(pipeline *qp0.Pipeline[question]) {
	target, number := q.port.Target(), uint32(q.port.Number)
	switch q.item {
	case snapshot.ItemNeighbour:
		pipeline.Get(qp0.Target{Path: beyond(q.port)}, wire.AttrNodeInfo, 0, q)
	case snapshot.ItemDescription:
		pipeline.Get(target, wire.AttrNodeDescription, 0, q)
	case snapshot.ItemSwitchInfo:
		pipeline.Get(target, wire.AttrSwitchInfo, 0, q)
	case snapshot.ItemPortInfo:
		pipeline.Get(target, wire.AttrPortInfo, number, q)
	case snapshot.ItemMellanox:
		pipeline.Get(target, wire.AttrMellanoxPortInfo, number, q)
	case snapshot.ItemExtended: // by LID, as the counters that it explains
		pipeline.Get(qp0.Target{LID: q.port.EndPort().LID}, wire.AttrPortInfoExtended, number, q)
	case snapshot.ItemManager:
		pipeline.Get(target, wire.AttrSMInfo, 0, q)
	case snapshot.ItemForwarding:
		pipeline.Get(target, wire.AttrLinearFT, uint32(q.block), q)
	case snapshot.ItemPKeys:
		if !q.port.Node.IsSwitch() {
			number = 0 // an adapter answers for the port by which it is asked
		}
		pipeline.Get(target, wire.AttrPKeyTable, number<<16|uint32(q.block), q)
	default:
		panic("collect: no SMP reads " + q.item)
	}
}

// compare puts the questions for one node far apart.
func (q question) compare(other question) int {
	return cmp.Or(cmp.Compare(q.block, other.block), cmp.Compare(q.port.Number, other.port.Number), q.port.Compare(other.port), cmp.Compare(q.item, other.item))
}

// beyond returns the route to whatever is at the far end of p's cable.
func beyond(p *snapshot.Port) qp0.Path { return p.EndPort().Path.Then(p.Number) }

func isDown(p *snapshot.Port) bool { return p.Info != nil && p.Info.State <= mad.PortDown }

func decode[T any, P wire.Pointer[T]](data []byte) (*T, error) {
	attribute := new(T)
	if err := P(attribute).Decode(data); err != nil {
		return nil, err
	}
	return attribute, nil
}
