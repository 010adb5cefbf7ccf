package qp0

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// SendTrap sends a notice, without its IssuerGID, to the subnet manager at a
// LID. It repeats the trap as the policy allows, until TrapRepress comes back.
func (c *Client) SendTrap(ctx context.Context, manager mad.LID, notice wire.Notice) error {
	if !manager.IsUnicast() {
		return fmt.Errorf("cannot send a trap to LID %d: want the unicast LID of a subnet manager", manager)
	}
	var smp [mad.Size]byte
	to, err := c.encode(&smp, mad.Trap, Target{LID: manager}, wire.AttrNotice, 0)
	if err != nil {
		return err
	}
	clear(smp[mKeyAt:drLIDsAt]) // a trap needs no key, so it gives none away
	putData(&smp, &notice)
	repress, err := c.service.Do(ctx, to, smp[:], &c.config.Policy)
	if err != nil {
		return fmt.Errorf("await TrapRepress: %w", err)
	}
	repress.Release()
	return nil
}

// HandleTraps passes receive each trap that reaches the port, and answers it
// with TrapRepress. Nodes send their traps to the master subnet manager, and
// repeat them until they are answered, so one may arrive twice. A trap has no
// IssuerGID. Calls of receive may overlap.
func (c *Client) HandleTraps(receive func(wire.Notice)) (*mad.Registration, error) {
	route := mad.Route{Class: mad.ClassSubnLID, Version: classVersion, Methods: mad.Methods(mad.Trap)}
	registration, err := c.service.Handle(route, func(w mad.Responder, r mad.Request) error {
		if r.Header.Attr != wire.AttrNotice {
			return fmt.Errorf("%w: a trap from LID %d holds no notice", mad.ErrMalformed, r.From.LID)
		}
		var smp [mad.Size]byte
		copy(smp[:], r.Bytes())
		clear(smp[dataAt+DataSize:]) // where a longer notice has its IssuerGID
		var notice wire.Notice
		if err := notice.Decode(smp[dataAt:]); err != nil {
			return err
		}
		receive(notice)
		r.Header.Reply(0).Put(smp[:])
		binary.BigEndian.PutUint64(smp[mKeyAt:], uint64(c.config.MKey))
		return w.ReplyMAD(smp[:])
	})
	if err != nil {
		return nil, fmt.Errorf("receive traps: %w", err)
	}
	return registration, nil
}
