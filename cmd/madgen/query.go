package main

import "fmt"

func emitQueries(p *printer, layouts []*layout) {
	for _, l := range layouts {
		if l.query != "" {
			emitComponents(p, l)
			emitMatches(p, l)
			emitMerge(p, l)
		}
	}
}

// components returns the leaves that a query can name; a selector goes with its value.
func (l *layout) components() []leaf {
	var found []leaf
	for _, f := range l.leaves {
		if f.mask != 0 && f.goType != "Selector" {
			found = append(found, f)
		}
	}
	return found
}

func emitComponents(p *printer, l *layout) {
	// The values stay out of the exported declarations, which go doc prints whole.
	p.line("// %s makes conditions on [%s].\nvar %[1]s = componentsOf%[1]s\n", l.query, l.name)
	p.line("// %sComponents lists the fields by which a query can select [%s].\ntype %[1]sComponents struct {", l.query, l.name)
	for _, f := range l.components() {
		p.line("%s %s", f.goName, componentType(l, &f))
	}
	p.line("}\n\nvar componentsOf%s = %[1]sComponents{", l.query)
	for _, f := range l.components() {
		if f.count == 0 {
			p.line("%s: %s%s,", f.goName, componentType(l, &f), componentLiteral(l, &f))
			continue
		}
		p.line("%s: %s{", f.goName, componentType(l, &f))
		for _, e := range f.elements() {
			p.line("%s,", componentLiteral(l, &e))
		}
		p.line("},")
	}
	p.line("}\n")
}

func componentType(l *layout, f *leaf) string {
	component := fmt.Sprintf("Component[%s, %s]", l.name, f.goType)
	switch {
	case f.selector != nil:
		return "Range" + component
	case f.count != 0:
		return fmt.Sprintf("[%d]%s", f.count, component)
	}
	return component
}

func componentLiteral(l *layout, f *leaf) string {
	if s := f.selector; s != nil {
		return fmt.Sprintf("{%#x, %#x, func(s Selector, v %s) (x %s) { x%s, x%s = s, v; return }, merge%[4]s}",
			f.mask, s.mask, f.goType, l.name, s.path, f.path)
	}
	return fmt.Sprintf("{%#x, func(v %s) (x %s) { x%s = v; return }, merge%[3]s}", f.mask, f.goType, l.name, f.path)
}

func emitMatches(p *printer, l *layout) {
	p.line("// Matches reports whether x answers a query, as [Record] describes.")
	p.line("func (x *%s) Matches(want *%[1]s, mask Mask) bool {\nswitch {", l.name)
	for _, f := range l.components() {
		for _, e := range f.elements() {
			p.line("case mask&%#x != 0 && %s:", e.mask, mismatch(&e))
		}
	}
	p.line("default:\nreturn true\n}\nreturn false\n}\n")
}

func mismatch(f *leaf) string {
	switch {
	case f.selector != nil:
		order := fmt.Sprintf("cmp.Compare(x%s, want%[1]s)", f.path)
		if f.goType == "Rate" {
			order = fmt.Sprintf("x%s.order(want%[1]s)", f.path)
		}
		return fmt.Sprintf("!want%s.admits(mask&%#x != 0, %s)", f.selector.path, f.selector.mask, order)
	case f.goType == "Text":
		return fmt.Sprintf("!x%s.equal(&want%[1]s)", f.path)
	}
	return fmt.Sprintf("x%s != want%[1]s", f.path)
}

func emitMerge(p *printer, l *layout) {
	p.line("func merge%s(dst, src %[1]s, mask Mask) %[1]s {", l.name)
	for _, f := range l.leaves {
		for _, e := range f.elements() {
			if e.mask != 0 {
				p.line("if mask&%#x != 0 {\ndst%s = src%[2]s\n}", e.mask, e.path)
			}
		}
	}
	p.line("return dst\n}\n")
}
