package fabric

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/madstack/madstack/mad"
)

// A cursor consumes a line from the left. Space between items is optional, as
// terminals and mail lose tabs. The first fault sticks, so that a line can be
// read straight through and checked once.
type cursor struct {
	rest string
	err  error
}

// expected records that what is missing at the cursor.
func (c *cursor) expected(what string) {
	switch {
	case c.err != nil:
	case c.atEnd():
		c.err = malformed("want %s, but the line ends", what)
	default:
		c.err = malformed("want %s at %.40q", what, c.rest)
	}
}

func (c *cursor) atEnd() bool {
	if c.rest != "" && (c.rest[0] <= ' ' || c.rest[0] >= utf8.RuneSelf) {
		c.rest = strings.TrimLeftFunc(c.rest, unicode.IsSpace)
	}
	return c.rest == ""
}

// sees reports whether s comes next, in any letter case.
func (c *cursor) sees(s string) bool {
	return !c.atEnd() && len(c.rest) >= len(s) && strings.EqualFold(c.rest[:len(s)], s)
}

func (c *cursor) seesDigit() bool { return !c.atEnd() && isDigit(rune(c.rest[0])) }

// accept consumes s if it comes next.
func (c *cursor) accept(s string) bool {
	if !c.sees(s) {
		return false
	}
	c.rest = c.rest[len(s):]
	return true
}

func (c *cursor) require(s string) {
	if !c.accept(s) {
		c.expected(strconv.Quote(s))
	}
}

// span consumes the longest run of characters that belong.
func (c *cursor) span(belongs func(rune) bool) string {
	c.atEnd()
	after := strings.TrimLeftFunc(c.rest, belongs)
	run := c.rest[:len(c.rest)-len(after)]
	c.rest = after
	return run
}

func (c *cursor) word() string { return c.span(func(r rune) bool { return !unicode.IsSpace(r) }) }

// number reads a decimal number, or a hexadecimal one after 0x.
func (c *cursor) number(what string, least, most uint64) uint64 {
	start, base, digit := c.rest, 10, isDigit
	if c.accept("0x") {
		base, digit = 16, isHexDigit
	}
	n, err := strconv.ParseUint(c.span(digit), base, 64)
	if err != nil || n < least || n > most {
		if c.rest = start; most < 1<<32 {
			what += " from " + strconv.FormatUint(least, 10) + " to " + strconv.FormatUint(most, 10)
		}
		c.expected(what)
		return least
	}
	return n
}

// literal is number by the rules of C, as ibsim reads one: a leading 0 means octal.
func (c *cursor) literal(what string, least, most uint64) uint64 {
	after := *c
	if digits := after.span(isDigit); len(digits) > 1 && digits[0] == '0' {
		if n, err := strconv.ParseUint(digits, 8, 64); err == nil && least <= n && n <= most {
			*c = after
			return n
		}
	}
	return c.number(what, least, most)
}

func (c *cursor) portNumber() uint8 { return uint8(c.number("a port number", 1, MaxPorts)) }

// lid reads a LID, and returns 0 for one that no port can have.
func (c *cursor) lid() mad.LID {
	if lid := mad.LID(c.literal("a LID", 0, 0xffff)); lid.IsUnicast() {
		return lid
	}
	return 0
}

// guid reads hexadecimal digits, with or without 0x.
func (c *cursor) guid() mad.GUID {
	start := c.rest
	c.accept("0x")
	n, err := strconv.ParseUint(c.span(isHexDigit), 16, 64)
	if err != nil {
		c.rest = start
		c.expected("a GUID")
	}
	return mad.GUID(n)
}

// portGUID reads a GUID in parentheses, or returns 0 if none comes next.
func (c *cursor) portGUID() (guid mad.GUID) {
	if c.accept("(") {
		guid = c.guid()
		c.require(")")
	}
	return guid
}

// id reads a node ID, which ends at the next quote.
func (c *cursor) id() string { return c.quoted("a node ID in double quotes", `"`, strings.Index) }

// description reads up to the line's last quote, as nothing escapes those within.
func (c *cursor) description(quote string) string {
	return c.quoted("a description with both its quotes", quote, strings.LastIndex)
}

func (c *cursor) quoted(what, quote string, find func(s, substr string) int) string {
	if c.sees(quote) {
		inner := c.rest[len(quote):]
		if end := find(inner, quote); end >= 0 {
			c.rest = inner[end+len(quote):]
			return inner[:end]
		}
	}
	c.expected(what)
	return ""
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isHexDigit(r rune) bool { return isDigit(r) || 'a' <= r && r <= 'f' || 'A' <= r && r <= 'F' }
