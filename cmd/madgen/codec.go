package main

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

func emitIDs(p *printer, layouts []*layout) {
	p.line("// The attribute identifiers. Each has its meaning only within its class.\nconst (")
	for _, l := range layouts {
		if l.isAttribute {
			p.line("Attr%s mad.AttrID = 0x%04x", l.name, l.id)
		}
	}
	p.line(")\n")
}

// emitHelpers gives another package the private functions that the codecs call in wire.
func emitHelpers(p *printer, _ []*layout) {
	p.line("func %s(name string, got, want int) error {", p.helper("errShort"))
	p.line("return fmt.Errorf(%q, mad.ErrMalformed, name, want, got)\n}\n", "%w: %s takes %d bytes, got %d")
	if bit := p.helper("bit"); strings.Contains(p.String(), bit+"(") {
		p.line("func %s(set bool) byte {\nif set {\nreturn 1\n}\nreturn 0\n}", bit)
	}
}

func emitCodecs(p *printer, layouts []*layout) {
	for _, l := range layouts {
		if l.isAttribute && p.inWire {
			p.line("// AttrID returns [Attr%s].\nfunc (*%[1]s) AttrID() mad.AttrID { return Attr%[1]s }\n", l.name)
		} else if l.isAttribute {
			p.line("// AttrID returns 0x%04x.\nfunc (*%s) AttrID() mad.AttrID { return 0x%04[1]x }\n", l.id, l.name)
		}
		p.line("// Size returns %d.\nfunc (*%s) Size() int { return %[1]d }\n", l.size, l.name)

		p.line("// Put encodes x as [%s] describes.\nfunc (x *%s) Put(b []byte) {", p.exported("Attribute"), l.name)
		p.line("w := (*[%d]byte)(b)\n*w = [%[1]d]byte{}", l.size)
		emitLeaves(p, l, emitPut)
		p.line("}\n")

		p.line("// Decode sets x from b as [%s] describes.\nfunc (x *%s) Decode(b []byte) error {", p.exported("Attribute"), l.name)
		p.line("if len(b) < %d {\nreturn %s(%q, len(b), %[1]d)\n}", l.size, p.helper("errShort"), l.name)
		if len(l.leaves) > 0 {
			p.line("w := (*[%d]byte)(b)", l.size)
		}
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
		case f.stride == 8 && f.width == 8 && f.offset%8 == 0 && (f.goType == "byte" || f.goType == "uint8") && strings.HasSuffix(f.path, "[i]"):
			f.path, f.goType = strings.TrimSuffix(f.path, "[i]"), fmt.Sprintf("[%d]byte", f.count)
			f.width, f.count, f.kind = 8*f.count, 0, kindBytes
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

func emitPut(p *printer, f *leaf) {
	value, goType := "x"+f.path, f.goType
	if f.kind == kindBool {
		value, goType = p.helper("bit")+"("+convert("bool", goType, value)+")", "uint8"
		if f.width > 8 {
			value, goType = "uint64("+value+")", "uint64"
		}
	}
	whole := f.offset%8 == 0 && f.width >= 8 && bits.OnesCount(uint(f.width)) == 1
	switch {
	case f.kind == kindBytes:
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
			if stop-start < 8 && f.kind != kindBool {
				part += fmt.Sprintf("&%#x", 1<<(stop-start)-1)
			}
			p.line("w[%s] |= %s%s", f.at(start), part, operation("<<", -stop&7))
		}
	}
}

func emitDecode(p *printer, f *leaf) {
	switch f.kind {
	case kindBytes:
		p.line("x%s = %s(w[%s:])", f.path, f.goType, f.at(f.offset))
	case kindBool:
		value, _ := f.load(f.offset, f.width)
		if f.alias != 0 {
			alias, _ := f.load(f.alias, 1)
			value += " != 0 || " + alias
		}
		p.line("x%s = %s != 0", f.path, value)
	default:
		value, goType := f.load(f.offset, f.width)
		value = convert(f.goType, goType, value)
		if spare := f.room - f.width; f.kind == kindSigned {
			value += operation("<<", spare) + operation(">>", spare) // extends the sign
		}
		p.line("x%s = %s", f.path, value)
	}
}

// load returns an expression that reads some bits with a single load where it can, and its type.
func (f *leaf) load(offset, width int) (expr, goType string) {
	end := offset + width
	span := (end+7)&^7 - offset&^7
	window := 1 << bits.Len(uint(span-1))
	// The window grows backwards, so that it stays within the encoding.
	start := offset&^7 + span - window
	switch {
	case start < 0:
		var octets []string
		for at := 0; at < end; at += 8 {
			octets = append(octets, fmt.Sprintf("%s(w[%s])%s", uintOf(window), f.at(at), operation("<<", start+window-8-at)))
		}
		expr = "(" + strings.Join(octets, " | ") + ")"
	case window > 8:
		expr = fmt.Sprintf("binary.BigEndian.Uint%d(w[%s:])", window, f.at(start))
	default:
		expr = fmt.Sprintf("w[%s]", f.at(start))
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
