package sm

import (
	"fmt"
	"slices"

	"github.com/madstack/madstack/mad"
)

// assignLIDs gives each known port its LIDs again. A new one keeps its own if they
// are valid and no port nearer to the manager has them. The others get one LID
// each: the lowest free, and that of an absent port only if there is no other.
func (s *subnet) assignLIDs(known map[mad.GUID]knownPort) error {
	limit := int(mad.MaxUnicastLID) + 1
	for _, sw := range s.switches {
		limit = min(limit, int(sw.node.Switch.LinearFDBCap))
	}
	owners, top := slices.Repeat([]int32{none}, limit), 0
	claim := func(end, first int, lmc uint8) bool {
		count := 1 << lmc
		if first == 0 || first%count != 0 || first+count > limit || slices.Max(owners[first:first+count]) != none {
			return false
		}
		for lid := first; lid < first+count; lid++ {
			owners[lid] = int32(end)
		}
		s.ends[end].lid, s.ends[end].lmc, top = mad.LID(first), lmc, max(top, first+count-1)
		for _, plane := range s.ends[end].laterPlanes {
			s.ends[plane].lid, s.ends[plane].lmc = mad.LID(first), lmc
		}
		return true
	}
	for i := range s.ends {
		had := known[s.ends[i].port.GUID]
		claim(i, int(had.lid), had.lmc)
	}
	for i := range s.ends {
		if s.ends[i].lid != 0 || s.ends[i].isLaterPlane {
			continue
		}
		port := s.ends[i].port
		lmc := port.Info.LMC
		if isBasePort0(port) {
			lmc = 0
		}
		if first := int(port.Info.BaseLID); !claim(i, first, lmc) {
			claim(i, first, 0)
		}
	}
	reserved := make([]bool, limit)
	for _, had := range known {
		for lid := int(had.lid); lid < min(int(had.lid)+1<<had.lmc, limit); lid++ {
			reserved[lid] = true
		}
	}
	next := 1 // goes round twice
	for i := range s.ends {
		for ; s.ends[i].lid == 0; next++ {
			if next >= 2*limit {
				return fmt.Errorf("no LID is left for %v: the subnet has %d end ports, and can route %d LIDs", s.ends[i].port, len(s.ends), limit-1)
			}
			if next >= limit || !reserved[next] {
				claim(i, next%limit, 0)
			}
		}
	}
	s.owners = owners[:top+1]
	s.blocks = indexBlocks(s.owners)
	return nil
}

// owner returns the place in ends of the port that has lid, or none.
func (s *subnet) owner(lid mad.LID) int32 {
	if int(lid) >= len(s.owners) {
		return none
	}
	return s.owners[lid]
}

// blockSize is the number of LIDs in a block of a forwarding table.
const blockSize = 64

// A blockIndex packs the blocks that have LIDs in use, so that a stray high LID
// costs each switch one block rather than all those below it.
type blockIndex struct {
	used  []uint16 // block numbers, rising
	slots []uint16 // by block number, the place in used
}

func indexBlocks(owners []int32) blockIndex {
	var b blockIndex
	for block := range slices.Chunk(owners, blockSize) {
		number := uint16(len(b.slots))
		b.slots = append(b.slots, uint16(len(b.used)))
		if slices.Max(block) != none {
			b.used = append(b.used, number)
		}
	}
	return b
}

// block returns a block of a switch's table, or nil if none of its LIDs is in use.
func (b *blockIndex) block(table []uint8, number uint16) []uint8 {
	if int(number) >= len(b.slots) || b.used[b.slots[number]] != number {
		return nil
	}
	return table[int(b.slots[number])*blockSize:][:blockSize]
}

// column returns where a switch's table holds a LID that is in use.
func (b *blockIndex) column(lid mad.LID) int {
	return int(b.slots[lid/blockSize])*blockSize + int(lid%blockSize)
}
