// Package qp1 holds what the general service classes share: addresses with the
// right P_Key index and GRH, back-off when an agent is busy, redirection, and
// ClassPortInfo.
package qp1

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A Client addresses general service agents from one local port. It is safe for concurrent use.
type Client struct {
	service *mad.Service
	policy  mad.Policy
	port    atomic.Pointer[mad.Port]
}

// NewClient reads the state of the service's port, and returns a client that borrows the service.
func NewClient(ctx context.Context, service *mad.Service) (*Client, error) {
	c := &Client{service: service}
	c.policy.Resender = resender{c}
	if _, err := c.Refresh(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// Port returns the local port as it was last read. Do not change its P_Keys.
func (c *Client) Port() mad.Port { return *c.port.Load() }

// Refresh reads the local port again. No event tells of a new LID, SM or P_Key
// table, so a timeout is the moment to call it.
func (c *Client) Refresh(ctx context.Context) (mad.Port, error) {
	port, err := c.service.Port(ctx)
	if err != nil {
		return mad.Port{}, fmt.Errorf("read the local port: %w", err)
	}
	c.port.Store(&port)
	return port, nil
}

// Addr returns the address of a port's QP1 in the default partition. The GID
// is used only where the local port needs a GRH, and may otherwise be zero.
func (c *Client) Addr(lid mad.LID, sl mad.SL, gid mad.GID) mad.Addr {
	port := c.port.Load()
	addr := mad.Addr{LID: lid, QP: 1, SL: sl}
	addr.PKeyIndex, _ = port.PKeyIndex(mad.DefaultPKey) // or else 0, as the kernel has it
	if port.NeedsGRH {
		addr.GRH.GID = gid // with a hop limit of 0, as the kernel addresses the SA
		if !lid.IsUnicast() {
			addr.GRH.HopLimit = defaultHopLimit // RoCE, which may cross IP routers
		}
	}
	return addr
}

const defaultHopLimit = 64

// Policy returns the policy for calls to general service agents. It backs off
// and resends while an agent answers BUSY, for some seconds, and follows redirection.
func (c *Client) Policy() *mad.Policy { return &c.policy }

// ClassPortInfo asks an agent what it can do.
func (c *Client) ClassPortInfo(ctx context.Context, to mad.Addr, class mad.Class, version uint8) (wire.ClassPortInfo, error) {
	var request [mad.Size]byte
	var info wire.ClassPortInfo
	mad.Header{Class: class, Version: version, Method: mad.Get, Attr: wire.AttrClassPortInfo}.Put(request[:])
	response, err := c.service.Do(ctx, to, request[:], &c.policy)
	if err != nil {
		return info, err
	}
	defer response.Release()
	err = info.Decode(response.Bytes()[class.DataOffset():])
	return info, err
}
