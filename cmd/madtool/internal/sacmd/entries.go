package sacmd

import (
	"iter"
	"slices"

	"github.com/madstack/madstack/cmd/madtool/internal/output"
	"github.com/madstack/madstack/mad/wire"
)

// An entryList describes a record that is a block of a longer table, which
// people would rather read with one row for each entry that is in use.
type entryList struct {
	field  string // the list
	unused uint64 // the value of an entry that is left out
	// added names the columns that describe an entry, and columns makes them.
	added   []string
	columns func(l *listing, e entryReader) []output.Column[[]byte]
}

// An entryReader reads the row of an entry, which is its record and then one byte: its place in the list.
type entryReader struct{ list, block wire.Field }

func (e entryReader) element(row []byte) wire.Field { return e.list.Index(int(row[len(row)-1])) }

func (e entryReader) value(row []byte) uint64 { return e.element(row).Uint(row) }

func (e entryReader) appendText(dst, row []byte) []byte { return e.element(row).AppendText(dst, row) }

// index returns the entry's place in the whole table.
func (e entryReader) index(row []byte) uint64 {
	return e.block.Uint(row)*uint64(e.list.Len) + uint64(row[len(row)-1])
}

// splitInto turns a listing of blocks into one of their entries.
func (l *listing) splitInto(entries *entryList) {
	e := entryReader{l.field(entries.field), l.field("block")}
	l.layout.Columns = slices.DeleteFunc(l.layout.Columns, func(c output.Column[[]byte]) bool { return c.Name == entries.field })
	l.layout.Columns = append(l.layout.Columns, entries.columns(l, e)...)
	l.records = e.split(l.records, entries.unused)
}

func (e entryReader) split(records iter.Seq2[[]byte, error], unused uint64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var row []byte
		for record, err := range records {
			if err != nil {
				yield(nil, err)
				return
			}
			row = append(append(row[:0], record...), 0)
			for i := range e.list.Len {
				if row[len(record)] = byte(i); e.value(row) != unused && !yield(row, nil) {
					return
				}
			}
		}
	}
}
