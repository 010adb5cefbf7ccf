package wire

// A Mask is an SA component mask: one bit for each field that a query names.
type Mask uint64

// A Query selects the records that match Record in the fields that Mask names.
type Query[T any] struct {
	Record T
	Mask   Mask
}

// A Cond is a condition on records of type T. The zero Cond holds for all of them.
type Cond[T any] struct {
	query Query[T]
	merge mergeFunc[T]
}

// A mergeFunc returns dst with the masked fields of src. Records travel by
// value because a pointer passed to a func value would escape to the heap.
type mergeFunc[T any] func(dst, src T, mask Mask) T

// Where returns the query for all the conditions together. A query holds one
// value for each field, so of two conditions on a field the later one counts.
func Where[T any](conds ...Cond[T]) Query[T] {
	var q Query[T]
	for i := range conds {
		if c := &conds[i]; c.merge != nil {
			q.Record = c.merge(q.Record, c.query.Record, c.query.Mask)
			q.Mask |= c.query.Mask
		}
	}
	return q
}

// A Component is a field of type V that a query for records of type T can name.
type Component[T, V any] struct {
	mask   Mask
	record func(V) T
	merge  mergeFunc[T]
}

// Mask returns the field's bits in the component mask.
func (c Component[T, V]) Mask() Mask { return c.mask }

// Is returns the condition that the field equals v.
func (c Component[T, V]) Is(v V) Cond[T] { return Cond[T]{Query[T]{c.record(v), c.mask}, c.merge} }

// A RangeComponent is a [Component] that comes with a [Selector].
type RangeComponent[T, V any] struct {
	value, selector Mask
	record          func(Selector, V) T
	merge           mergeFunc[T]
}

// Mask returns the bit of the field's value in the component mask.
func (c RangeComponent[T, V]) Mask() Mask { return c.value }

// SelectorMask returns the bit of the field's selector in the component mask.
func (c RangeComponent[T, V]) SelectorMask() Mask { return c.selector }

// Is returns the condition that the field equals v.
func (c RangeComponent[T, V]) Is(v V) Cond[T] { return c.bound(SelectorExactly, v) }

// Above returns the condition that the field is greater than v.
func (c RangeComponent[T, V]) Above(v V) Cond[T] { return c.bound(SelectorGreater, v) }

// Below returns the condition that the field is less than v.
func (c RangeComponent[T, V]) Below(v V) Cond[T] { return c.bound(SelectorLess, v) }

// Best asks for the largest MTU or rate, or the shortest lifetime, to be had.
// It leaves the value out of the mask, since an SA refuses a masked code of 0.
func (c RangeComponent[T, V]) Best() Cond[T] {
	var unused V
	return Cond[T]{Query[T]{c.record(SelectorBest, unused), c.selector}, c.merge}
}

func (c RangeComponent[T, V]) bound(s Selector, v V) Cond[T] {
	return Cond[T]{Query[T]{c.record(s, v), c.value | c.selector}, c.merge}
}

// admits reports whether a record passes s, given the order of its value
// against the query's. A selector that is not masked means exactly.
func (s Selector) admits(masked bool, order int) bool {
	switch {
	case !masked || s == SelectorExactly:
		return order == 0
	case s == SelectorGreater:
		return order > 0
	case s == SelectorLess:
		return order < 0
	}
	return true
}
