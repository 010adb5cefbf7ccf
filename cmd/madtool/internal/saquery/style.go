package saquery

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"net/netip"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/madstack/madstack/mad"
)

// A style appends the value at a place in a record.
type style func(dst, record []byte, at span) []byte

// proxyJoinBits are the standard's ProxyJoin, and the bit that OpenSM uses for it on x86.
const proxyJoinBits = 0x81

// The styles of C's 0x%X and 0x%x.
var (
	upper = upperHex(1)
	lower = lowerHex(1)
)

func appendDecimal(dst []byte, n uint64) []byte {
	if n < 10 {
		return append(dst, '0'+byte(n))
	}
	return strconv.AppendUint(dst, n, 10)
}

func decimal(dst, record []byte, at span) []byte { return appendDecimal(dst, at.number(record)) }

// padded is decimal, with spaces in front to fill the width.
func padded(width int) style {
	return func(dst, record []byte, at span) []byte {
		n := at.number(record)
		for digits, power := 1, uint64(10); digits < width; digits, power = digits+1, power*10 {
			if n < power {
				dst = append(dst, ' ')
			}
		}
		return appendDecimal(dst, n)
	}
}

const lowerDigits, upperDigits = "0123456789abcdef", "0123456789ABCDEF"

func appendHex(dst []byte, n uint64, least int, digits string) []byte {
	return appendDigits(append(dst, "0x"...), n, least, digits)
}

func appendDigits(dst []byte, n uint64, least int, digits string) []byte {
	for i := max(least, (bits.Len64(n)+3)/4) - 1; i >= 0; i-- {
		dst = append(dst, digits[n>>uint(4*i)&0xf])
	}
	return dst
}

func lowerHex(least int) style {
	return func(dst, record []byte, at span) []byte { return appendHex(dst, at.number(record), least, lowerDigits) }
}

func upperHex(least int) style {
	return func(dst, record []byte, at span) []byte { return appendHex(dst, at.number(record), least, upperDigits) }
}

func hexBytes(dst, record []byte, at span) []byte {
	return hex.AppendEncode(append(dst, "0x"...), at.bytes(record))
}

// gid writes as inet_ntop does, which takes an address with 96 leading zeroes for IPv4.
func gid(dst, record []byte, at span) []byte {
	b := [16]byte(at.bytes(record))
	// Nearly every GID is link-local, and netip's search for the longest gap is slow.
	if binary.BigEndian.Uint64(b[:]) == uint64(mad.DefaultGIDPrefix) {
		guid := binary.BigEndian.Uint64(b[8:])
		dst = append(dst, "fe80:"...)
		if guid == 0 {
			return append(dst, ':')
		}
		for group := (bits.Len64(guid) - 1) / 16; group >= 0; group-- {
			dst = appendDigits(append(dst, ':'), guid>>uint(16*group)&0xffff, 1, lowerDigits)
		}
		return dst
	}
	if [12]byte(b[:]) == [12]byte{} && b[12]|b[13] != 0 {
		return netip.AddrFrom4([4]byte(b[12:])).AppendTo(append(dst, "::"...))
	}
	return netip.AddrFrom16(b).AppendTo(dst)
}

func proxyJoin(dst, record []byte, at span) []byte {
	return appendHex(dst, min(at.number(record)&proxyJoinBits, 1), 1, lowerDigits)
}

func graphicText(dst, record []byte, at span) []byte { return appendGraphic(dst, at.text(record)) }

// appendGraphic puts a space for whatever could act on a terminal or forge a line.
func appendGraphic(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			dst = append(dst, text[:size]...)
		} else {
			dst = append(dst, ' ')
		}
		text = text[size:]
	}
	return dst
}

func (l look) secret(s style) style {
	if l.showKeys {
		return s
	}
	return func(dst, _ []byte, _ span) []byte { return append(dst, "<not displayed>"...) }
}

// worded is the style of a field of up to 8 bits. It words each value once.
func worded(word func(n int) string) style {
	var words [256]string
	return func(dst, record []byte, at span) []byte {
		n := uint8(at.number(record))
		if words[n] == "" {
			words[n] = word(int(n))
		}
		return append(dst, words[n]...)
	}
}

// named looks a value up, and puts an unknown one in brackets after a word.
func named(unknown string, names ...string) style {
	return worded(func(n int) string {
		if n < len(names) && names[n] != "" {
			return names[n]
		}
		return unknown + "(" + strconv.Itoa(n) + ")"
	})
}

// choices words a set whose bits have these names.
func choices(set int, names []string) (text string) {
	for bit, name := range names {
		if set>>bit&1 != 0 {
			text += name + " or "
		}
	}
	if set == 0 || set>>len(names) != 0 {
		return text + "undefined (" + strconv.Itoa(set) + ")"
	}
	return text[:len(text)-len(" or ")]
}

// standardChoices marks a set of known bits that is not among the standard ones.
func standardChoices(names []string, standard ...int) style {
	return worded(func(set int) string {
		if set>>len(names) == 0 && !slices.Contains(standard, set) {
			return choices(set, names) + " (IBA extension)"
		}
		return choices(set, names)
	})
}

// oneOf names the one bit that should be set.
func oneOf(none string, names []string) style {
	byValue := make([]string, 1<<len(names))
	byValue[0] = none
	for bit, name := range names {
		byValue[1<<bit] = name
	}
	return named("undefined ", byValue...)
}

// capabilities follows a mask with a line for each bit that has a name.
func capabilities(names []string) style {
	return func(dst, record []byte, at span) []byte {
		mask := at.number(record)
		dst = appendHex(dst, mask, 1, lowerDigits)
		for ; mask != 0; mask &= mask - 1 {
			if bit := bits.TrailingZeros64(mask); bit < len(names) && names[bit] != "" {
				dst = append(append(dst, "\n\t\t\t\t"...), names[bit]...)
			}
		}
		return dst
	}
}
