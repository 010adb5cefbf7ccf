package opensm

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/internal/textfile"
	"github.com/madstack/madstack/mad"
)

// A file with every unicast LID has under 2 MiB.
var lidLimits = textfile.Limits{File: 16 << 20, Line: 4 << 10}

const maxLIDsPerPort = 128

// ReadLIDs reads a guid2lid file of up to 16 MiB, which errors and warnings call name. Each of its
// lines has a port's GUID, first LID and last LID. A line that is damaged, or that repeats an earlier
// GUID or LID, is left out with a warning. With an error come the LIDs that were read before it.
func ReadLIDs(r io.Reader, name string) (lids map[mad.GUID]sm.LIDRange, warnings []error, err error) {
	lids = map[mad.GUID]sm.LIDRange{}
	taken, left := make([]bool, mad.MaxUnicastLID+1), warningList{file: name}
	line, err := textfile.Lines(r, lidLimits, func(line int, text string) error {
		if text = withoutComment(text); text == "" {
			return nil
		}
		guid, own, err := parseLIDLine(text)
		if err != nil {
			left.add(line, "the line is left out: %w", err)
			return nil
		}
		span := taken[own.Base:][:1<<own.LMC]
		switch earlier, repeated := lids[guid]; {
		case earlier == own:
		case repeated:
			left.add(line, "the line is left out: port %v already has LID %d", guid, earlier.Base)
		case slices.Contains(span, true):
			left.add(line, "the line is left out: LID %d of port %v belongs to an earlier port", int(own.Base)+slices.Index(span, true), guid)
		default:
			lids[guid] = own
			for i := range span {
				span[i] = true
			}
		}
		return nil
	})
	if err != nil {
		err = located(name, line, err)
	}
	return lids, left.all(), err
}

func parseLIDLine(text string) (mad.GUID, sm.LIDRange, error) {
	var numbers [3]uint64
	fields := strings.Fields(text)
	ok := len(fields) == len(numbers)
	for i := 0; ok && i < len(numbers); i++ {
		numbers[i], ok = parseNumber(fields[i])
	}
	guid, first, last := mad.GUID(numbers[0]), numbers[1], numbers[2]
	count := last - first + 1
	switch {
	case !ok || guid == 0:
		return 0, sm.LIDRange{}, malformed("%.50q is not a port GUID, a first LID and a last LID", text)
	case first == 0 || first > last || last > uint64(mad.MaxUnicastLID):
		return 0, sm.LIDRange{}, malformed("%#x to %#x is no range of unicast LIDs", first, last)
	case count > maxLIDsPerPort || bits.OnesCount64(count) != 1 || first%count != 0:
		return 0, sm.LIDRange{}, malformed("no LMC gives a port the LIDs %#x to %#x", first, last)
	}
	return guid, sm.LIDRange{Base: mad.LID(first), LMC: uint8(bits.TrailingZeros64(count))}, nil
}

// formatLIDs returns a guid2lid file, in the order of the LIDs. OpenSM needs the empty line after each entry.
func formatLIDs(lids map[mad.GUID]sm.LIDRange) (file []byte) {
	byLID := func(a, b mad.GUID) int { return cmp.Or(cmp.Compare(lids[a].Base, lids[b].Base), cmp.Compare(a, b)) }
	for _, guid := range slices.SortedFunc(maps.Keys(lids), byLID) {
		first := int(lids[guid].Base)
		file = fmt.Appendf(file, "0x%016x 0x%04x 0x%04x\n\n", uint64(guid), first, first+1<<lids[guid].LMC-1)
	}
	return file
}
