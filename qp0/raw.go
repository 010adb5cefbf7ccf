package qp0

import (
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// Raw is an attribute known only by its number, such as a vendor's. A pointer
// to one is a [wire.Attribute].
type Raw struct {
	ID   mad.AttrID
	Data [DataSize]byte
}

// AttrID returns r.ID.
func (r *Raw) AttrID() mad.AttrID { return r.ID }

// Size returns [DataSize].
func (*Raw) Size() int { return DataSize }

// Put copies r.Data to b, and panics if b is shorter.
func (r *Raw) Put(b []byte) { *(*[DataSize]byte)(b) = r.Data }

// Decode copies the start of b to r.Data.
func (r *Raw) Decode(b []byte) error {
	if len(b) < DataSize {
		return fmt.Errorf("%w: attribute %v takes %d bytes, got %d", mad.ErrMalformed, r.ID, DataSize, len(b))
	}
	r.Data = [DataSize]byte(b)
	return nil
}

// Fields returns nil, since the layout is unknown.
func (*Raw) Fields() []wire.Field { return nil }
