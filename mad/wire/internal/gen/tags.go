package main

import (
	"errors"
	"fmt"
	"go/ast"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

const noMask = -1

type tag struct {
	offset, width     int
	firstBit, lastBit int // of the component mask
	alias             int
	name              string
	hex, secret       bool
}

// numbers parses several numbers and keeps the first error.
type numbers struct{ err error }

func (n *numbers) parse(text string) int {
	v, err := strconv.ParseUint(text, 0, 16)
	if err != nil && n.err == nil {
		n.err = fmt.Errorf("%q is not a 16-bit number", text)
	}
	return int(v)
}

func parseTag(field *ast.Field) (tag, error) {
	if field.Tag == nil || len(field.Names) > 1 {
		return tag{}, errors.New("needs a wire tag of its own")
	}
	options := strings.Split(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("wire"), ",")
	var n numbers
	offset, width, hasWidth := strings.Cut(options[0], ":")
	t := tag{offset: n.parse(offset), firstBit: noMask}
	if hasWidth {
		t.width = n.parse(width)
	}
	for _, option := range options[1:] {
		switch key, value, _ := strings.Cut(option, "="); key {
		case "mask":
			first, last, isRange := strings.Cut(value, "-")
			if !isRange {
				last = first
			}
			if t.firstBit, t.lastBit = n.parse(first), n.parse(last); t.firstBit > t.lastBit || t.lastBit > 63 {
				return tag{}, fmt.Errorf("mask %s is not within 0-63", value)
			}
		case "alias":
			t.alias = n.parse(value)
		case "name":
			t.name = value
		case "hex":
			t.hex = true
		case "secret":
			t.secret = true
		default:
			return tag{}, fmt.Errorf("unknown option %q", option)
		}
	}
	return t, n.err
}

func parseDirective(directive string) (*layout, error) {
	kind, options, _ := strings.Cut(directive, " ")
	l := &layout{isAttribute: kind == "attribute"}
	var n numbers
	for option := range strings.FieldsSeq(options) {
		switch key, value, _ := strings.Cut(option, "="); key {
		case "class":
			l.class = value
		case "id":
			l.id = n.parse(value)
		case "size":
			l.size = n.parse(value)
		case "query":
			l.query = value
		default:
			return nil, fmt.Errorf("unknown option %q", option)
		}
	}
	if n.err == nil && (l.size == 0 || kind != "layout" && (!l.isAttribute || l.id == 0)) {
		return nil, errors.New("want a layout with a size, or an attribute with an id and a size")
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
