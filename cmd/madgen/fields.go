package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func emitFields(p *printer, layouts []*layout) {
	for _, l := range layouts {
		p.line("// Fields describes the encoding. The slice is shared: do not change it.")
		p.line("func (*%s) Fields() []%s { return fieldsOf%[1]s }\n\nvar fieldsOf%[1]s = []%[2]s{", l.name, p.exported("Field"))
		for _, f := range l.leaves {
			if p.inWire {
				p.line("{%s},", fieldLiteral(&f))
				continue
			}
			p.line("wire.GeneratedField(wire.Field{Name: %q, Offset: %d, Width: %d, Len: %d, Secret: %t}, %q, %d),",
				f.name, f.offset, f.width, f.count, f.secret, strings.ToLower(strings.TrimPrefix(f.style, "style")), f.stride)
		}
		p.line("}\n")
	}
}

func emitDescriptors(p *printer, layouts []*layout) {
	byClass := func(a, b *layout) int { return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.id, b.id)) }
	p.line("var descriptors = []Descriptor{")
	for _, l := range slices.SortedStableFunc(slices.Values(layouts), byClass) {
		class := "0"
		if l.class != "" {
			class = "mad.Class" + l.class
		}
		if l.isAttribute {
			p.line("{%q, %s, Attr%[1]s, %[3]d, func() Attribute { return new(%[1]s) }},", l.name, class, l.size)
		}
	}
	p.line("}\n")
}

func emitNames(p *printer, layouts []*layout) {
	p.line("// standardAttrName takes class 0 for the attributes that the classes share.")
	p.line("func standardAttrName(class Class, attr AttrID) string {\nswitch {")
	for _, l := range layouts {
		class := "0"
		if l.class != "" {
			class = "Class" + l.class
		}
		if l.isAttribute {
			p.line("case class == %s && attr == 0x%04x:\nreturn %q", class, l.id, l.name)
		}
	}
	p.line("}\nreturn \"\"\n}")
}

func fieldLiteral(f *leaf) string {
	var mask uint64
	for _, e := range f.elements() {
		mask |= e.mask
	}
	parts := []string{fmt.Sprintf("Name: %q, Offset: %d, Width: %d, style: %s", f.name, f.offset, f.width, f.style)}
	addIf := func(present bool, part string) {
		if present {
			parts = append(parts, part)
		}
	}
	addIf(mask != 0, fmt.Sprintf("Mask: %#x", mask))
	addIf(f.count != 0, fmt.Sprintf("Len: %d, stride: %d", f.count, f.stride))
	addIf(f.secret, "Secret: true")
	addIf(f.selector != nil, "selected: true")
	addIf(f.alias != 0, fmt.Sprintf("alias: %d", f.alias))
	addIf(f.names != "", "names: &"+f.names)
	return strings.Join(parts, ", ")
}
