package fabric

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/madstack/madstack/mad/wire"
)

// ibsim knows a line by its first letters, picks out what it needs, and passes
// over the rest. These patterns find the same pieces.
const cNumber = `(0[xX][0-9a-fA-F]+|0[0-7]*|\d+)`

var (
	laxHeader  = regexp.MustCompile(`^(Switch|Hca|Ca|Rt)\D*` + cNumber)
	laxPort    = regexp.MustCompile(`^(@?)\[\s*\+?(\d+)[^"]*("[^"]*")(?:\[\s*\+?(\d+)\]?)?(.*)`)
	laxSetting = regexp.MustCompile(`^(switchguid|hcaguids|caguid|rtguid|vendid|devid|sysimgguid|width|speed|extspeed)[^=+]*([=+])\s*` + cNumber + `?`)
	laxOption  = regexp.MustCompile(`([wse])[^\pL=]*=\s*` + cNumber)
	laxLID     = regexp.MustCompile(`lid\s+` + cNumber)
	laxLMC     = regexp.MustCompile(`lmc\s+` + cNumber)
	laxRate    = regexp.MustCompile(`lid\s+\d+\s+(\d+x\S+)`)
)

// parseAsIbsim reads a line that the strict rules refused with fault, and
// returns fault if ibsim would refuse it too.
func (p *netParser) parseAsIbsim(line place, text string, fault error) error {
	isPort := text[0] == '[' || text[0] == '@'
	var tidy string
	switch {
	case isPort && p.node != nil && len(p.node.ends) < int(p.node.numPorts):
		tidy = tidyPort(text, p.node.Type)
	case laxHeader.MatchString(text):
		tidy = tidyHeader(text)
	case laxSetting.MatchString(text):
		m := laxSetting.FindStringSubmatch(text)
		tidy = fmt.Sprint(m[1], m[2], cValue(m[3]))
	case strings.HasPrefix(text, "Switch"), strings.HasPrefix(text, "Hca"), strings.HasPrefix(text, "Ca"), strings.HasPrefix(text, "Rt"):
	default:
		p.node = nil // any other line ends a node's ports
		p.draft.tolerate(line, fault, "the line is skipped")
		return nil
	}
	if tidy == "" {
		return fault
	}
	if err := p.parseStrictly(line, tidy); errors.Is(err, ErrMalformed) {
		return fault
	} else if err != nil {
		return err
	}
	p.draft.tolerate(line, fault, fmt.Sprintf("the line is read as %#.120q", tidy))
	return nil
}

// A strayLine is one that was taken for a banner or a prompt.
type strayLine struct {
	at   place
	text string
}

// recoverHeader reads a skipped line as a node after all, if ibsim would and a
// port follows it. A banner about a switch has no port below it.
func (p *netParser) recoverHeader(above strayLine, below string) error {
	if !laxHeader.MatchString(above.text) || !laxPort.MatchString(below) {
		return nil
	}
	err := p.parseAsIbsim(above.at, above.text, malformed(`want a node such as Switch 8 "ID" at %.60q`, above.text))
	if err != nil {
		return p.draft.errorAt(above.at, err)
	}
	return nil
}

// cValue is C's strtoull: 0 without digits, and the largest value past it.
func cValue(number string) uint64 {
	n, _ := strconv.ParseUint(number, 0, 64)
	return n
}

// tidyHeader rewrites a node's line in the strict form, or returns "".
func tidyHeader(text string) string {
	m, parts := laxHeader.FindStringSubmatch(text), strings.SplitN(text, `"`, 3)
	if len(parts) < 3 {
		return ""
	}
	ports := cValue(m[2])
	if ports == MaxPorts+1 {
		ports-- // ibsim allows a port 255, which no forwarding table can name
	}
	_, comment, hasComment := strings.Cut(parts[2], "#")
	description, address := "", parts[2]
	if hasComment {
		n, c := draftNode{}, cursor{rest: comment}
		if n.readComment(&c); c.err != nil {
			n.Description = strings.TrimLeft(comment, ` 	"`)
		}
		description, address = n.Description, c.rest
	}
	if description != "" {
		description = `"` + description + `"`
	}
	return strings.TrimRight(fmt.Sprintf(`%s %d "%s" # %s%s`, m[1], ports, parts[1], description, ibsimSwitchAddress(address)), "# ")
}

// ibsimSwitchAddress picks what ibsim would from the end of a switch's line.
func ibsimSwitchAddress(text string) string {
	if strings.Contains(text, "enhanced port 0") {
		return " enhanced port 0" + ibsimAddress(text)
	}
	return ibsimAddress(text)
}

// ibsimAddress picks a LID and an LMC from anywhere in text, if a port can have them.
func ibsimAddress(text string) (address string) {
	if m := laxLID.FindStringSubmatch(text); m != nil && cValue(m[1]) <= 0xffff {
		address = fmt.Sprint(" lid ", cValue(m[1]))
	}
	if m := laxLMC.FindStringSubmatch(text); m != nil && cValue(m[1]) <= 7 {
		address += fmt.Sprint(" lmc ", cValue(m[1]))
	}
	return address
}

// tidyPort rewrites a port's line in the strict form, or returns "".
func tidyPort(text string, typ wire.NodeType) string {
	m := laxPort.FindStringSubmatch(text)
	if m == nil {
		return ""
	}
	tidy, tail := fmt.Sprintf("%s[%s] %s", m[1], m[2], m[3]), withoutQuotedText(" "+m[5])
	if m[4] != "" {
		tidy += "[" + m[4] + "]"
	}
	for _, option := range laxOption.FindAllStringSubmatch(tail, -1) {
		tidy += fmt.Sprintf(" %s=%d", option[1], cValue(option[2]))
	}
	var e cableEnd
	e.readRemark(tail, typ)
	if e.near.lid != 0 || e.hasRate {
		tidy += " #"
	}
	if e.near.lid != 0 {
		tidy += fmt.Sprintf(" lid %d lmc %d", e.near.lid, e.lmc)
	}
	if e.hasRate {
		tidy += " " + fileRate(e.rate)
	}
	return tidy
}

// readRemark takes from a person's comment on a port what ibsim would: options,
// a rate that follows a LID, and an adapter's address. Quoted text does not count.
func (e *cableEnd) readRemark(text string, typ wire.NodeType) {
	if !strings.Contains(text, "=") && !strings.Contains(text, "lid") {
		return
	}
	text = withoutQuotedText(" " + text)
	e.masks.readLaxOptions(text)
	if m := laxRate.FindStringSubmatch(text); m != nil {
		c := cursor{rest: m[1]}
		e.rate, e.hasRate = c.wholeRate()
	}
	if typ != wire.NodeSwitch {
		c := cursor{rest: ibsimAddress(text)}
		e.near.lid, e.lmc = c.address()
	}
}

// readLaxOptions applies the valid options in a comment.
func (m *rateMasks) readLaxOptions(text string) {
	for _, option := range laxOption.FindAllStringSubmatch(text, -1) {
		changed, c := *m, cursor{rest: option[2]}
		if changed.set(option[1], &c); c.err == nil {
			*m = changed
		}
	}
}
