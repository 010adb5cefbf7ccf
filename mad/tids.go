package mad

// A tidTable finds a call by the low half of its TID, with one index and no
// hashing. TIDs count upwards, so none returns until 2^32 others have passed:
// a peer remembers finished transfers, and would take a reuse for a duplicate.
type tidTable struct {
	slots []*call // a power of two of them, at most half in use
	used  int
	next  uint32
}

func (t *tidTable) slot(tid uint32) **call { return &t.slots[tid&uint32(len(t.slots)-1)] }

func (t *tidTable) find(tid TID) *call {
	if c := *t.slot(uint32(tid)); c != nil && c.tid == uint32(tid) {
		return c
	}
	return nil
}

// add gives c a TID that is not zero.
func (t *tidTable) add(c *call) {
	if t.used++; 2*t.used > len(t.slots) {
		old := t.slots
		t.slots = make([]*call, 2*len(old))
		for _, other := range old {
			if other != nil {
				*t.slot(other.tid) = other
			}
		}
	}
	for t.next++; t.next == 0 || *t.slot(t.next) != nil; {
		t.next++
	}
	c.tid, *t.slot(t.next) = t.next, c
}

func (t *tidTable) remove(c *call) {
	if c.tid != 0 {
		*t.slot(c.tid), c.tid = nil, 0
		t.used--
	}
}
