package fabric

import (
	"cmp"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A draft is what a file says, before its forward references can be resolved.
type draft struct {
	*reading
	nodes      []*draftNode
	ports      int   // of all nodes
	firstDoubt error // the first line that only ibsim's lax rules can read
	byID       map[string]*draftNode
	originNode mad.GUID
	originPort mad.GUID
}

type draftNode struct {
	Node                 // without ports
	id          string   // by which links refer to it
	line        place    // where it is defined
	guessedGUID bool     // the file gives none, so any free one will do
	port0GUID   mad.GUID // of a switch
	lid         mad.LID  // of a switch
	lmc         uint8
	numPorts    uint8
	masks       rateMasks
	ends        []cableEnd
	changes     []func(*Node) // by ibsim's commands, which outrank the port lines
	built       *Node
}

// A cableEnd is what one line says about a port and the far end of its cable.
type cableEnd struct {
	line      place
	farID     string
	near, far portFacts
	lmc       uint8
	rate      wire.LinkRate
	hasRate   bool
	masks     rateMasks
	alias     *portAlias // if the line names the far end by one
	linked    bool       // by a Link command, which stands for both ends
}

// portFacts are zero where the line is silent.
type portFacts struct {
	guid   mad.GUID
	lid    mad.LID
	number uint8
}

func newDraft(in *reading) *draft { return &draft{reading: in, byID: make(map[string]*draftNode)} }

func (d *draft) add(n *draftNode) error {
	if first := d.byID[n.id]; first != nil {
		return fmt.Errorf("%w: %q is already defined on %v", ErrDuplicateNode, n.id, first.line)
	}
	if len(d.nodes) >= maxNodes {
		return fmt.Errorf("%w (%d)", ErrTooManyNodes, maxNodes)
	}
	d.nodes = append(d.nodes, n)
	d.byID[n.id] = n
	return d.addPorts(int(n.numPorts))
}

// addPorts counts ports before any memory is spent on them.
func (d *draft) addPorts(count int) error {
	if d.ports += count; d.ports > d.maxPorts {
		return d.tooManyPorts()
	}
	return nil
}

func (d *draft) tooManyPorts() error {
	return fmt.Errorf("%w: the limit for a topology is %d ports", ErrTooLarge, d.maxPorts)
}

// tolerate records a fault that ibsim passes over, and what was done instead. It
// stays an error unless the file is [draft.confirmed].
func (d *draft) tolerate(at place, fault error, instead string) {
	if d.firstDoubt == nil {
		d.firstDoubt = d.errorAt(at, fault)
	}
	d.warn(at, fmt.Errorf("%w; %s, as in ibsim", fault, instead))
}

// confirmed reports whether there are cables, and each is stated from both its
// ends, as ibsim demands. One damaged line then cannot lose or move a cable.
func (d *draft) confirmed() bool {
	cabled := false
	for _, n := range d.nodes {
		for i := range n.ends {
			e := &n.ends[i]
			if e.alias == nil && d.byID[e.farID].end(e.far.number) == nil {
				return false
			}
			cabled = cabled || e.farID != n.id || e.far.number != e.near.number
		}
	}
	return cabled
}

func (n *draftNode) addEnd(e cableEnd) error {
	if e.near.number > n.numPorts {
		return malformed("%q has no port %d: %v gives it %d", n.id, e.near.number, n.line, n.numPorts)
	}
	if first := n.end(e.near.number); first != nil {
		return n.cabledTwice(e.near.number, first.line, e.line)
	}
	n.ends = append(n.ends, e)
	return nil
}

// end returns the line that n has for a port, or nil.
func (n *draftNode) end(number uint8) *cableEnd {
	for i := range n.ends {
		if n.ends[i].near.number == number {
			return &n.ends[i]
		}
	}
	return nil
}

func (n *draftNode) cabledTwice(number uint8, line1, line2 place) error {
	if line1.line > line2.line {
		line1, line2 = line2, line1
	}
	return fmt.Errorf("%w: port %d of %q, on %v and on %v", ErrPortInUse, number, n.id, line1, line2)
}

func (d *draft) build() (*Topology, error) {
	if len(d.nodes) == 0 {
		return nil, d.errorAt(place{}, fmt.Errorf("%w: want the output of ibnetdiscover, or an ibsim net file", ErrEmpty))
	}
	d.settleGUIDs()
	t := new(Topology)
	for _, n := range d.nodes {
		if err := d.buildNode(t, n); err != nil {
			return nil, d.errorAt(n.line, err)
		}
	}
	for _, n := range d.nodes {
		for i := range n.ends {
			if err := d.buildLink(n, &n.ends[i]); err != nil {
				return nil, d.errorAt(n.ends[i].line, err)
			}
		}
	}
	for _, n := range d.nodes {
		for _, change := range n.changes {
			change(n.built)
		}
	}
	for p := range t.EndPorts() {
		if p.Node.GUID == d.originNode && (t.Origin == nil || p.GUID == d.originPort) {
			t.Origin = p
		}
	}
	return t, nil
}

// settleGUIDs moves each guessed GUID that would clash with another to a free one.
func (d *draft) settleGUIDs() {
	taken := make(map[mad.GUID]bool, len(d.nodes))
	for _, n := range d.nodes {
		if n.guessedGUID {
			continue
		}
		taken[n.GUID] = true
		for _, e := range n.ends {
			if n.Type != wire.NodeSwitch {
				taken[cmp.Or(e.near.guid, n.GUID+mad.GUID(e.near.number))] = true
			}
		}
	}
	free := func(first, count mad.GUID) bool {
		for i := range count {
			if first+i == 0 || taken[first+i] {
				return false
			}
		}
		return true
	}
	spare := firstSpareGUID
	for _, n := range d.nodes {
		if !n.guessedGUID {
			continue
		}
		count := guidsUsed(n.Type, int(n.numPorts))
		for !free(n.GUID, count) {
			n.GUID, spare = spare, spare+count
		}
		for i := range count {
			taken[n.GUID+i] = true
		}
	}
}

func (d *draft) buildNode(t *Topology, n *draftNode) (err error) {
	if t.Node(n.GUID) != nil {
		for _, first := range d.nodes {
			if first.GUID == n.GUID {
				return fmt.Errorf("%w: GUID %v already belongs to the node on %v", ErrDuplicateNode, n.GUID, first.line)
			}
		}
	}
	if n.built, err = t.AddNode(n.Type, n.GUID, n.Description, int(n.numPorts)); err != nil {
		return err
	}
	b := n.built
	b.SystemImageGUID = cmp.Or(n.SystemImageGUID, n.GUID)
	b.VendorID, b.DeviceID, b.EnhancedPort0 = n.VendorID, n.DeviceID, n.EnhancedPort0
	if n.Type == wire.NodeSwitch {
		b.Ports[0].LID, b.Ports[0].LMC = n.lid, n.lmc
		for i := range b.Ports {
			b.Ports[i].GUID = cmp.Or(n.port0GUID, n.GUID)
		}
	}
	return nil
}

// buildLink applies one line. A cable that only this line mentions is laid all
// the same, and the far port gets what the line says of it.
func (d *draft) buildLink(n *draftNode, e *cableEnd) error {
	far := d.byID[e.farID]
	if far == nil {
		return fmt.Errorf("%w: %q (is the file cut short?)", ErrUndefinedNode, e.farID)
	}
	port, peer := n.built.Port(int(e.near.number)), far.built.Port(int(e.far.number))
	switch peer {
	case nil:
		return malformed("%q has no port %d: %v gives it %d", far.id, e.far.number, far.line, far.numPorts)
	case port:
		d.tolerate(e.line, malformed("port %d of %q is cabled to itself", port.Number, n.id), "it leads nowhere")
		return nil
	}
	back := far.end(e.far.number)
	if back != nil && (back.farID != n.id || back.far.number != e.near.number) {
		return far.cabledTwice(e.far.number, back.line, e.line)
	}
	if peer.Peer != nil && peer.Peer != port {
		return far.cabledTwice(e.far.number, d.lineOf(peer.Peer), e.line)
	}
	if back == nil {
		back = &cableEnd{near: e.far, far: e.near, masks: far.masks}
		if e.alias != nil {
			back.masks = e.alias.masks
		}
		back.apply(peer, port, e)
	}
	e.apply(port, peer, back)
	return nil
}

// lineOf returns the line that gave p its cable.
func (d *draft) lineOf(p *Port) place {
	for _, n := range d.nodes {
		if e := n.end(p.Number); n.built == p.Node && e != nil {
			return e.line
		}
	}
	return place{}
}

// apply fills in p from its own line, and from its peer's where that is silent.
func (e *cableEnd) apply(p, peer *Port, back *cableEnd) {
	p.Peer, p.State = peer, mad.PortActive
	if p.Node.Type != wire.NodeSwitch {
		p.GUID = cmp.Or(e.near.guid, back.far.guid, p.GUID)
		p.LID, p.LMC = e.near.lid, e.lmc
	}
	switch {
	case e.hasRate:
		p.Rate = e.rate
	case back.hasRate:
		p.Rate = back.rate
	default:
		p.Rate = e.masks.negotiate(back.masks)
		if e.masks.stated {
			p.Supported = e.masks.best()
		}
	}
}
