package fabric

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/madstack/madstack/mad"
)

// command carries out one of ibsim's console commands, as far as it changes the
// topology. ibsim runs it at once, before it lays the cables of the port lines.
func (p *netParser) command(line place, text string) error {
	if err := p.draft.countStrayText(text); err != nil {
		return err
	}
	c := cursor{rest: text}
	if c.accept("!") {
		return p.include(line, strings.TrimSpace(c.rest), p.command)
	}
	switch verb := strings.ToLower(c.word()); verb {
	case "link":
		p.link(line, &c)
	case "unlink", "clear":
		if n, port := p.operand(&c); c.err == nil {
			p.unlink(n, port, verb == "clear")
		}
	case "baselid":
		p.setBaseLID(&c)
	case "guid":
		p.setGUID(&c)
	case "error", "performanceset", "relink":
		p.draft.warn(line, fmt.Errorf("ibsim's command %.80q is not carried out", text))
	}
	return c.err
}

// operand reads "ID" or "ID"[port], of a node above. The port is 0 if there is none.
func (p *netParser) operand(c *cursor) (n *draftNode, port uint8) {
	id, alias := p.resolve(c.id())
	if n = p.draft.byID[id]; n == nil {
		c.err = cmp.Or(c.err, fmt.Errorf("%w: %q must be defined above the command", ErrUndefinedNode, id))
		return nil, 0
	}
	if alias != nil {
		return n, alias.port
	}
	if c.accept("[") {
		port = uint8(c.literal("a port number", 0, uint64(n.numPorts)))
		c.require("]")
	}
	return n, port
}

func (p *netParser) link(line place, c *cursor) {
	a, portA := p.operand(c)
	b, portB := p.operand(c)
	if c.err == nil && (portA == 0 || portB == 0) {
		c.err = malformed(`want Link "ID"[port] "ID"[port]`)
	}
	lay := func(n *draftNode, port uint8, far *draftNode, farPort uint8) {
		if c.err == nil {
			c.err = n.addEnd(cableEnd{line: line, farID: far.id, near: portFacts{number: port}, far: portFacts{number: farPort}, masks: n.masks, linked: true})
		}
	}
	lay(a, portA, b, portB)
	lay(b, portB, a, portA)
}

// unlink removes the cables that Link laid on a port, or on all if port is 0.
func (p *netParser) unlink(n *draftNode, port uint8, clearAddress bool) {
	remove := func(n *draftNode, port uint8) {
		n.ends = slices.DeleteFunc(n.ends, func(e cableEnd) bool { return e.near.number == port })
	}
	for _, e := range slices.Clone(n.ends) {
		switch {
		case port != 0 && e.near.number != port:
		case e.linked:
			remove(n, e.near.number)
			remove(p.draft.byID[e.farID], e.far.number)
		case clearAddress:
			end := n.end(e.near.number)
			end.near.lid, end.lmc = 0, 0
		}
	}
	if clearAddress && port == 0 {
		n.lid, n.lmc = 0, 0
	}
}

func (p *netParser) setBaseLID(c *cursor) {
	n, port := p.operand(c)
	lid, lmc := c.lid(), uint8(0)
	if c.seesDigit() {
		lmc = uint8(c.literal("an LMC", 0, 7))
	}
	if c.err != nil {
		return
	}
	n.changes = append(n.changes, func(built *Node) {
		if target := built.Port(int(port)); target != nil && target == target.EndPort() {
			target.LID, target.LMC = lid, cmp.Or(lmc, target.LMC)
		}
	})
}

// setGUID renumbers a node and its ports. ibsim cannot read a GUID that
// follows a port number, so that form changes nothing.
func (p *netParser) setGUID(c *cursor) {
	n, port := p.operand(c)
	guid := mad.GUID(c.literal("a GUID", 1, math.MaxUint64))
	if c.err == nil && port == 0 {
		n.SystemImageGUID = cmp.Or(n.SystemImageGUID, n.GUID)
		n.GUID, n.port0GUID, n.guessedGUID = guid, 0, false
	}
}
