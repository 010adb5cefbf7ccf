// Package pm reads the traffic and error counters of ports from their
// performance management agents.
//
// A reading has each counter at the greatest width that the port offers, gives
// data in bytes, and leaves out what the port does not count. Only
// [Client.Reset] ever clears a counter.
//
// Ports are named by LID. Where the local port demands a GRH, a client asks the
// SA for the GID of each LID, once, and again after a failure.
package pm

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1"
)

const (
	classVersion = 1
	dataAt       = 64
	// allPorts is the PortSelect with which one request sums, or clears, a whole switch.
	allPorts = 255
)

// A Port names a port whose counters are wanted.
type Port struct {
	// LID is the port's own, or on a switch that of port 0.
	LID    mad.LID
	Number uint8
	// RSFEC says that the link [wire.PortInfoExtended.UsesRSFEC]. Only then are its FEC counters read.
	RSFEC bool
}

// String gives the number and the LID.
func (p Port) String() string { return fmt.Sprintf("port %d of LID %d", p.Number, p.LID) }

func (p Port) check() error {
	switch {
	case !p.LID.IsUnicast():
		return errors.New("not a unicast LID")
	case p.Number == allPorts:
		return errors.New("port numbers end at 254")
	}
	return nil
}

// A Client reads counters through a service. It asks each LID once what it can
// count, and again only after a failure. It is safe for concurrent use.
type Client struct {
	service *mad.Service
	general *qp1.Client

	mu    sync.Mutex
	known map[mad.LID]abilities
	addrs map[mad.LID]mad.Addr // only where the local port demands a GRH
}

// NewClient returns a client that borrows service.
func NewClient(ctx context.Context, service *mad.Service) (*Client, error) {
	general, err := qp1.NewClient(ctx, service)
	if err != nil {
		return nil, err
	}
	return &Client{service: service, general: general, known: map[mad.LID]abilities{}, addrs: map[mad.LID]mad.Addr{}}, nil
}

// Read returns the counters of one port. The error wraps [mad.ErrTimeout] if
// its node is silent, and [mad.StatusInvalidValue] if that has no such port.
func (c *Client) Read(ctx context.Context, port Port) (Counters, error) {
	var only Result
	for _, result := range c.ReadAll(ctx, []Port{port}, ReadConfig{}) {
		only = result
	}
	return only.Counters, only.Err
}

// Reset clears [AllCounters] of one port, for everyone who reads them.
func (c *Client) Reset(ctx context.Context, port Port) error {
	if err := c.reset(ctx, port); err != nil {
		return fmt.Errorf("reset the counters of %v: %w", port, err)
	}
	return nil
}

func (c *Client) reset(ctx context.Context, port Port) error {
	if err := port.check(); err != nil {
		return err
	}
	to := c.routes(ctx, []Port{port})(port.LID)
	if to.err != nil {
		return to.err
	}
	can, ok := c.recall(port.LID)
	if !ok {
		info, err := c.general.ClassPortInfo(ctx, to.addr, mad.ClassPerf, classVersion)
		if err != nil && !unsupported(err) {
			c.forget(port.LID)
			return err
		}
		can = abilitiesOf(&info)
		c.remember(port.LID, can)
	}
	for _, attribute := range can.resets(port.Number) {
		request := encode(mad.Set, attribute.AttrID())
		attribute.Put(request[dataAt:])
		response, err := c.service.Do(ctx, to.addr, request[:], c.general.Policy())
		if err == nil {
			response.Release()
		} else if attribute.AttrID() == wire.AttrPortCounters || !unsupported(err) {
			c.forget(port.LID)
			return err
		}
	}
	return nil
}

func encode(method mad.Method, id mad.AttrID) (request [mad.Size]byte) {
	mad.Header{Class: mad.ClassPerf, Version: classVersion, Method: method, Attr: id}.Put(request[:])
	return request
}

func unsupported(err error) bool { return errors.Is(err, mad.StatusUnsupportedAttr) }

// isRefusal reports whether err is an answer, and not the lack of one.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*mad.StatusError](err)
	return refused
}

func (c *Client) recall(lid mad.LID) (abilities, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	can, ok := c.known[lid]
	return can, ok
}

func (c *Client) remember(lid mad.LID, can abilities) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known[lid] = can
}

// forget is for a LID that may have passed to other hardware.
func (c *Client) forget(lid mad.LID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.known, lid)
	delete(c.addrs, lid)
}
