package fabric

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/madstack/madstack/internal/nodename"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// Where ibsim starts to number the nodes that have no GUID. It would give the
// first router GUID 0, so the last two are our own.
const (
	firstCAGUID     mad.GUID = 0x100000
	firstSwitchGUID mad.GUID = 0x200000
	firstRouterGUID mad.GUID = 0x300000
	firstSpareGUID  mad.GUID = 0x400000
)

// guidsUsed returns how many consecutive GUIDs ibsim sets aside for a node.
func guidsUsed(typ wire.NodeType, ports int) mad.GUID {
	if typ == wire.NodeSwitch {
		return 1
	}
	return mad.GUID(ports) + 1
}

var (
	nodeKeywords = map[string]wire.NodeType{
		"switch": wire.NodeSwitch, "ca": wire.NodeCA, "hca": wire.NodeCA, "rt": wire.NodeRouter, "router": wire.NodeRouter,
	}
	guidKeywords = map[string]wire.NodeType{
		"switchguid": wire.NodeSwitch, "switchguids": wire.NodeSwitch, "rtguid": wire.NodeRouter, "rtguids": wire.NodeRouter,
		"caguid": wire.NodeCA, "caguids": wire.NodeCA, "hcaguid": wire.NodeCA, "hcaguids": wire.NodeCA,
	}
)

// A netParser reads ibsim's net format, of which ibnetdiscover's output is a
// case: a line for each node, under its settings and above its ports.
type netParser struct {
	draft   *draft
	sawNode bool
	node    *draftNode // which port lines belong to

	next     draftNode // the settings for the next node
	nextLine place     // where they start, if there are any
	exact    string    // its description, if Write had to alter that
	masks    rateMasks
	guids    [wire.NodeRouter + 1]guidCounter

	above   strayLine // the last line, if it was skipped
	module  string    // the prefix of the IDs that follow
	aliases map[string]*portAlias
}

// A guidCounter numbers the nodes of one type.
type guidCounter struct {
	base, next mad.GUID
	stated     bool // next comes from the file
}

func newNetParser(d *draft) *netParser {
	p := &netParser{draft: d, masks: defaultMasks, aliases: map[string]*portAlias{}}
	p.guids[wire.NodeCA] = guidCounter{base: firstCAGUID, next: firstCAGUID}
	p.guids[wire.NodeSwitch] = guidCounter{base: firstSwitchGUID, next: firstSwitchGUID}
	p.guids[wire.NodeRouter] = guidCounter{base: firstRouterGUID, next: firstRouterGUID}
	return p
}

func (p *netParser) parse(line place, text string) error {
	above := p.above
	p.above = strayLine{}
	if text == "" {
		return nil
	}
	if above.text != "" && text[0] == '[' {
		if err := p.recoverHeader(above, text); err != nil {
			return err
		}
	}
	if known, err := p.directive(line, text); known {
		return err
	}
	before := *p
	fault := p.parseStrictly(line, text)
	if !errors.Is(fault, ErrMalformed) {
		return fault
	}
	*p = before
	if err := p.draft.countStrayText(text); err != nil {
		return err
	}
	return p.parseAsIbsim(line, text, fault)
}

func (p *netParser) parseStrictly(line place, text string) error {
	c := cursor{rest: text}
	switch {
	case c.accept("#"):
		p.comment(c)
		return nil
	case c.accept("@["):
		return p.alias(line, c)
	case c.accept("["):
		// Prompts, timestamps and shell jobs start with a bracket too.
		after := c
		after.span(isDigit)
		if after.accept("]") && (after.sees(`"`) || after.sees("(") || after.sees("[")) {
			return p.port(line, c)
		}
	default:
		if known, err := p.keywordLine(line, c); known {
			return err
		}
	}
	if isProgressLine(text) {
		return nil
	}
	if topologyLookalike.MatchString(withoutQuotedText(text)) {
		return malformed("%.60q looks like part of a node or a port, but cannot be read as one", text)
	}
	p.above = strayLine{line, text}
	return p.draft.countStrayText(text)
}

// keywordLine reads a line that starts with a word, if it is one of ours.
func (p *netParser) keywordLine(line place, c cursor) (known bool, err error) {
	key := strings.ToLower(c.span(unicode.IsLetter))
	if typ, ok := nodeKeywords[key]; ok {
		if !meantAsHeader(c) {
			return false, nil
		}
		return true, p.header(line, typ, c)
	}
	switch {
	case c.accept("="):
		known = p.setting(line, key, &c)
	case guidKeywords[key] != 0 && c.accept("+"):
		counter := &p.guids[guidKeywords[key]]
		counter.next, counter.stated = counter.base+mad.GUID(c.literal("an offset", 0, math.MaxUint64)), true
		known = true
	}
	if known && !c.atEnd() && !c.sees("#") {
		c.expected("the end of the line")
	}
	return known, c.err
}

