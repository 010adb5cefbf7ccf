package saquery

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad/wire"
)

// A dump appends the text of an encoded record, and allocates only to grow dst.
type dump func(dst, record []byte) []byte

// A look is what a dump depends on besides its record.
type look struct {
	names        fabric.NameMap
	showKeys     bool
	multicastTop bool // the SA reports MulticastFDBTop
}

// A span is a run of bits in a record, counted from the top of its first byte.
type span struct{ offset, width int }

// locate finds a field by its name in the schema. Where saquery prints several as one
// number, "name:BITS" widens the first. Reserved bits have no name, so are "OFFSET:BITS".
func locate(record wire.Attribute, place string) span {
	name, widthText, widened := strings.Cut(place, ":")
	width, _ := strconv.Atoi(widthText)
	for _, f := range record.Fields() {
		if f.Name == name && widened {
			return span{f.Offset, width}
		} else if f.Name == name {
			return span{f.Offset, f.Width}
		}
	}
	offset, err := strconv.Atoi(name)
	if err != nil {
		panic("saquery: no field " + name)
	}
	return span{offset, width}
}

func (s span) bytes(record []byte) []byte { return record[s.offset>>3 : (s.offset+s.width+7)>>3] }

// text returns the bytes before the first NUL.
func (s span) text(record []byte) []byte {
	text, _, _ := bytes.Cut(s.bytes(record), []byte{0})
	return text
}

func (s span) number(record []byte) (n uint64) {
	for _, b := range s.bytes(record) {
		n = n<<8 | uint64(b)
	}
	return n >> (-(s.offset + s.width) & 7) & (1<<uint(s.width) - 1)
}

// put writes n over zeroes.
func (s span) put(record []byte, n uint64) {
	n <<= -(s.offset + s.width) & 7
	b := s.bytes(record)
	for i := range b {
		b[len(b)-1-i] |= byte(n >> (8 * i))
	}
}

// A layout is a record's text, prepared so that all between two values is one copy.
type layout []piece

// A piece is fixed text, and then a value unless style is nil.
type piece struct {
	text  string
	at    span
	style style
}

func (l layout) append(dst, record []byte) []byte {
	for i := range l {
		p := &l[i]
		dst = append(dst, p.text...)
		if p.style != nil {
			dst = p.style(dst, record, p.at)
		}
	}
	return dst
}

// A line is a label and, unless style is nil, the value at a place that [locate] knows.
type line struct {
	label, place string
	style        style
}

// A page builds the layout of a record.
type page struct {
	record wire.Attribute
	column int // to which dots pad a label
	layout layout
	text   string // not yet in a piece
}

func newPage(record wire.Attribute, heading string, column int) *page {
	return &page{record: record, column: column, text: heading}
}

func (p *page) write(text string) *page {
	p.text += text
	return p
}

func (p *page) value(at span, s style) *page {
	p.layout, p.text = append(p.layout, piece{p.text, at, s}), ""
	return p
}

func (p *page) label(label string) *page {
	return p.write("\t\t" + label + strings.Repeat(".", p.column-len(label)))
}

func (p *page) lines(lines []line) *page {
	for _, l := range lines {
		if l.style == nil {
			p.write("\t\t" + l.label + "\n")
		} else {
			p.label(l.label).value(locate(p.record, l.place), l.style).write("\n")
		}
	}
	return p
}

// list gives each element of a list a line, numbered from first.
func (p *page) list(label string, first int, place string, count int, s style) *page {
	at := locate(p.record, place)
	for i := range count {
		p.label(label+strconv.Itoa(first+i)).value(span{at.offset + i*at.width, at.width}, s).write("\n")
	}
	return p
}

func (p *page) dump() dump { return p.value(span{}, nil).layout.append }
