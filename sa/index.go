package sa

type set[V comparable] map[V]struct{}

// An index finds the values that share a key.
type index[K, V comparable] map[K]set[V]

func (x index[K, V]) add(key K, value V) {
	if x[key] == nil {
		x[key] = set[V]{}
	}
	x[key][value] = struct{}{}
}

func (x index[K, V]) remove(key K, value V) {
	delete(x[key], value)
	if len(x[key]) == 0 {
		delete(x, key)
	}
}