// meantAsHeader tells what follows a node's keyword, even if damaged, from a
// prompt such as "switch01:~#" or a sentence about a switch.
func meantAsHeader(c cursor) bool {
	spaced := strings.IndexFunc(c.rest, unicode.IsSpace) == 0
	numbered := c.span(isDigit) != ""
	if c.atEnd() || c.sees(`"`) || strings.HasSuffix(c.rest, `"`) || strings.Contains(c.rest, `# "`) {
		return true
	}
	id, _, _ := strings.Cut(c.rest, "#")
	return spaced && numbered && (len(strings.Fields(id)) <= 1 || strings.ContainsAny(id, `"'“`))
}

// setting reads the value after "key=", and reports whether it knows the key.
func (p *netParser) setting(line place, key string, c *cursor) bool {
	switch key {
	case "width", "speed", "extspeed":
		return p.masks.set(key, c)
	case "vendid":
		p.next.VendorID = uint32(c.literal("a vendor ID", 0, 1<<24-1))
	case "devid":
		p.next.DeviceID = uint16(c.literal("a device ID", 0, math.MaxUint16))
	case "sysimgguid":
		p.next.SystemImageGUID = mad.GUID(c.literal("a GUID", 0, math.MaxUint64))
	default:
		typ, ok := guidKeywords[key]
		if !ok {
			return false
		}
		guid := mad.GUID(c.literal("a GUID", 0, math.MaxUint64))
		p.guids[typ] = guidCounter{base: guid, next: guid, stated: true}
		if port := c.portGUID(); typ == wire.NodeSwitch {
			p.next.port0GUID = port
		}
	}
	p.node, p.nextLine = nil, cmp.Or(p.nextLine, line)
	return true
}

func (p *netParser) comment(c cursor) {
	if c.accept(exactDescription) {
		if exact, err := hex.DecodeString(c.word()); err == nil {
			p.exact = string(exact)
		}
		return
	}
	if !c.accept("Initiated from node") {
		return
	}
	node := c.guid()
	c.require("port")
	if port := c.guid(); c.err == nil {
		p.draft.originNode, p.draft.originPort = node, port
	}
}

// header reads what follows the keyword in
//
//	Switch 36 "ID" # "description" enhanced port 0 lid 1 lmc 0
func (p *netParser) header(line place, typ wire.NodeType, c cursor) error {
	n := p.next
	n.Type, n.line, n.masks = typ, line, p.masks
	n.numPorts = uint8(c.literal("a number of ports", 1, MaxPorts))
	n.id = p.qualify(c.id())
	n.Description = n.id
	if c.accept("#") {
		n.readComment(&c)
	} else if !c.atEnd() {
		c.expected(`"#" or the end of the line`)
	}
	if c.err != nil {
		return c.err
	}

	if inertDescription(p.exact) == n.Description { // unless someone has edited it since
		n.Description = p.exact
	}
	p.exact = ""
	guid, inID := nodename.GUIDInID(n.id)
	if n.Description == "" && !inID { // ibnetdiscover's empty description is the node's own
		n.Description = n.id
	}

	counter := &p.guids[typ]
	n.GUID = counter.next
	switch {
	case inID && !counter.stated:
		n.GUID = guid
	case inID && guid == n.port0GUID && guid != 0 && guid != n.GUID:
		// ibdiagnet writes switchguid=CHASSIS(CHIP).
		n.GUID, n.SystemImageGUID = guid, cmp.Or(n.SystemImageGUID, n.GUID)
	default:
		counter.next += guidsUsed(typ, int(n.numPorts))
	}
	n.guessedGUID = n.GUID == 0 || !inID && !counter.stated
	counter.stated = false

	// As in ibsim, the device ID alone carries over to later nodes.
	p.next, p.nextLine = draftNode{Node: Node{DeviceID: n.DeviceID}}, place{}
	p.node, p.sawNode = &n, true
	return p.draft.add(&n)
}

