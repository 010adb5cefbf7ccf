package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strconv"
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
}

func (f *leaf) isBytes() bool { return f.width > 64 }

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

func readSchema(dir string) ([]*layout, error) {
	src, err := readSource(dir)
	if err != nil {
		return nil, err
	}
	var layouts []*layout
	for _, marked := range src.marked {
		l, err := src.layout(marked)
		if err != nil {
			return nil, fmt.Errorf("%v: %s: %w", src.files.Position(marked.spec.Pos()), marked.spec.Name, err)
		}
		layouts = append(layouts, l)
	}
	return layouts, nil
}

func (s *source) layout(marked markedType) (*layout, error) {
	l, err := parseDirective(marked.directive)
	if err != nil {
		return nil, err
	}
	l.name = marked.spec.Name.Name
	fields, ok := marked.spec.Type.(*ast.StructType)
	if !ok {
		return nil, errors.New("not a struct")
	}
	firstBit := noMask
	if l.query != "" {
		firstBit = 0
	}
	if l.leaves, err = s.flatten(fields, leaf{}, firstBit); err != nil {
		return nil, err
	}
	for i := 1; i < len(l.leaves); i++ {
		if previous := &l.leaves[i-1]; previous.goType == "Selector" {
			l.leaves[i].selector = previous
		}
	}
	return l, l.check()
}

// flatten returns the leaves of a struct that lies where parent says, and
// whose mask bits count from firstBit.
func (s *source) flatten(fields *ast.StructType, parent leaf, firstBit int) ([]leaf, error) {
	var leaves []leaf
	for _, field := range fields.Fields.List {
		goName := types.ExprString(field.Type)
		if len(field.Names) > 0 {
			goName = field.Names[0].Name
		}
		found, err := s.field(field, goName, parent, firstBit)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", goName, err)
		}
		leaves = append(leaves, found...)
	}
	return leaves, nil
}

func (s *source) field(field *ast.Field, goName string, parent leaf, firstBit int) ([]leaf, error) {
	t, err := parseTag(field)
	if err != nil {
		return nil, err
	}
	f := leaf{
		goName: goName, name: cmp.Or(t.name, snakeCase(goName)), path: parent.path + "." + goName,
		goType: types.ExprString(field.Type), offset: parent.offset + t.offset,
		count: parent.count, stride: parent.stride,
	}
	if t.alias != 0 {
		f.alias = parent.offset + t.alias
	}
	if firstBit == noMask || t.firstBit == noMask {
		firstBit = noMask
	} else {
		firstBit += t.firstBit
		f.mask = (1<<(t.lastBit-t.firstBit+1) - 1) << firstBit
	}
	array, isList := field.Type.(*ast.ArrayType)
	isList = isList && (!t.hex || s.bits(types.ExprString(array.Elt)) != 8)
	if isList {
		if f.count = arrayLen(array); f.count == 0 || parent.count != 0 {
			return nil, errors.New("a list needs a literal length, and cannot lie within another")
		}
		f.path, f.goType = f.path+"[i]", types.ExprString(array.Elt)
	}
	f.width = cmp.Or(t.width, s.bits(f.goType))
	if isList {
		f.stride = f.width
	}
	if nested, ok := s.types[f.goType].(*ast.StructType); ok {
		return s.flatten(nested, f, firstBit)
	}
	if room := s.bits(f.goType); f.width == 0 || f.width > room && f.goType != "bool" || room > 64 && f.width != room {
		return nil, fmt.Errorf("type %s cannot be %d bits wide", f.goType, f.width)
	}
	f.secret = t.secret || f.goType == "mad.Key"
	f.style, f.names = s.style(&f, t.hex)
	return []leaf{f}, nil
}

var (
	basicBits = map[string]int{"bool": 1, "byte": 8, "uint8": 8, "uint16": 16, "uint32": 32, "uint64": 64}
	byteArray = regexp.MustCompile(`^\[(\d+)\](?:byte|uint8)$`)
)

// bits returns the natural width of a type, or 0 if it cannot be a leaf.
func (s *source) bits(goType string) int {
	if underlying, ok := s.types[goType]; ok {
		return s.bits(types.ExprString(underlying))
	}
	if match := byteArray.FindStringSubmatch(goType); match != nil {
		// A shorter array would be taken for an integer, which it should then be.
		if n, err := strconv.Atoi(match[1]); err == nil && n > 8 {
			return 8 * n
		}
	}
	return basicBits[goType]
}

func arrayLen(array *ast.ArrayType) int {
	literal, ok := array.Len.(*ast.BasicLit)
	if !ok {
		return 0
	}
	n, _ := strconv.Atoi(literal.Value) // 0 is the caller's sign of failure
	return n
}

var typeStyles = map[string]string{
	"bool": "styleBool", "Text": "styleText", "MTU": "styleMTU", "Rate": "styleRate", "Width": "styleWidth",
	"mad.GID": "styleGID", "mad.GUID": "styleHex", "mad.GIDPrefix": "styleHex", "mad.Key": "styleHex",
	"mad.PKey": "styleHex",
}

func (s *source) style(f *leaf, hex bool) (style, names string) {
	stem := strings.ToLower(strings.TrimPrefix(f.goType, "mad."))
	values, flags := s.variables[stem+"names"], s.variables[stem+"flags"]
	switch {
	case typeStyles[f.goType] != "":
		return typeStyles[f.goType], values + flags
	case f.isBytes():
		return "styleBytes", ""
	case hex:
		return "styleHex", ""
	case values != "":
		return "styleEnum", values
	case flags != "":
		return "styleFlags", flags
	}
	return "styleDecimal", ""
}

// check refuses a layout whose fields collide, or that the emitters cannot encode.
func (l *layout) check() error {
	owners := make([]string, 8*l.size)
	var names []string
	var masked uint64
	for _, f := range l.leaves {
		if slices.Contains(names, f.name) {
			return fmt.Errorf("two fields are named %s", f.name)
		}
		names = append(names, f.name)
		if s := f.selector; s != nil && (s.offset+2 != f.offset || s.mask<<1 != f.mask) {
			return fmt.Errorf("%s must directly follow its selector, on the wire and in the mask", f.goName)
		}
		for _, e := range f.elements() {
			if masked&e.mask != 0 {
				return fmt.Errorf("%s shares a mask bit with another field", e.goName)
			}
			masked |= e.mask
			if err := e.claim(owners); err != nil {
				return err
			}
		}
	}
	return nil
}

// claim marks the leaf's bits as its own.
func (f *leaf) claim(owners []string) error {
	if f.offset+f.width > len(owners) {
		return fmt.Errorf("%s ends past the size", f.goName)
	}
	if f.offset%8 != 0 && f.offset%8+f.width > 64 {
		return fmt.Errorf("%s is too wide to start within a byte", f.goName)
	}
	for at := f.offset; at < f.offset+f.width; at++ {
		if owners[at] != "" {
			return fmt.Errorf("%s overlaps %s", f.goName, owners[at])
		}
		owners[at] = f.goName
	}
	return nil
}
