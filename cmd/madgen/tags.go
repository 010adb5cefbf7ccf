package main

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

const (
	noMask  = -1
	maxSize = 0xffff // bytes
	maxBits = 8 * maxSize
)

type tag struct {
	offset, width     int
	firstBit, lastBit int // of the component mask
	alias             int
	name              string
	hex, secret       bool
}

// numbers parses several numbers and keeps the first error.
type numbers struct{ err error }

func (n *numbers) parse(text string, least, most int) int {
	// A leading zero pads a column of offsets, and does not mean octal.
	digits, base := text, 10
	if hex, ok := strings.CutPrefix(text, "0x"); ok {
		digits, base = hex, 16
	}
	v, err := strconv.ParseUint(digits, base, 31)
	if (err != nil || int(v) < least || int(v) > most) && n.err == nil {
		n.err = fmt.Errorf("%q is not a number from %d to %d", text, least, most)
	}
	return int(v)
}

func parseTag(structTag string, inWire bool) (tag, error) {
	text, ok := reflect.StructTag(structTag).Lookup("wire")
	if !ok {
		return tag{}, errors.New(`needs a wire tag with its offset in bits, such as wire:"0"`)
	}
	options := strings.Split(text, ",")
	var n numbers
	offset, width, hasWidth := strings.Cut(options[0], ":")
	t := tag{offset: n.parse(offset, 0, maxBits), firstBit: noMask}
	if hasWidth {
		t.width = n.parse(width, 1, maxBits)
	}
	for _, option := range options[1:] {
		key, value, _ := strings.Cut(option, "=")
		if !inWire && (key == "mask" || key == "alias") {
			return tag{}, fmt.Errorf("option %s is only for package wire", key)
		}
		switch key {
		case "mask":
			first, last, isRange := strings.Cut(value, "-")
			if !isRange {
				last = first
			}
			if t.firstBit, t.lastBit = n.parse(first, 0, maxBits), n.parse(last, 0, maxBits); t.firstBit > t.lastBit || t.lastBit > 63 {
				return tag{}, fmt.Errorf("mask %s is not within 0-63", value)
			}
		case "alias":
			t.alias = n.parse(value, 1, maxBits)
		case "name":
			t.name = value
		case "hex":
			t.hex = true
		case "secret":
			t.secret = true
		default:
			return tag{}, fmt.Errorf("unknown option %q: want hex, secret or name=", option)
		}
	}
	return t, n.err
}

func parseDirective(directive string, inWire bool) (*layout, error) {
	kind, options, _ := strings.Cut(directive, " ")
	l := &layout{isAttribute: kind == "attribute"}
	var n numbers
	for option := range strings.FieldsSeq(options) {
		key, value, _ := strings.Cut(option, "=")
		if !inWire && (key == "class" || key == "query") {
			return nil, fmt.Errorf("option %s is only for package wire", key)
		}
		switch key {
		case "class":
			l.class = value
		case "id":
			l.id = n.parse(value, 1, 0xffff)
		case "size":
			l.size = n.parse(value, 1, maxSize)
		case "query":
			l.query = value
		default:
			return nil, fmt.Errorf("unknown option %q: want id= and size=", option)
		}
	}
	if n.err == nil && (l.size == 0 || kind != "layout" && (!l.isAttribute || l.id == 0)) {
		return nil, errors.New("want //wire:attribute id=N size=BYTES, or //wire:layout size=BYTES")
	}
	return l, n.err
}

var (
	// oddWords are the words whose capitals would mislead wordStart.
	oddWords  = strings.NewReplacer("PKey", "Pkey", "QKey", "Qkey", "QoS", "Qos", "LIDs", "Lids", "GUIDs", "Guids", "GIDs", "Gids", "VLs", "Vls")
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
)

func snakeCase(goName string) string {
	return strings.ToLower(wordStart.ReplaceAllString(oddWords.Replace(goName), "$1${3}_$2$4"))
}
