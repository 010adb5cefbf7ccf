package lftdump

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

var (
	// OpenSM gives the range in decimal, and the C tools in hex. They may have a directed route in place of the LID.
	header  = regexp.MustCompile(`^Unicast lids \[(\w+)-(\w+)\] of switch (?:Lid (\d{1,5}) )?.*?guid 0[xX]([[:xdigit:]]{1,16})\b`)
	trailer = regexp.MustCompile(`^(\d{1,9}) (?:valid )?lids dumped$`)
)

// A section is the table of one switch, from its header to its trailer.
type section struct {
	line   int
	node   *snapshot.Node // nil if the topology lacks it
	opensm bool
	top    mad.LID
	rows   int
	// ports ends at the last row so far.
	ports []uint8
}

func (s *section) cutShort() error {
	return fmt.Errorf(`%w: the table that starts at line %d has no "lids dumped" line`, ErrCutShort, s.line)
}

func (d *reader) openSection(text string) error {
	if d.open != nil {
		return d.open.cutShort()
	}
	match := header.FindStringSubmatch(text)
	if match == nil {
		return fmt.Errorf(`%w: want "Unicast lids [FIRST-LAST] of switch ... guid GUID", got %.100q`, ErrMalformed, text)
	}
	first, firstErr := strconv.ParseUint(match[1], 0, 16)
	top, topErr := strconv.ParseUint(match[2], 0, 16)
	switch {
	case firstErr != nil || topErr != nil || top != 0 && !mad.LID(top).IsUnicast():
		return fmt.Errorf("%w: %.20s to %.20s is no range of unicast LIDs", ErrMalformed, match[1], match[2])
	case first > 1:
		return fmt.Errorf("%w: the table starts at LID %d; dump it without a range of LIDs", ErrCutShort, first)
	}
	guid, _ := strconv.ParseUint(match[4], 16, 64) // the pattern allows nothing else
	lid, _ := strconv.Atoi(match[3])               // 0 if there is none
	node, err := d.findSwitch(mad.GUID(guid), lid)
	d.sections++
	d.open = &section{line: d.line, node: node, opensm: !strings.ContainsAny(match[2], "xX"), top: mad.LID(top)}
	return err
}

// readRow reads "0x0001 002", and what follows it about the LID's owner.
func (d *reader) readRow(text []byte) error {
	s := d.open
	lid, rest := cutNumber(text[len("0x"):], 16, math.MaxUint16)
	port, owner := cutNumber(rest, 10, math.MaxUint8)
	switch {
	case lid < 0 || port < 0:
		return fmt.Errorf("%w: want a LID in hex and a port from 0 to 255, got %.60q", ErrMalformed, text)
	case mad.LID(lid) > s.top:
		return fmt.Errorf("%w: LID %d is in a table that ends at %d", ErrMalformed, lid, s.top)
	case lid < len(s.ports):
		return fmt.Errorf("%w: LID %d comes after LID %d", ErrMalformed, lid, len(s.ports)-1)
	}
	for len(s.ports) < lid {
		s.ports = append(s.ports, snapshot.NoRoute)
	}
	s.ports = append(s.ports, uint8(port))
	s.rows++
	return d.checkOwner(mad.LID(lid), owner)
}

// cutNumber returns the first word as a number, or -1 if it is none up to most, and the words after it.
// A dump has millions of them, for which strconv is too slow.
func cutNumber(text []byte, base, most int) (number int, rest []byte) {
	isSpace := func(c byte) bool { return c == ' ' || c == '\t' || c >= 0x80 } // as a no-break space is
	end := 0
	for ; end < len(text) && !isSpace(text[end]); end++ {
		digit := digitOf(text[end])
		if number = number*base + digit; digit >= base || number > most {
			return -1, nil
		}
	}
	if end == 0 {
		return -1, nil
	}
	return number, bytes.TrimSpace(text[end:])
}

// digitOf returns the value of a hexadecimal digit, or 16.
func digitOf(c byte) int {
	switch {
	case '0' <= c && c <= '9':
		return int(c - '0')
	case 'a' <= c && c <= 'f':
		return int(c-'a') + 10
	case 'A' <= c && c <= 'F':
		return int(c-'A') + 10
	}
	return 16
}

func (d *reader) closeSection(text string) error {
	s := d.open
	match := trailer.FindStringSubmatch(text)
	if match == nil {
		return fmt.Errorf(`%w: want a row or "N lids dumped" in the table that starts at line %d, got %.60q`, ErrMalformed, s.line, text)
	}
	// OpenSM gives the highest LID here, however many rows it wrote.
	if count, _ := strconv.Atoi(match[1]); count != s.rows && (!s.opensm || count != int(s.top)) {
		return fmt.Errorf("%w: the table that starts at line %d has %d rows, not %d", ErrCutShort, s.line, s.rows, count)
	}
	if d.open = nil; s.node == nil {
		return nil
	}
	if earlier := d.tables[s.node]; earlier != nil {
		if !slices.Equal(earlier.Ports, d.tableOf(s).Ports) {
			return fmt.Errorf("%w: the table that starts at line %d differs from an earlier one of %v", ErrMalformed, s.line, s.node)
		}
		return nil
	}
	d.tables[s.node] = d.tableOf(s)
	return nil
}

func (d *reader) tableOf(s *section) *snapshot.Table {
	if s.top < d.topLID {
		d.warn(endsEarly, s.line, "the table of %v ends at LID %d, but the topology has LIDs up to %d", s.node, s.top, d.topLID)
	}
	table := &snapshot.Table{Ports: slices.Clone(s.ports)}
	// The C tools stop a block short if the highest LID is the first of its block.
	if top := int(s.top); !s.opensm && top > 0 && top%snapshot.BlockSize == 0 && len(s.ports) <= top {
		d.warn(lacksTop, s.line, "dump_fts and ibroute leave out the highest LID if it is a multiple of 64, so routes to LID %d are not examined", top)
		table.Ports = append(table.Ports, slices.Repeat([]uint8{snapshot.NoRoute}, top+1-len(s.ports))...)
		table.Unread = make([]bool, top/snapshot.BlockSize+1)
		table.Unread[top/snapshot.BlockSize] = true
	}
	return table
}
