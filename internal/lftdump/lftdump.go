// Package lftdump reads unicast forwarding tables as dump_fts, ibroute and OpenSM's opensm-lfts.dump have them.
package lftdump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/textfile"
)

// The reasons for which a dump is refused, beside those of package textfile.
var (
	ErrMalformed = errors.New("malformed forwarding tables")
	ErrCutShort  = errors.New("cut short")
	ErrMismatch  = errors.New("not the tables of this topology")
)

// The dump of 40,000 nodes takes about 11 GB.
var limits = textfile.Limits{File: 32 << 30, Line: 4096}

// Read replaces all forwarding tables of s with those of a dump, which messages call name.
// A switch that the dump lacks is left with none. The warnings say what else does not
// match. After an error, s is as it was.
func Read(r io.Reader, name string, s *snapshot.Snapshot) (warnings []string, err error) {
	d := &reader{fabric: newFabric(s), tables: map[*snapshot.Node]*snapshot.Table{}}
	line, err := textfile.BorrowLines(r, limits, d.readLine)
	if err == nil {
		line, err = d.finish()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place(name, line), err)
	}
	s.Parts |= snapshot.Forwarding
	for _, n := range s.Nodes {
		if n.Forwarding = d.tables[n]; n.IsSwitch() && n.Forwarding == nil {
			d.warn(lacksSwitch, 0, "there is no table for %v, so routes through it are not examined", n)
		}
	}
	for _, w := range d.warnings {
		if w.count > 1 {
			w.text += fmt.Sprintf(" (and %d more like it)", w.count-1)
		}
		if w.count > 0 {
			warnings = append(warnings, place(name, w.line)+": "+w.text)
		}
	}
	return warnings, nil
}

func place(name string, line int) string {
	if line == 0 {
		return name
	}
	return fmt.Sprintf("%s:%d", name, line)
}

// A reader holds one run of [Read].
type reader struct {
	fabric
	tables   map[*snapshot.Node]*snapshot.Table
	open     *section // nil between tables
	sections int
	line     int
	warnings [warningKinds]warning
}

// A warning is the first of its kind, and how many there were.
type warning struct {
	line, count int
	text        string
}

type warningKind int

const (
	strayText warningKind = iota
	strangeSwitch
	strangePort
	lacksSwitch
	lacksTop
	endsEarly
	warningKinds
)

func (d *reader) warn(kind warningKind, line int, format string, args ...any) {
	w := &d.warnings[kind]
	if w.count++; w.count == 1 {
		w.line, w.text = line, fmt.Sprintf(format, args...)
	}
}

func (d *reader) readLine(number int, text []byte) error {
	d.line = number
	isRow := bytes.HasPrefix(text, []byte("0x")) || bytes.HasPrefix(text, []byte("0X"))
	switch {
	case isRow && d.open != nil:
		return d.readRow(text)
	case len(text) == 0 || text[0] == '#':
		return nil
	}
	words := strings.Join(strings.Fields(string(text)), " ")
	switch {
	case strings.HasPrefix(words, "Multicast mlids"):
		return fmt.Errorf("%w: this is a multicast table; dump them without -M", ErrMalformed)
	case strings.Contains(words, "Unicast lids"):
		return d.openSection(words)
	case isRow || d.open == nil && trailer.MatchString(words):
		return fmt.Errorf(`%w: this line has no "Unicast lids" line above it`, ErrMalformed)
	case d.open == nil && strings.Contains(words, "SubnGet"):
		// The tools print this, and go on to dump a block that they did not get.
		return fmt.Errorf("%w: the tool failed to read part of a table: %.100q", ErrMalformed, text)
	case d.open == nil:
		d.warn(strayText, number, "skipped %.60q, which is no part of a table", text)
		return nil
	case words == "Lid Out Destination" || words == "Port Info":
		return nil
	}
	return d.closeSection(words)
}

// finish judges the file as a whole, and returns the line at fault.
func (d *reader) finish() (int, error) {
	switch {
	case d.open != nil:
		return d.line, d.open.cutShort()
	case d.sections == 0:
		return 0, fmt.Errorf(`%w: no line starts with "Unicast lids", as in the output of dump_fts or ibroute and in opensm-lfts.dump`, ErrMalformed)
	case len(d.tables) == 0:
		return 0, fmt.Errorf("%w: none of its %d switches has a GUID that the topology has", ErrMismatch, d.sections)
	case d.topLID == 0:
		return 0, fmt.Errorf("%w: the topology has no LIDs; save it with ibnetdiscover or madtool discover", ErrMismatch)
	}
	return 0, nil
}
