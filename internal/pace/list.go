package pace

// A list holds requests in order, linked through themselves.
type list[T any] struct {
	front, back *Request[T]
	len         int
}

func (l *list[T]) empty() bool { return l.front == nil }

func (l *list[T]) push(r *Request[T]) {
	r.prev, r.next = l.back, nil
	if l.back == nil {
		l.front = r
	} else {
		l.back.next = r
	}
	l.back = r
	l.len++
}

func (l *list[T]) remove(r *Request[T]) {
	if r.prev == nil {
		l.front = r.next
	} else {
		r.prev.next = r.next
	}
	if r.next == nil {
		l.back = r.prev
	} else {
		r.next.prev = r.prev
	}
	l.len--
}

func (l *list[T]) pop() *Request[T] {
	r := l.front
	l.remove(r)
	return r
}
