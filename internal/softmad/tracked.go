package softmad

// A trackTable finds a tracked request by its key. Each request is looked up
// four times, which in a map took a twelfth of a whole query in memory.
type trackTable struct {
	chains []*request // a power of two of them, and no fewer than the requests
	count  int
}

func newTrackTable() trackTable { return trackTable{chains: make([]*request, batchSize)} }

// link returns the pointer to the request with key, or else the nil that ends its chain.
func (t *trackTable) link(key trackKey) **request {
	const goldenRatio = 0x9e3779b97f4a7c15 // spreads keys that count upwards by any step
	link := &t.chains[key*goldenRatio>>32&trackKey(len(t.chains)-1)]
	for *link != nil && (*link).key != key {
		link = &(*link).next
	}
	return link
}

func (t *trackTable) find(key trackKey) *request { return *t.link(key) }

// add takes a request whose key is not in the table.
func (t *trackTable) add(r *request) {
	if t.count++; t.count > len(t.chains) {
		old := t.chains
		t.chains = make([]*request, 2*len(old))
		for _, moved := range old {
			for moved != nil {
				next := moved.next
				*t.link(moved.key), moved.next = moved, nil
				moved = next
			}
		}
	}
	*t.link(r.key) = r
}

func (t *trackTable) remove(r *request) {
	*t.link(r.key), r.next = r.next, nil
	t.count--
}
