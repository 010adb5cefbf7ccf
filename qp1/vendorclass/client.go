package vendorclass

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1"
)

// A Client calls the agents of one class. It waits out BUSY and follows
// redirection. It is safe for concurrent use, and has nothing to close.
type Client struct {
	service *mad.Service
	general *qp1.Client
	class   Class
}

// NewClient reads the state of the service's port, and returns a client that borrows the service.
func NewClient(ctx context.Context, service *mad.Service, class Class) (*Client, error) {
	if err := class.validate(); err != nil {
		return nil, err
	}
	general, err := qp1.NewClient(ctx, service)
	if err != nil {
		return nil, err
	}
	return &Client{service, general, class}, nil
}

// Get sends attr, whose fields may select what to read, and overwrites it with
// the answer. An address that is only a LID is in the default partition.
//
// After an error attr is unchanged. The errors are those of [mad.Service.Do]:
// errors.Is finds the [mad.Status] of a refusal. An answer that is too short,
// or is another attribute, gives [mad.ErrMalformed].
func (c *Client) Get(ctx context.Context, to mad.Addr, attr wire.Attribute, modifier uint32) error {
	return c.call(ctx, to, mad.Get, attr, modifier)
}

// Set writes attr, and overwrites it with the value that the agent then has. It is otherwise as [Client.Get].
func (c *Client) Set(ctx context.Context, to mad.Addr, attr wire.Attribute, modifier uint32) error {
	return c.call(ctx, to, mad.Set, attr, modifier)
}

func (c *Client) call(ctx context.Context, to mad.Addr, method mad.Method, attr wire.Attribute, modifier uint32) error {
	if err := c.class.checkSize(attr); err != nil {
		return err
	}
	if to == (mad.Addr{LID: to.LID}) {
		to = c.general.Addr(to.LID, 0, mad.GID{})
	}
	to.QP = cmp.Or(to.QP, 1)
	response, err := c.service.Do(ctx, to, c.class.request(method, attr, modifier), c.general.Policy())
	if err != nil {
		return err
	}
	defer response.Release()
	message := response.Bytes()
	header, err := mad.ParseHeader(message)
	if err == nil && header.Attr != attr.AttrID() {
		err = fmt.Errorf("%w: it has attribute %v, not %v", mad.ErrMalformed, header.Attr, attr.AttrID())
	}
	if err == nil {
		err = attr.Decode(message[min(c.class.ID.DataOffset(), len(message)):])
	}
	if err != nil {
		return fmt.Errorf("the answer of %v to %v of %T: %w", to, method, attr, err)
	}
	return nil
}

func (c Class) request(method mad.Method, attr wire.Attribute, modifier uint32) []byte {
	offset := c.ID.DataOffset()
	request := make([]byte, offset+attr.Size())
	mad.Header{Class: c.ID, Version: c.Version, Method: method, Attr: attr.AttrID(), Modifier: modifier}.Put(request)
	if c.ID.HasOUI() {
		copy(request[ouiOffset:], []byte{byte(c.OUI >> 16), byte(c.OUI >> 8), byte(c.OUI)})
	}
	attr.Put(request[offset:])
	// A Get of a long attribute is one MAD, as agents expect, unless it selects by a later field.
	if method == mad.Get && len(request) > mad.Size && len(bytes.TrimRight(request, "\x00")) <= mad.Size {
		return request[:mad.Size]
	}
	return request
}
