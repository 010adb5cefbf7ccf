// Package ring provides a first-in, first-out queue that reuses its memory.
package ring

// A Queue holds values in order of arrival. Its zero value is empty.
type Queue[T any] struct {
	items      []T // a power of two of them
	head, size int
}

// Len returns the number of values queued.
func (q *Queue[T]) Len() int { return q.size }

// Push adds v at the back.
func (q *Queue[T]) Push(v T) { *q.Extend() = v }

// Extend adds a place at the back and returns it, so that a large value is
// built where it will lie. The place may hold a value that was discarded.
func (q *Queue[T]) Extend() *T {
	if q.size == len(q.items) {
		grown := make([]T, max(2*q.size, 4))
		n := copy(grown, q.items[q.head:])
		copy(grown[n:], q.items[:q.head])
		q.items, q.head = grown, 0
	}
	q.size++
	return q.Back()
}

// Front returns the oldest value, in place. The queue must not be empty.
func (q *Queue[T]) Front() *T { return &q.items[q.head] }

// Back returns the newest value, in place. The queue must not be empty.
func (q *Queue[T]) Back() *T { return &q.items[(q.head+q.size-1)&(len(q.items)-1)] }

// Pop removes and returns the oldest value. The queue must not be empty.
func (q *Queue[T]) Pop() T {
	var zero T
	v := q.items[q.head]
	q.items[q.head] = zero
	q.Discard()
	return v
}

// Discard removes the oldest value without clearing its place, which suits
// large values that hold no pointers. The queue must not be empty.
func (q *Queue[T]) Discard() {
	q.head = (q.head + 1) & (len(q.items) - 1)
	q.size--
}
