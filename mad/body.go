package mad

import (
	"time"

	"github.com/madstack/madstack/internal/ring"
)

// A body is a message in pooled chunks, which grow with the bytes that have
// really come. The receive loop thus never copies what it has already stored.
type body struct {
	header Header
	from   *provenance // of the pipeline or stream that holds it, or nil
	chunks ring.Queue[Buf]
	size   int // of all that was appended
	skip   int // bytes of the first chunk that were read
}

func (b *body) append(pool *Pool, data []byte, now time.Time) error {
	for len(data) > 0 {
		if b.chunks.Len() == 0 || len(b.chunks.Back().slot.data) == cap(b.chunks.Back().slot.data) {
			chunk, err := pool.issueTo(b.from, min(max(2*b.size, len(data)), maxPooledSize), &b.header, now)
			if err != nil {
				return err
			}
			b.chunks.Push(chunk)
		}
		tail := b.chunks.Back().slot
		n := min(len(data), cap(tail.data)-len(tail.data))
		tail.data = append(tail.data, data[:n]...)
		b.size += n
		data = data[n:]
	}
	return nil
}

// read moves bytes out of the first chunk.
func (b *body) read(into []byte) int {
	if b.chunks.Len() == 0 {
		return 0
	}
	chunk := b.chunks.Front().slot.data
	n := copy(into, chunk[b.skip:])
	if b.skip += n; b.skip == len(chunk) {
		b.chunks.Pop().Release()
		b.skip = 0
	}
	return n
}

// take empties an unread body into one buffer.
func (b *body) take(pool *Pool) (Buf, error) {
	defer b.release()
	if b.chunks.Len() == 1 {
		return b.chunks.Pop(), nil
	}
	whole, err := pool.issue(b.size, &b.header, time.Now())
	for err == nil && b.chunks.Len() > 0 {
		chunk := b.chunks.Pop()
		whole.slot.data = append(whole.slot.data, chunk.slot.data...)
		chunk.Release()
	}
	return whole, err
}

func (b *body) release() {
	for b.chunks.Len() > 0 {
		b.chunks.Pop().Release()
	}
	b.size, b.skip = 0, 0
}
