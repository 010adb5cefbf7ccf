// Package intmap provides a map for keys that come and go with every packet.
// Go's own spends most of such a life on hashing and on the marks that deletions leave.
package intmap

import "math/bits"

// A Map holds values by key, and reuses its memory. Its zero value is empty.
// Keys are spread by a fixed rule, so a peer must not be free to choose many of them.
type Map[K ~uint64, V any] struct {
	slots []slot[K, V] // a power of two of them, at most a quarter in use
	used  int
}

type slot[K ~uint64, V any] struct {
	key   K
	used  bool
	value V
}

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return m.used }

// home returns where the search for a key begins.
func (m *Map[K, V]) home(key K) int {
	const goldenRatio = 0x9e3779b97f4a7c15 // spreads keys that count upwards by any step
	place, _ := bits.Mul64(uint64(key)*goldenRatio, uint64(len(m.slots)))
	return int(place)
}

// find returns the place of a key, or else the free one that it would take.
func (m *Map[K, V]) find(key K) int {
	i := m.home(key)
	for m.slots[i].used && m.slots[i].key != key {
		i = (i + 1) & (len(m.slots) - 1)
	}
	return i
}

// Get returns the value of a key, or the zero value.
func (m *Map[K, V]) Get(key K) (value V) {
	if m.used == 0 {
		return value
	}
	return m.slots[m.find(key)].value
}

// At adds the key if it is new, and lends its value until the next At or Delete.
func (m *Map[K, V]) At(key K) *V {
	if 4*m.used >= len(m.slots) {
		m.grow()
	}
	s := &m.slots[m.find(key)]
	if !s.used {
		s.key, s.used = key, true
		m.used++
	}
	return &s.value
}

func (m *Map[K, V]) grow() {
	old := m.slots
	m.slots = make([]slot[K, V], max(2*len(old), 8))
	for _, s := range old {
		if s.used {
			m.slots[m.find(s.key)] = s
		}
	}
}

// Delete removes a key, if it is there.
func (m *Map[K, V]) Delete(key K) {
	if m.used == 0 {
		return
	}
	gap, mask := m.find(key), len(m.slots)-1
	if !m.slots[gap].used {
		return
	}
	// A later key moves into the gap if its search passes there.
	for i := (gap + 1) & mask; m.slots[i].used; i = (i + 1) & mask {
		if (i-m.home(m.slots[i].key))&mask >= (i-gap)&mask {
			m.slots[gap], gap = m.slots[i], i
		}
	}
	m.slots[gap] = slot[K, V]{}
	m.used--
}
