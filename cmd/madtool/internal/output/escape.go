package output

import (
	"encoding/hex"
	"unicode"
	"unicode/utf8"
)

// A byteSet holds the bytes that a format can write as they are.
type byteSet [256]bool

func printableASCIIExcept(special string) *byteSet {
	var s byteSet
	for b := ' '; b <= '~'; b++ {
		s[b] = true
	}
	for _, b := range []byte(special) {
		s[b] = false
	}
	return &s
}

func (s *byteSet) hasAll(text []byte) bool {
	for _, b := range text {
		if !s[b] {
			return false
		}
	}
	return true
}

// nextRune decodes the start of text. It is not safe if it is invalid UTF-8, or
// could act on a terminal or hide in it, as controls and bidirectional marks do.
func nextRune(text []byte) (r rune, size int, safe bool) {
	r, size = utf8.DecodeRune(text)
	return r, size, unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1)
}

// appendEscaped writes each unsafe byte as \xNN and doubles backslashes, so that the text can be recovered.
func appendEscaped(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size, safe := nextRune(text)
		switch {
		case !safe:
			dst = appendByteEscapes(dst, text[:size])
		case r == '\\':
			dst = append(dst, `\\`...)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}

func appendByteEscapes(dst, text []byte) []byte {
	for i := range text {
		dst = hex.AppendEncode(append(dst, `\x`...), text[i:i+1])
	}
	return dst
}

// Message makes a diagnostic safe for a terminal. It keeps line breaks, tabs
// and backslashes, so names within it should be quoted with %q.
func Message(message string) string {
	var dst []byte
	for text := []byte(message); len(text) > 0; {
		r, size, safe := nextRune(text)
		if safe || r == '\n' || r == '\t' {
			dst = append(dst, text[:size]...)
		} else {
			dst = appendByteEscapes(dst, text[:size])
		}
		text = text[size:]
	}
	return string(dst)
}
