// Package qp0 reads and writes the attributes of nodes with subnet management
// packets (SMPs), by LID or by directed route.
package qp0

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/madstack/madstack/internal/paced"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// DataSize is the room for an attribute in an SMP.
const DataSize = 64

const (
	classVersion = 1
	mKeyAt       = 24
	drLIDsAt     = 32
	dataAt       = 64
	pathAt       = 128
)

// Config sets up a [Client]. Its zero value suits a fabric without M_Keys.
type Config struct {
	MKey mad.Key
	// Policy overrides the service's timeout and tries.
	Policy mad.Policy
}

// A Client sends SMPs through a service. It is safe for concurrent use.
type Client struct {
	service *mad.Service
	config  Config
}

// NewClient returns a client that borrows service.
func NewClient(service *mad.Service, config Config) *Client { return &Client{service, config} }

// Get reads an attribute of target. The modifier picks its port or block.
func (c *Client) Get(ctx context.Context, target Target, attribute wire.Attribute, modifier uint32) error {
	return c.exchange(ctx, mad.Get, target, attribute, modifier)
}

// Set writes an attribute of target, and updates it with what the node then holds.
func (c *Client) Set(ctx context.Context, target Target, attribute wire.Attribute, modifier uint32) error {
	return c.exchange(ctx, mad.Set, target, attribute, modifier)
}

func (c *Client) exchange(ctx context.Context, method mad.Method, target Target, attribute wire.Attribute, modifier uint32) error {
	var smp [mad.Size]byte
	to, err := c.encode(&smp, method, target, attribute.AttrID(), modifier)
	if err != nil {
		return err
	}
	if err := fits(attribute); err != nil {
		return err
	}
	if method == mad.Set {
		putData(&smp, attribute)
	}
	response, err := c.service.Do(ctx, to, smp[:], &c.config.Policy)
	if err != nil {
		return c.describe(target, err)
	}
	defer response.Release()
	return decodeData(response.Bytes(), attribute)
}

// fits refuses an attribute of another class that is too long for an SMP. A
// notice fits, because it travels without its IssuerGID.
func fits(attribute wire.Attribute) error {
	if _, notice := attribute.(*wire.Notice); !notice && attribute.Size() > DataSize {
		return fmt.Errorf("%w: %T takes %d bytes, and an SMP holds %d", mad.ErrMalformed, attribute, attribute.Size(), DataSize)
	}
	return nil
}

// putData writes an attribute that fits, and spares the directed route behind it.
func putData(smp *[mad.Size]byte, attribute wire.Attribute) {
	route := [mad.Size - pathAt]byte(smp[pathAt:])
	attribute.Put(smp[dataAt:])
	copy(smp[pathAt:], route[:])
}

// decodeData reads an attribute, and does not take the directed route for the rest of it.
func decodeData(smp []byte, attribute wire.Attribute) error {
	data := smp[dataAt:min(len(smp), pathAt)]
	if attribute.Size() > DataSize {
		data = slices.Concat(data, make([]byte, attribute.Size()-DataSize))
	}
	return attribute.Decode(data)
}

// encode writes all of an SMP but its data, and returns its address.
func (c *Client) encode(smp *[mad.Size]byte, method mad.Method, target Target, id mad.AttrID, modifier uint32) (mad.Addr, error) {
	h := mad.Header{Class: mad.ClassSubnLID, Version: classVersion, Method: method, Attr: id, Modifier: modifier}
	to := mad.Addr{LID: target.LID}
	if target.LID == 0 {
		if target.Path.Hops() > MaxHops {
			return to, fmt.Errorf("%v is longer than %d hops", target, MaxHops)
		}
		h.Class, h.ClassSpecific, to.LID = mad.ClassSubnDirected, uint16(target.Path.Hops()), mad.PermissiveLID
		binary.BigEndian.PutUint16(smp[drLIDsAt:], uint16(mad.PermissiveLID))
		binary.BigEndian.PutUint16(smp[drLIDsAt+2:], uint16(mad.PermissiveLID))
		copy(smp[pathAt+1:], target.Path.exits)
	}
	h.Put(smp[:])
	binary.BigEndian.PutUint64(smp[mKeyAt:], uint64(c.config.MKey))
	return to, nil
}

// describe adds what the service's errors cannot name: the route, and the likely causes of silence.
func (c *Client) describe(target Target, err error) error {
	switch {
	case !errors.Is(err, mad.ErrTimeout):
	case errors.Is(err, paced.ErrFabricSilent):
		return err
	case c.config.MKey != 0:
		err = fmt.Errorf("%w (the M_Key may be wrong, or the node down or out of reach)", err)
	default:
		err = fmt.Errorf("%w (the node may be down, out of reach, or protected by an M_Key)", err)
	}
	if target.LID != 0 {
		return err
	}
	return fmt.Errorf("%v: %w", target, err)
}
