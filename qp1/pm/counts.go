package pm

import "encoding/binary"

// counts has a number for each counter. Those of faults are nearly all 0, and take no room then:
// a monitor keeps three readings of each port.
type counts struct {
	traffic [SymbolErrors]uint64
	// faults has an entry for each other counter that is not 0, in order.
	// As a string it can be copied and compared, as an array could.
	faults string
}

// An entry is a counter's byte, and then its count.
const entrySize = 1 + 8

func (c *counts) get(counter Counter) uint64 {
	if counter < SymbolErrors {
		return c.traffic[counter]
	}
	if start, end := c.find(counter); start < end {
		return binary.BigEndian.Uint64([]byte(c.faults[start+1 : end]))
	}
	return 0
}

func (c *counts) set(counter Counter, count uint64) {
	if counter < SymbolErrors {
		c.traffic[counter] = count
		return
	}
	switch start, end := c.find(counter); {
	case count != 0:
		entry := [entrySize]byte{byte(counter)}
		binary.BigEndian.PutUint64(entry[1:], count)
		c.faults = c.faults[:start] + string(entry[:]) + c.faults[end:]
	case start < end:
		c.faults = c.faults[:start] + c.faults[end:]
	}
}

// find returns the place of a counter's entry. If it has none, that is the empty place where it belongs.
func (c *counts) find(counter Counter) (start, end int) {
	for start < len(c.faults) && Counter(c.faults[start]) < counter {
		start += entrySize
	}
	if start < len(c.faults) && Counter(c.faults[start]) == counter {
		return start, start + entrySize
	}
	return start, start
}
