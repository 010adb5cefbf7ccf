package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// A layout is a marked struct.
type layout struct {
	name, class, query string
	isAttribute        bool
	id, size           int
	leaves             []leaf
}

// A leaf is a field of a layout once nested structs are flattened. A field of
// an array of structs is a list, whose stride is the size of the struct.
type leaf struct {
	goName, name  string
	path          string // from the layout; a list's has "[i]" in it
	goType        string // of one element
	offset, width int
	count, stride int    // for a list
	mask          uint64 // for a list, that of its first element
	alias         int
	style, names  string // wire's identifiers
	secret        bool
	selector      *leaf
	kind          kind
	room          int // the bits of the Go type
	pos           token.Pos
}

type kind uint8

const (
	kindUnsigned kind = iota
	kindSigned
	kindBool
	kindBytes
)

// element returns the leaf that stands for one element of a list.
func (f *leaf) element(i int) leaf {
	e := *f
	e.path = strings.Replace(f.path, "[i]", fmt.Sprintf("[%d]", i), 1)
	e.offset, e.mask, e.count = f.offset+i*f.stride, f.mask<<i, 0
	return e
}

// elements returns those of a list, or else the leaf itself.
func (f *leaf) elements() []leaf {
	all := make([]leaf, max(f.count, 1))
	for i := range all {
		all[i] = f.element(i)
	}
	return all
}

// methods are those that madgen declares, which no field may be named after.
var methods = []string{"AttrID", "Size", "Put", "Decode", "Fields"}

// layouts returns the marked structs, or the first error of each.
func (s *source) layouts() ([]*layout, error) {
	var layouts []*layout
	var errs []error
	for _, marked := range s.marked {
		l, err := s.layout(marked)
		layouts, errs = append(layouts, l), append(errs, err)
	}
	return layouts, errors.Join(errs...)
}

func (s *source) layout(marked markedType) (*layout, error) {
	l, err := parseDirective(strings.TrimPrefix(marked.directive.Text, directivePrefix), s.inWire)
	if err != nil {
		return nil, s.errorAt(marked.directive.Pos(), "%s: %w", marked.name, err)
	}
	l.name = marked.name
	var fields *types.Struct
	if object := s.pkg.Scope().Lookup(l.name); object != nil {
		if named, ok := object.Type().(*types.Named); ok && named.TypeParams() == nil {
			fields, _ = named.Underlying().(*types.Struct)
		}
	}
	if fields == nil {
		return nil, s.errorAt(marked.directive.Pos(), "%s: want a struct type with no type parameters", l.name)
	}
	for field := range fields.Fields() {
		if slices.Contains(methods, field.Name()) {
			return nil, s.errorAt(field.Pos(), "field %s: a generated method has that name", field.Name())
		}
	}
	firstBit := noMask
	if l.query != "" {
		firstBit = 0
	}
	if l.leaves, err = s.flatten(fields, leaf{}, firstBit); err != nil {
		return nil, err
	}
	for i := 1; i < len(l.leaves); i++ {
		if previous := &l.leaves[i-1]; s.inWire && previous.goType == "Selector" {
			l.leaves[i].selector = previous
		}
	}
	return l, s.check(l)
}

// flatten returns the leaves of a struct that lies where parent says, and
// whose mask bits count from firstBit.
func (s *source) flatten(fields *types.Struct, parent leaf, firstBit int) ([]leaf, error) {
	var leaves []leaf
	for i := range fields.NumFields() {
		field := fields.Field(i)
		if field.Name() == "_" {
			continue
		}
		f := parent
		f.goName, f.path = field.Name(), parent.path+"."+field.Name()
		if field.Pkg() == s.pkg {
			f.pos = field.Pos() // or else the place where the user's struct names the imported one
		} else if !field.Exported() {
			return nil, s.errorAt(f.pos, "field %s: its type has the unexported field %s", parent.goName, f.goName)
		}
		t, err := parseTag(fields.Tag(i), s.inWire || field.Pkg().Path() == wirePath)
		if err != nil {
			return nil, s.errorAt(f.pos, "field %s: %w", f.goName, err)
		}
		found, err := s.field(f, field.Type(), t, firstBit)
		if err != nil {
			return nil, err
		}
		leaves = append(leaves, found...)
	}
	return leaves, nil
}

// field returns the leaves of one field. Its f starts with the name, the offset and the list of the enclosing struct.
func (s *source) field(f leaf, goType types.Type, t tag, firstBit int) ([]leaf, error) {
	if t.alias != 0 {
		f.alias = f.offset + t.alias
	}
	f.offset, f.mask, f.secret = f.offset+t.offset, 0, f.secret || t.secret
	if firstBit == noMask || t.firstBit == noMask {
		firstBit = noMask
	} else {
		firstBit += t.firstBit
		f.mask = (1<<(t.lastBit-t.firstBit+1) - 1) << firstBit
	}
	_, isNamed := types.Unalias(goType).(*types.Named)
	array, isList := goType.Underlying().(*types.Array)
	if isList = isList && (!isByte(array.Elem()) || !t.hex && !isNamed); isList {
		if array.Len() < 1 || array.Len() > maxBits || f.count != 0 {
			return nil, s.errorAt(f.pos, "field %s: an array needs 1 to %d elements, and cannot lie within another", f.goName, maxBits)
		}
		f.path, f.count, goType = f.path+"[i]", int(array.Len()), array.Elem()
	}
	f.kind, f.room = measure(goType)
	f.width = cmp.Or(t.width, f.room)
	if isList {
		f.stride = f.width
	}
	if nested, ok := goType.Underlying().(*types.Struct); ok {
		if isList && f.stride == 0 {
			return nil, s.errorAt(f.pos, "field %s: an array of structs needs the width of one, as in \"%d:64\"", f.goName, t.offset)
		}
		if t.name != "" {
			f.name += t.name + "_"
		}
		return s.flatten(nested, f, firstBit)
	}
	f.name += cmp.Or(t.name, snakeCase(f.goName))
	f.goType = s.spell(types.Unalias(goType))
	if err := s.checkType(&f, goType); err != nil {
		return nil, s.errorAt(f.pos, "field %s: %w", f.goName, err)
	}
	f.secret = f.secret || f.goType == "mad.Key"
	f.style, f.names = s.style(&f, t.hex)
	return []leaf{f}, nil
}

