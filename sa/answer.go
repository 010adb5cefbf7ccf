package sa

import (
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// decode reads the request's record.
func (r *request) decode(record wire.Attribute) error {
	if record.Decode(r.data()) != nil {
		return StatusInvalidRequest
	}
	return nil
}

// putHeaders starts a reply, which never repeats the requester's key.
func (r *request) putHeaders(reply []byte, status mad.Status, attr mad.AttrID, stride int) {
	h := r.Header.Reply(status)
	h.Attr = attr
	h.Put(reply)
	header := wire.SAHeader{AttributeOffset: uint16(stride / strideUnit), ComponentMask: r.mask}
	header.Put(reply[wire.SAHeaderOffset:])
}

func (r *request) fail(status mad.Status) error {
	var reply [mad.Size]byte
	copy(reply[dataOffset:], r.data())
	r.putHeaders(reply[:], status, r.Header.Attr, 0)
	return r.w.ReplyMAD(reply[:])
}

func (r *request) replyRecord(record wire.Attribute) error {
	encoded := make([]byte, record.Size())
	record.Put(encoded)
	return r.replyEncoded(encoded)
}

func (r *request) replyEncoded(record []byte) error {
	var reply [mad.Size]byte
	copy(reply[dataOffset:], record)
	r.putHeaders(reply[:], 0, r.Header.Attr, wire.Stride(len(record)))
	return r.w.ReplyMAD(reply[:])
}

// A table is an answer being built.
type table struct {
	attr    mad.AttrID
	stride  int
	message []byte
}

// newTable makes room for up to count records like sample, unless they would exceed
// the limit, or the requester has its share of the replies in progress.
func (r *request) newTable(sample wire.Attribute, count int) (*table, error) {
	t := &table{attr: sample.AttrID(), stride: wire.Stride(sample.Size())}
	if count > (r.limit-dataOffset)/t.stride {
		return nil, StatusNoResources
	}
	r.takeTurn()
	size := dataOffset + count*t.stride
	if err := r.w.CheckRoom(size); err != nil {
		return nil, err
	}
	t.message = make([]byte, dataOffset, size)
	return t, nil
}

// next returns the place of one more record.
func (t *table) next() []byte {
	t.message = append(t.message, make([]byte, t.stride)...)
	return t.message[len(t.message)-t.stride:]
}

func (r *request) replyTable(t *table) error {
	if len(t.message) == dataOffset {
		t.stride = 0
	}
	if len(t.message) < cap(t.message)/2 {
		t.message = slices.Clone(t.message) // the service counts only the length against its limits
	}
	r.putHeaders(t.message, 0, t.attr, t.stride)
	return r.w.ReplySegmented(t.message)
}

// onlyOne returns the status of a Get that found count records.
func onlyOne(count int) error {
	switch count {
	case 0:
		return StatusNoRecords
	case 1:
		return nil
	}
	return StatusTooManyRecords
}

// A search yields the records that answer a request, or fails.
type search[T any] func(yield func(*T) bool) error

// answer replies to a Get or a table's request. It searches twice: to count, and then to build.
func answer[T any, P wire.Pointer[T]](r *request, find search[T]) error {
	var first T
	count, single := 0, r.Header.Method == mad.Get
	if find(func(record *T) bool {
		if count++; count == 1 {
			first = *record
		}
		return count == 1 || !single
	}) != nil {
		return StatusNoResources
	}
	if single {
		if err := onlyOne(count); err != nil {
			return err
		}
		return r.replyRecord(P(&first))
	}
	t, err := r.newTable(P(&first), count)
	if err != nil {
		return err
	}
	if find(func(record *T) bool {
		P(record).Put(t.next())
		return true
	}) != nil {
		return StatusNoResources
	}
	return r.replyTable(t)
}

func answerWith[T any, P wire.Pointer[T]](r *request, records []T) error {
	return answer[T, P](r, func(yield func(*T) bool) error {
		for i := 0; i < len(records) && yield(&records[i]); {
			i++
		}
		return nil
	})
}
