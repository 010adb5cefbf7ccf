package sa

import (
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

const (
	classVersion = 2
	dataOffset   = 56
	strideUnit   = 8
)

// The statuses of the SA. Test for one with errors.Is.
const (
	StatusNoResources            mad.Status = 0x0100
	StatusInvalidRequest         mad.Status = 0x0200
	StatusNoRecords              mad.Status = 0x0300
	StatusTooManyRecords         mad.Status = 0x0400
	StatusInvalidGID             mad.Status = 0x0500
	StatusInsufficientComponents mad.Status = 0x0600
	StatusDenied                 mad.Status = 0x0700
)

// A RawQuery is a query whose record is already encoded, for programs that
// learn the attribute at run time.
type RawQuery struct {
	Attr     mad.AttrID
	Modifier uint32
	Mask     wire.Mask
	Record   []byte // up to 200 bytes
}

func rawQuery[T any, P wire.Pointer[T]](q wire.Query[T]) RawQuery {
	record := P(&q.Record)
	raw := RawQuery{Attr: record.AttrID(), Mask: q.Mask, Record: make([]byte, record.Size())}
	record.Put(raw.Record)
	return raw
}

// put writes the request into a zeroed MAD.
func (q RawQuery) put(request *[mad.Size]byte, method mad.Method, key mad.Key) {
	mad.Header{Class: mad.ClassSA, Version: classVersion, Method: method, Attr: q.Attr, Modifier: q.Modifier}.Put(request[:])
	header := wire.SAHeader{SMKey: key, ComponentMask: q.Mask}
	header.Put(request[wire.SAHeaderOffset:])
	copy(request[dataOffset:], q.Record)
}

// classHeader reads the SA header of a message that the service has passed, which is long enough.
func classHeader(message []byte) wire.SAHeader {
	var h wire.SAHeader
	_ = h.Decode(message[wire.SAHeaderOffset:])
	return h
}

// checkAttr refuses a response that holds records of another kind than its request asked for.
func checkAttr(request, response []byte) error {
	const attrAt = 16
	if [2]byte(request[attrAt:]) == [2]byte(response[attrAt:]) { // the service has passed both
		return nil
	}
	asked, _ := mad.ParseHeader(request)
	got, _ := mad.ParseHeader(response)
	// These two methods ask with one kind of record for another.
	if asked.Method == mad.GetMulti || asked.Method == mad.GetTraceTable {
		return nil
	}
	return fmt.Errorf("%w: the SA answered a request for attribute %v with attribute %v", mad.ErrMalformed, asked.Attr, got.Attr)
}
