package wire

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/mad"
)

// Parse sets the field from the text that [Field.AppendText] writes. It also
// reads numbers in C syntax, names in any letter case, and rates such as "100",
// "100G" or "4xEDR". The raw code of a rate or a width needs its 0x. Elements
// missing from the end of a list are zero. On an error nothing is changed.
func (f Field) Parse(encoded []byte, text string) error {
	if f.Len == 0 {
		return f.parseValue(encoded, text)
	}
	if n := strings.Count(text, ",") + 1; n > f.Len {
		return fmt.Errorf("%s: got %d values, want at most %d", f.Name, n, f.Len)
	}
	scratch := slices.Clone(encoded)
	for i := range f.Len {
		setBits(scratch, f.Offset+i*f.stride, f.Width, 0)
	}
	for i, item := range strings.Split(text, ",") {
		if err := f.Index(i).Parse(scratch, item); err != nil {
			return err
		}
	}
	copy(encoded, scratch)
	return nil
}

// Constrain is [Field.Parse] for the record of a query. It also sets the
// field's [Selector], if it has one, to exactly, and returns the bits that the
// query's mask needs.
func (f Field) Constrain(encoded []byte, text string) (Mask, error) {
	if err := f.Parse(encoded, text); err != nil {
		return 0, err
	}
	if !f.selected {
		return f.Mask, nil
	}
	setBits(encoded, f.Offset-2, 2, uint64(SelectorExactly))
	return f.Mask | f.Mask>>1, nil
}

func (f *Field) parseValue(encoded []byte, text string) error {
	if f.store(encoded, text) {
		return nil
	}
	if f.Secret {
		return fmt.Errorf("%s: want %s", f.Name, f.syntax())
	}
	return fmt.Errorf("%s: got %.80q, want %s", f.Name, text, f.syntax())
}

// store reports whether text is valid, and writes it only then.
func (f *Field) store(encoded []byte, text string) bool {
	if f.Width > 64 || f.style == styleBytes {
		value, ok := f.parseBytes(text)
		if ok {
			dst := f.bytes(encoded)
			clear(dst[copy(dst, value):])
		}
		return ok
	}
	v, ok := f.parseNumber(strings.ToLower(strings.TrimSpace(text)))
	if !ok || v>>f.Width != 0 {
		return false
	}
	setBits(encoded, f.Offset, f.Width, v)
	if f.alias != 0 {
		setBits(encoded, f.alias, 1, 0)
	}
	return true
}

func (f *Field) parseBytes(text string) ([]byte, bool) {
	switch f.style {
	case styleText:
		return []byte(text), len(text) <= f.Width/8 && !strings.Contains(text, "\x00")
	case styleGID:
		gid, err := mad.ParseGID(strings.TrimSpace(text))
		return gid[:], err == nil
	}
	value, err := hex.DecodeString(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "0x"))
	return value, err == nil && len(value) == f.Width/8
}

// parseNumber takes text in lower case.
func (f *Field) parseNumber(text string) (uint64, bool) {
	if strings.HasPrefix(text, "0x") && f.style != styleBool {
		return parseC(text)
	}
	switch f.style {
	case styleBool:
		set, err := strconv.ParseBool(text)
		return uint64(bit(set)), err == nil
	case styleSigned:
		v, err := strconv.ParseInt(text, 0, 64)
		return uint64(v) & (1<<f.Width - 1), err == nil && f.signed(uint64(v)) == v
	case styleRate:
		return parseRate(text)
	case styleWidth:
		return f.names.flags(strings.TrimSuffix(text, "x") + "x")
	case styleFlags:
		if v, ok := f.names.flags(text); ok {
			return v, true
		}
	case styleEnum, styleMTU:
		if v, ok := f.names.value(text); ok {
			return v, true
		}
	case styleHex:
		// Sixteen digits are a GUID as other tools print it, never an octal number.
		if f.Width == 64 && (len(text) == 16 || strings.Contains(text, ":")) {
			guid, err := mad.ParseGUID(text)
			return uint64(guid), err == nil
		}
	}
	return parseC(text)
}

func parseC(text string) (uint64, bool) {
	v, err := strconv.ParseUint(text, 0, 64)
	return v, err == nil
}

func parseRate(text string) (uint64, bool) {
	if link, err := ParseLinkRate(text); err == nil {
		return uint64(link.Rate()), true
	}
	number, unit, _ := strings.Cut(text, "g")
	code, known := rateNames.value(number + "Gb/s")
	return code, known && slices.Contains([]string{"", "b", "b/s", "bps", "b/sec"}, unit)
}

// syntax says what Parse accepts.
func (f *Field) syntax() string {
	largest := uint64(1)<<f.Width - 1
	switch f.style {
	case styleBool:
		return "true or false"
	case styleSigned:
		return fmt.Sprintf("a number from -%d to %d", largest/2+1, largest/2)
	case styleHex:
		return fmt.Sprintf("a number from 0 to %#x", largest)
	case styleEnum, styleMTU, styleRate:
		return fmt.Sprintf("one of %s, or a code from 0x0 to %#x", f.names.list(), largest)
	case styleFlags, styleWidth:
		return fmt.Sprintf("any of %s joined by |, or a code from 0x0 to %#x", f.names.list(), largest)
	case styleGID:
		return "a GID in IPv6 notation, such as fe80::2:c903:0:1"
	case styleText:
		return fmt.Sprintf("at most %d bytes, with no NUL", f.Width/8)
	case styleBytes:
		return fmt.Sprintf("%d hexadecimal digits", f.Width/4)
	}
	return fmt.Sprintf("a number from 0 to %d", largest)
}
