package fabric

import (
	"fmt"
	"strings"

	"github.com/madstack/madstack/mad/wire"
)

// A portListParser reads the output of ibnetdiscover -p, a line for each port:
//
//	CA 5 1 0xGUID 4x HDR - SW 3 7 0xGUID ( 'description' - 'far description' )
//	SW 3 8 0xGUID 4x SDR 'description'
//
// Only port GUIDs appear, so each adapter port becomes a node of its own. Its
// planes, which share its GUID and LID, become that node's ports.
type portListParser struct {
	draft *draft
	pairs map[*draftNode]descriptionPair // for nodes whose description is in doubt
	named map[*draftNode]bool
	lines int
}

// A descriptionPair is the text between the parentheses, without the outer quotes.
type descriptionPair struct {
	text string
	far  *draftNode
}

const pairSeparator = "' - '"

func newPortListParser(d *draft) *portListParser {
	return &portListParser{draft: d, pairs: make(map[*draftNode]descriptionPair), named: make(map[*draftNode]bool)}
}

func (p *portListParser) sawNode() bool { return len(p.named) > 0 }

// isPortListLine reports whether text starts with a node type and a LID, and
// has no node ID next, as "Ca 2" would in the other form.
func isPortListLine(text string) bool {
	c := cursor{rest: text}
	if c.nodeType() == 0 || c.span(isDigit) == "" {
		return false
	}
	return c.seesDigit() || c.atEnd() && strings.HasPrefix(text, "SW")
}

func (c *cursor) nodeType() wire.NodeType {
	switch {
	case c.accept("SW"):
		return wire.NodeSwitch
	case c.accept("CA"):
		return wire.NodeCA
	case c.accept("RT"):
		return wire.NodeRouter
	}
	return 0
}

func (c *cursor) listedPort() (typ wire.NodeType, f portFacts) {
	if typ = c.nodeType(); typ == 0 {
		c.expected("SW, CA or RT")
	}
	f.lid = c.lid()
	f.number = c.portNumber()
	start := c.rest
	if !c.sees("0x") {
		c.expected("a GUID")
	}
	if f.guid = c.guid(); f.guid == 0 {
		c.rest = start
		c.expected("a GUID other than 0")
	}
	return typ, f
}

func (p *portListParser) parse(line place, text string) error {
	if p.lines++; p.lines > p.draft.maxPorts { // each is a port, unless it is a repeat
		return p.draft.tooManyPorts()
	}
	c := cursor{rest: text}
	e := cableEnd{line: line, hasRate: true}
	var nearType, farType wire.NodeType
	nearType, e.near = c.listedPort()
	e.rate = c.rate()
	cabled := c.accept("-")
	if cabled {
		farType, e.far = c.listedPort()
		c.require("(")
	}
	names := c.description("'")
	if cabled {
		c.require(")")
	}
	if !c.atEnd() && !c.sees("#") {
		c.expected("the end of the line")
	}
	if c.err != nil {
		return c.err
	}

	near, err := p.node(line, nearType, e.near)
	if err != nil {
		return err
	}
	if !cabled {
		near.Description, p.named[near] = names, true
		return nil
	}
	far, err := p.node(line, farType, e.far)
	if err != nil {
		return err
	}
	if !strings.Contains(names, pairSeparator) {
		names = strings.ReplaceAll(names, "\u00a0", " ") // as pasted from a web page
	}
	nearName, farName, ok := strings.Cut(names, pairSeparator)
	if !ok {
		return malformed("want two descriptions, as in ( 'near' - 'far' )")
	}
	certain := !strings.Contains(farName, pairSeparator)
	p.describe(near, nearName, certain)
	p.describe(far, farName, certain)
	if !certain {
		p.pairs[near] = descriptionPair{text: names, far: far}
	}
	e.farID = far.id
	return near.addEnd(e)
}

func (p *portListParser) describe(n *draftNode, description string, certain bool) {
	if !p.named[n] {
		n.Description, p.named[n] = description, certain
	}
}

// node returns the node that has the port, adding it on first sight.
func (p *portListParser) node(line place, typ wire.NodeType, port portFacts) (*draftNode, error) {
	id := port.guid.String()
	n := p.draft.byID[id]
	if n == nil {
		n = &draftNode{Node: Node{Type: typ, GUID: port.guid}, id: id, line: line, numPorts: port.number, lid: port.lid}
		if err := p.draft.add(n); err != nil {
			return nil, err
		}
	}
	if n.Type != typ || typ != wire.NodeSwitch && n.numPorts != port.number && n.lid != port.lid {
		return nil, fmt.Errorf("%w: GUID %v already belongs to another port on %v", ErrDuplicateNode, port.guid, n.line)
	}
	added := max(n.numPorts, port.number) - n.numPorts
	n.numPorts += added
	if n.lid == 0 {
		n.lid = port.lid
	}
	return n, p.draft.addPorts(int(added))
}

// finish settles the descriptions that themselves hold the separator, by the
// description of the node at the far end.
func (p *portListParser) finish() {
	for _, n := range p.draft.nodes {
		pair, ok := p.pairs[n]
		if !ok {
			continue
		}
		if name, ok := strings.CutSuffix(pair.text, pairSeparator+pair.far.Description); ok && p.named[pair.far] {
			p.describe(n, name, true)
		} else if name, ok := strings.CutPrefix(pair.text, n.Description+pairSeparator); ok && p.named[n] {
			p.describe(pair.far, name, true)
		}
	}
}
