package replay

import (
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/sasubnet"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// trustedKey is given to every query: whoever can read the snapshot can read all of it.
const trustedKey mad.Key = 1

// neverSaved names what the SA's other attributes describe.
var neverSaved = map[mad.AttrID]string{
	wire.AttrClassPortInfo:     "the SA's own settings",
	wire.AttrMCMemberRecord:    "multicast groups",
	wire.AttrMulticastFTRecord: "multicast routes",
	wire.AttrServiceRecord:     "services",
	wire.AttrInformInfoRecord:  "subscriptions",
	wire.AttrSLToVLRecord:      "SL-to-VL tables",
	wire.AttrVLArbRecord:       "VL arbitration tables",
	wire.AttrGUIDInfoRecord:    "GUID tables",
}

// admitQuery refuses a query for a kind of record that the snapshot does not hold, and makes any other a trusted one.
func (t *Transport) admitQuery(h mad.Header, query []byte) error {
	var header wire.SAHeader
	if err := header.Decode(query[wire.SAHeaderOffset:]); err != nil {
		return err
	}
	if err := t.holds(h.Attr); err != nil {
		return err
	}
	if h.Attr == wire.AttrPathRecord {
		var path wire.PathRecord
		if err := path.Decode(query[wire.SAHeaderOffset+header.Size():]); err != nil {
			return err
		}
		if path.DGID.IsMulticast() || path.DLID.IsMulticast() {
			return t.holds(wire.AttrMCMemberRecord)
		}
	}
	t.omit(t.missingNodes())
	header.SMKey = trustedKey
	header.Put(query[wire.SAHeaderOffset:])
	return nil
}

func (t *Transport) holds(attr mad.AttrID) error {
	s := t.snapshot
	need := func(held bool, what string) error {
		switch {
		case !held:
			return sasubnet.Lacksf("%s", what)
		case len(t.subnet.EndPorts()) == 0:
			return sasubnet.Lacksf("LIDs, by which the SA lists everything")
		}
		return nil
	}
	switch attr {
	case wire.AttrNodeRecord, wire.AttrLinkRecord:
		return need(true, "")
	case wire.AttrPortInfoRecord:
		return need(s.Source != snapshot.FromFile, "the ports' PortInfo")
	case wire.AttrSwitchInfoRecord:
		return need(s.Source != snapshot.FromFile, "the switches' SwitchInfo")
	case wire.AttrSMInfoRecord:
		return need(s.Parts.Has(snapshot.Managers), "the subnet managers")
	case wire.AttrLinearFTRecord:
		return need(s.Parts.Has(snapshot.Forwarding), "the forwarding tables")
	case wire.AttrPKeyTableRecord:
		return need(s.Parts.Has(snapshot.PKeys), "the P_Key tables")
	case wire.AttrPathRecord:
		return need(s.Parts.Has(snapshot.Forwarding|snapshot.PKeys), "the forwarding or P_Key tables, from which paths follow")
	}
	if what, ok := neverSaved[attr]; ok {
		return sasubnet.Lacksf("%s, which only a running SA has", what)
	}
	return sasubnet.Lacksf("records of attribute %v", attr)
}

// missingNodes says why any table may be short.
func (t *Transport) missingNodes() error {
	if t.snapshot.Around != nil {
		return sasubnet.Lacksf("all but some hosts and what joins them")
	}
	for _, gap := range t.snapshot.Gaps {
		switch gap.Missing {
		case snapshot.ItemNeighbour:
			return sasubnet.Lacksf("the node behind %v", gap.Port)
		case snapshot.ItemDescription:
			return sasubnet.Lacksf("the description of %v", gap.Port.Node)
		case snapshot.ItemPortInfo: // which may have held a LID, or led to more nodes
			return sasubnet.Lacksf("the PortInfo of %v", gap.Port)
		default:
		}
	}
	return nil
}

// A lenientSubnet gives what there is of a table and notes the rest, where the SA would refuse it all.
// The snapshot of a broken fabric has gaps, and is the one that is wanted most.
type lenientSubnet struct {
	*sasubnet.Subnet
	transport *Transport
}

func (s lenientSubnet) Records(attr mad.AttrID, lid mad.LID, yield func(wire.Attribute) bool) error {
	s.transport.omit(s.Subnet.Records(attr, lid, yield))
	return nil
}

func (s lenientSubnet) Route(from, to mad.LID) (sa.Route, bool) {
	route, exists, err := s.Follow(from, to)
	s.transport.omit(err)
	return route, exists
}
