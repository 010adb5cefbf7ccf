package main

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

func emitCodecs(p *printer, layouts []*layout) {
	p.imports("encoding/binary")
	p.line("// The attribute identifiers. Each has its meaning only within its class.\nconst (")
	for _, l := range layouts {
		if l.isAttribute {
			p.line("Attr%s mad.AttrID = 0x%04x", l.name, l.id)
		}
	}
	p.line(")\n")
	for _, l := range layouts {
		if l.isAttribute {
			p.line("// AttrID returns [Attr%s].\nfunc (*%[1]s) AttrID() mad.AttrID { return Attr%[1]s }\n", l.name)
		}
		p.line("// Size returns %d.\nfunc (*%s) Size() int { return %[1]d }\n", l.size, l.name)

		p.line("// Put encodes x as [Attribute] describes.\nfunc (x *%s) Put(b []byte) {", l.name)
		p.line("w := (*[%d]byte)(b)\n*w = [%[1]d]byte{}", l.size)
		emitLeaves(p, l, emitPut)
		p.line("}\n")

		p.line("// Decode sets x from b as [Attribute] describes.\nfunc (x *%s) Decode(b []byte) error {", l.name)
		p.line("if len(b) < %d {\nreturn errShort(%q, len(b), %[1]d)\n}\nw := (*[%[1]d]byte)(b)", l.size, l.name)
		emitLeaves(p, l, emitDecode)
		p.line("return nil\n}\n")
	}
}

// emitLeaves loops over the lists whose elements are whole bytes apart, and unrolls the others.
func emitLeaves(p *printer, l *layout, emit func(*printer, *leaf)) {
	for _, f := range l.leaves {
		switch {
		case f.count == 0 || f.stride%8 != 0:
			for _, e := range f.elements() {
				emit(p, &e)
			}
		case f.stride == 8 && f.width == 8 && basicBits[f.goType] == 8 && strings.HasSuffix(f.path, "[i]"):
			f.path, f.goType = strings.TrimSuffix(f.path, "[i]"), fmt.Sprintf("[%d]byte", f.count)
			f.width, f.count, f.style = 8*f.count, 0, "styleBytes"
			emit(p, &f)
		default:
			p.line("for i := range %d {", f.count)
			emit(p, &f)
			p.line("}")
		}
	}
}

// at returns the index of the byte that holds the given bit, in a list's element i.
func (f *leaf) at(bit int) string {
	if f.count == 0 {
		return strconv.Itoa(bit / 8)
	}
	return fmt.Sprintf("%d+%d*i", bit/8, f.stride/8)
}

func (f *leaf) isArray() bool { return f.isBytes() || f.style == "styleBytes" }

func emitPut(p *printer, f *leaf) {
	value, goType := "x"+f.path, f.goType
	if goType == "bool" {
		value, goType = "bit("+value+")", "uint8"
	}
	whole := f.offset%8 == 0 && f.width >= 8 && bits.OnesCount(uint(f.width)) == 1
	switch {
	case f.isArray():
		p.line("*(*%s)(w[%s:]) = %s", goType, f.at(f.offset), value)
	case whole && f.width == 8:
		p.line("w[%s] = %s", f.at(f.offset), convert("uint8", goType, value))
	case whole:
		p.line("binary.BigEndian.PutUint%d(w[%s:], %s)", f.width, f.at(f.offset), convert(uintOf(f.width), goType, value))
	default:
		end := f.offset + f.width
		for start := f.offset; start < end; start = start&^7 + 8 {
			stop := min(end, start&^7+8)
			part := convert("uint8", goType, value+operation(">>", end-stop))
			if stop-start < 8 && f.goType != "bool" {
				part += fmt.Sprintf("&%#x", 1<<(stop-start)-1)
			}
			p.line("w[%s] |= %s%s", f.at(start), part, operation("<<", -stop&7))
		}
	}
}

func emitDecode(p *printer, f *leaf) {
	switch {
	case f.isArray():
		p.line("x%s = %s(w[%s:])", f.path, f.goType, f.at(f.offset))
	case f.goType == "bool":
		value, _ := f.load(f.offset, f.width)
		if f.alias != 0 {
			alias, _ := f.load(f.alias, 1)
			value += " != 0 || " + alias
		}
		p.line("x%s = %s != 0", f.path, value)
	default:
		value, goType := f.load(f.offset, f.width)
		p.line("x%s = %s", f.path, convert(f.goType, goType, value))
	}
}

// load returns an expression that reads some bits with a single load, and its type.
func (f *leaf) load(offset, width int) (expr, goType string) {
	end := offset + width
	span := (end+7)&^7 - offset&^7
	window := 1 << bits.Len(uint(span-1))
	// The window grows backwards where it can, so that it stays within the encoding.
	start := max(offset&^7+span-window, 0)
	expr = fmt.Sprintf("w[%s]", f.at(start))
	if window > 8 {
		expr = fmt.Sprintf("binary.BigEndian.Uint%d(w[%s:])", window, f.at(start))
	}
	expr += operation(">>", start+window-end)
	if offset > start {
		expr += fmt.Sprintf("&%#x", uint64(1)<<width-1)
	}
	return expr, uintOf(window)
}

func uintOf(width int) string { return "uint" + strconv.Itoa(width) }

func convert(to, from, expr string) string {
	if to == from {
		return expr
	}
	return to + "(" + expr + ")"
}

func operation(shift string, by int) string {
	if by == 0 {
		return ""
	}
	return shift + strconv.Itoa(by)
}