// readComment reads a node's description, which ibsim also takes without
// quotes, and a switch's address.
func (n *draftNode) readComment(c *cursor) {
	if c.sees(`"`) {
		n.Description = c.description(`"`)
	} else {
		text := " " + c.rest
		end := len(text)
		for _, marker := range [...]string{" enhanced port 0", " base port 0", " lid ", " lmc "} {
			if i := strings.Index(text, marker); i >= 0 {
				end = min(end, i)
			}
		}
		n.Description, c.rest = cmp.Or(strings.TrimSpace(text[:end]), n.id), text[end:]
	}
	if n.Type != wire.NodeSwitch {
		return
	}
	if !c.sees("enhanced") && !c.sees("base") && !c.sees("lid") && !c.sees("lmc") {
		c.rest = ibsimSwitchAddress(c.rest) // behind a remark
	}
	if n.EnhancedPort0 = c.accept("enhanced"); n.EnhancedPort0 || c.accept("base") {
		c.require("port")
		c.require("0")
	}
	n.lid, n.lmc = c.address()
}

// address reads "lid 1 lmc 0", either half of which may be missing.
func (c *cursor) address() (lid mad.LID, lmc uint8) {
	if c.accept("lid") {
		lid = c.lid()
	}
	if c.accept("lmc") {
		lmc = uint8(c.number("an LMC", 0, 7))
	}
	return lid, lmc
}

// port reads what follows the first bracket in
//
//	[1](GUID) "far ID"[2](far GUID) w=2 # lid 3 lmc 0 "far description" lid 4 4xNDR
func (p *netParser) port(line place, c cursor) error {
	if p.node == nil {
		return errNoNodeAbove
	}
	e := cableEnd{line: line, masks: p.node.masks, far: portFacts{number: 1}}
	e.near = c.portLabel()
	e.farID, e.alias = p.resolve(c.id())
	if c.accept("[") {
		e.far = c.portLabel()
	}
	if e.alias != nil {
		e.far.number = e.alias.port
	}
	if p.readOptions(line, &e.masks, &c); c.accept("#") {
		e.readComment(&c, p.node.Type)
	}
	if c.err != nil {
		return c.err
	}
	if first := p.node.end(e.near.number); first != nil {
		p.draft.tolerate(line, p.node.cabledTwice(e.near.number, first.line, line), "the last line counts")
		*first = e
		return p.draft.countStrayText(e.farID)
	}
	return p.node.addEnd(e)
}

var errNoNodeAbove = malformed("a port with no Switch, Ca or Rt line above it")

// readOptions reads a port's options, up to its comment. ibsim knows one by the
// letter before its "=".
func (p *netParser) readOptions(line place, masks *rateMasks, c *cursor) {
	for c.err == nil && !c.atEnd() && !c.sees("#") {
		start := c.rest
		key := strings.ToLower(c.span(unicode.IsLetter))
		switch isOption := key != "" && c.accept("="); {
		case isOption && masks.set(key[len(key)-1:], c):
		case !isOption || c.span(isDigit) == "":
			c.rest = start
			c.expected(`an option such as w=2, or "#"`)
		default:
			p.draft.warn(line, fmt.Errorf("the option %.20q is ignored, as in ibsim: a port has w=, s= and e=", key))
		}
	}
}

// portLabel reads "1]", then any chassis port as in "[ext 7]", and any GUID.
func (c *cursor) portLabel() (f portFacts) {
	f.number = c.portNumber()
	c.require("]")
	if c.accept("[ext") {
		c.span(isDigit)
		c.require("]")
	}
	f.guid = c.portGUID()
	return f
}

// readComment reads the addresses and the rate from a port's comment.
func (e *cableEnd) readComment(c *cursor, typ wire.NodeType) {
	if rate, isRate := c.wholeRate(); isRate {
		e.rate, e.hasRate = rate, true
		return
	}
	if after := *c; !c.sees(`"`) && (!after.accept("lid") || !after.seesDigit() && !after.atEnd()) {
		e.readRemark(c.rest, typ)
		return
	}
	if typ != wire.NodeSwitch {
		e.near.lid, e.lmc = c.address()
	}
	if c.sees(`"`) {
		c.description(`"`)
	}
	e.far.lid, _ = c.address()
	if c.seesDigit() || c.sees("??") {
		e.rate, e.hasRate = c.rate(), true
	}
	if !e.hasRate { // what --full adds after a rate says nothing new
		e.masks.readLaxOptions(c.rest)
	}
}

// wholeRate reports whether a rate is all that is left.
func (c *cursor) wholeRate() (wire.LinkRate, bool) {
	if !c.seesDigit() {
		return wire.LinkRate{}, false
	}
	rate, err := wire.ParseLinkRate(c.rest)
	return rate, err == nil
}

// finish notes a file that ends in the middle of a node.
func (p *netParser) finish() {
	if p.nextLine.line != 0 {
		p.draft.tolerate(p.nextLine, malformed("no Switch, Ca or Rt line follows these settings (is the file cut short?)"), "they are ignored")
	}
}
