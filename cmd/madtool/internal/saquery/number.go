package saquery

import (
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/madstack/madstack/mad"
)

const (
	hexDigits = "0123456789abcdefABCDEF"
	// notGiven is -1, which switches off a filter for which 0 is a value.
	notGiven = math.MaxUint64
)

// leadingNumber reads as C's strtoull does with base 0. Without a number, rest is all of text.
func leadingNumber(text string) (n uint64, rest string) {
	s := strings.TrimLeft(text, " \t\n\v\f\r")
	s, negative := strings.CutPrefix(s, "-")
	if !negative {
		s = strings.TrimPrefix(s, "+")
	}
	base, digits := 10, hexDigits[:10]
	switch {
	case len(s) > 2 && strings.EqualFold(s[:2], "0x") && startsWithHexDigit(s[2:]):
		base, digits, s = 16, hexDigits, s[2:]
	case strings.HasPrefix(s, "0"):
		base, digits = 8, hexDigits[:8]
	}
	rest = strings.TrimLeft(s, digits)
	if rest == s {
		return 0, text
	}
	n, overflow := strconv.ParseUint(s[:len(s)-len(rest)], base, 64)
	if negative && overflow == nil {
		n = -n
	}
	return n, rest
}

func startsWithHexDigit(s string) bool { return strings.IndexAny(s, hexDigits) == 0 }

// number reads a value of so many bits. Scripts rely on saquery taking anything,
// so a bad value earns only a warning, which omits it in case it is a key.
func (c *Command) number(what, text string, bits int) uint64 {
	n, rest := leadingNumber(text)
	cut := n & (1<<bits - 1)
	switch {
	case rest != "":
		c.console.Warn("%s: ignoring the part that is not a number", what)
	case cut != n:
		c.console.Warn("%s: keeping only the low %d bits", what, bits)
	}
	return cut
}

// parseGID takes IPv6 notation alone, as inet_pton does.
func parseGID(text string) (mad.GID, bool) {
	addr, err := netip.ParseAddr(text)
	return addr.As16(), err == nil && addr.Is6() && addr.Zone() == ""
}