func (s *source) checkType(f *leaf, goType types.Type) error {
	switch {
	case goType.Underlying() == types.Typ[types.Invalid] && len(s.problems) > 0:
		return fmt.Errorf("its type is unknown: %s", s.problemAt(f.pos))
	case f.room == 0:
		return fmt.Errorf("type %s cannot be encoded: want a bool, an integer of a fixed size, a struct or an array", f.goType)
	case f.kind == kindBool && f.width > 64, f.kind != kindBool && f.width > f.room, f.kind == kindBytes && f.width != f.room:
		return fmt.Errorf("type %s cannot be %d bits wide", f.goType, f.width)
	}
	return nil
}

func isByte(t types.Type) bool { return types.Identical(t, types.Typ[types.Byte]) }

// measure returns the kind and the natural width of a type, which is 0 if it cannot be a leaf.
func measure(goType types.Type) (kind, int) {
	switch t := goType.Underlying().(type) {
	case *types.Array:
		if isByte(t.Elem()) && t.Len() > 0 && t.Len() <= maxSize {
			return kindBytes, 8 * int(t.Len())
		}
	case *types.Basic:
		switch k := t.Kind(); {
		case k == types.Bool:
			return kindBool, 1
		case k >= types.Int8 && k <= types.Int64:
			return kindSigned, 8 << (k - types.Int8)
		case k >= types.Uint8 && k <= types.Uint64:
			return kindUnsigned, 8 << (k - types.Uint8)
		}
	}
	return 0, 0
}

var (
	// typeStyles hold in every package, and wireStyles only within wire.
	typeStyles = map[string]string{
		"mad.GID": "styleGID", "mad.GUID": "styleHex", "mad.GIDPrefix": "styleHex", "mad.Key": "styleHex",
		"mad.PKey": "styleHex", "wire.Text": "styleText",
	}
	wireStyles = map[string]string{"Text": "styleText", "MTU": "styleMTU", "Rate": "styleRate", "Width": "styleWidth"}
)

func (s *source) style(f *leaf, hex bool) (style, names string) {
	stem := strings.ToLower(strings.TrimPrefix(f.goType, "mad."))
	values, flags := s.variables[stem+"names"], s.variables[stem+"flags"]
	switch {
	case typeStyles[f.goType] != "":
		return typeStyles[f.goType], ""
	case s.inWire && wireStyles[f.goType] != "":
		return wireStyles[f.goType], values + flags
	case f.kind == kindBool:
		return "styleBool", ""
	case f.kind == kindBytes:
		return "styleBytes", ""
	case hex:
		return "styleHex", ""
	case f.kind == kindSigned:
		return "styleSigned", ""
	case values != "":
		return "styleEnum", values
	case flags != "":
		return "styleFlags", flags
	}
	return "styleDecimal", ""
}

// check refuses a layout whose fields collide, or that the emitters cannot encode.
func (s *source) check(l *layout) error {
	owners := make([]string, 8*l.size)
	var names []string
	var masked uint64
	for _, f := range l.leaves {
		if slices.Contains(names, f.name) {
			return s.errorAt(f.pos, "two fields are named %s: give one, or its struct, the option name=", f.name)
		}
		names = append(names, f.name)
		if by := f.selector; by != nil && (by.offset+2 != f.offset || by.mask<<1 != f.mask) {
			return s.errorAt(f.pos, "%s must directly follow its selector, on the wire and in the mask", f.goName)
		}
		for i := range max(f.count, 1) {
			e := f.element(i)
			if masked&e.mask != 0 {
				return s.errorAt(f.pos, "%s shares a mask bit with another field", e.goName)
			}
			masked |= e.mask
			if err := e.claim(owners); err != nil {
				return s.errorAt(f.pos, "%w", err)
			}
		}
	}
	return nil
}

// claim marks the leaf's bits as its own.
func (f *leaf) claim(owners []string) error {
	if f.offset+f.width > len(owners) {
		return fmt.Errorf("%s ends past the size of %d bytes, at bit %d", f.goName, len(owners)/8, f.offset+f.width)
	}
	if f.offset%8 != 0 && (f.offset%8+f.width > 64 || f.kind == kindBytes) {
		return fmt.Errorf("%s is too wide to start within a byte", f.goName)
	}
	for at := f.offset; at < f.offset+f.width; at++ {
		if owners[at] != "" {
			return fmt.Errorf("%s overlaps %s at bit %d (offsets are in bits)", f.goName, owners[at], at)
		}
		owners[at] = f.goName
	}
	return nil
}
