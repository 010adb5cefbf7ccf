package wire

import "bytes"

// A Text is a node description or a service name. It ends at its first NUL, if
// it has one. Any host can choose its own, so it may hold anything.
type Text [64]byte

// TextOf returns the first 64 bytes of s.
func TextOf(s string) Text {
	var t Text
	copy(t[:], s)
	return t
}

// String returns the text unescaped. It need not be valid UTF-8.
func (t Text) String() string { return string(untilNUL(t[:])) }

// equal ignores what follows the NUL, where devices leave old text behind.
func (t *Text) equal(other *Text) bool { return bytes.Equal(untilNUL(t[:]), untilNUL(other[:])) }

func untilNUL(b []byte) []byte {
	text, _, _ := bytes.Cut(b, []byte{0})
	return text
}
