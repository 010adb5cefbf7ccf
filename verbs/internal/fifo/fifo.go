// Package fifo is a queue that stops allocating once it has reached its working size.
package fifo

import "slices"

// A Queue is first in, first out. Its zero value is empty.
type Queue[T any] struct {
	items []T
	taken int // from the front of items
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.items) - q.taken }

// Push adds the newest item.
func (q *Queue[T]) Push(item T) { q.items = append(q.items, item) }

// Peek returns the oldest item, which must exist.
func (q *Queue[T]) Peek() T { return q.items[q.taken] }

// Pop removes and returns the oldest item, which must exist.
func (q *Queue[T]) Pop() T {
	item := q.Peek()
	if q.taken++; q.taken >= q.Len() { // so each Pop pays for moving one item at most
		q.compact()
	}
	return item
}

// DeleteFunc removes the items for which del is true.
func (q *Queue[T]) DeleteFunc(del func(T) bool) {
	q.compact()
	q.items = slices.DeleteFunc(q.items, del)
}

func (q *Queue[T]) compact() { q.items, q.taken = slices.Delete(q.items, 0, q.taken), 0 }
