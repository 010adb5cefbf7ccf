package wire

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// enumNames names the values of an enumeration by index. A gap is "".
type enumNames []string

// appendName writes a value that has no name in hexadecimal, where it cannot
// be mistaken for a name that is a number.
func (n enumNames) appendName(dst []byte, v uint64) []byte {
	if v < uint64(len(n)) && n[v] != "" {
		return append(dst, n[v]...)
	}
	return appendHex(dst, v, 2)
}

func (n enumNames) name(v uint8) string {
	if int(v) < len(n) && n[v] != "" {
		return n[v]
	}
	return fmt.Sprintf("0x%02x", v)
}

// value finds a name whatever its letter case and spacing.
func (n enumNames) value(name string) (uint64, bool) {
	name = withoutSpaces(name)
	i := slices.IndexFunc(n, func(s string) bool { return s != "" && strings.EqualFold(withoutSpaces(s), name) })
	return uint64(i), i >= 0
}

func (n enumNames) list() string {
	return strings.Join(slices.DeleteFunc(slices.Clone(n), func(s string) bool { return s == "" }), ", ")
}

// appendFlags takes n as the names of bits, and joins those of v with "|".
func (n enumNames) appendFlags(dst []byte, v uint64) []byte {
	if v == 0 || v>>len(n) != 0 {
		return appendHex(dst, v, 2)
	}
	for i, name := range n {
		if v>>i&1 != 0 {
			dst = append(append(dst, name...), '|')
		}
	}
	return dst[:len(dst)-1]
}

// flags reads the names that appendFlags joined.
func (n enumNames) flags(text string) (uint64, bool) {
	var v uint64
	for name := range strings.SplitSeq(text, "|") {
		i, ok := n.value(name)
		if !ok {
			return 0, false
		}
		v |= 1 << i
	}
	return v, true
}

func withoutSpaces(s string) string { return strings.Join(strings.Fields(s), "") }

// appendHex appends 0x and at least the given number of digits.
func appendHex(dst []byte, v uint64, digits int) []byte {
	dst = append(dst, "0x"...)
	for ; digits > 1 && v>>(4*(digits-1)) == 0; digits-- {
		dst = append(dst, '0')
	}
	return strconv.AppendUint(dst, v, 16)
}
