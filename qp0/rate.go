package qp0

import (
	"context"
	"errors"

	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// LinkRate reads the width and speed of a port of target, which are zero if it
// is down. PortInfo alone cannot tell them: a switch keeps its capabilities on
// port 0, and FDR10 shows only in a vendor's attribute.
func (c *Client) LinkRate(ctx context.Context, target Target, port uint8) (wire.LinkRate, error) {
	var node wire.NodeInfo
	if err := c.Get(ctx, target, &node, 0); err != nil {
		return wire.LinkRate{}, err
	}
	var info wire.PortInfo
	if err := c.Get(ctx, target, &info, uint32(port)); err != nil {
		return wire.LinkRate{}, err
	}
	endPort := info
	if node.NodeType == wire.NodeSwitch && port != 0 {
		if err := c.Get(ctx, target, &endPort, 0); err != nil {
			return wire.LinkRate{}, err
		}
	}
	rate := info.LinkRate(&endPort)
	if rate.Speed == wire.QDR && node.VendorID == wellknown.MellanoxOUI {
		var extended wire.MellanoxPortInfo
		err := c.Get(ctx, target, &extended, uint32(port))
		// A device from before FDR10 refuses the attribute, or ignores it.
		if _, refused := errors.AsType[*mad.StatusError](err); err != nil && !refused && !errors.Is(err, mad.ErrTimeout) {
			return wire.LinkRate{}, err
		}
		rate.Speed = extended.Refine(wire.Speeds{Active: wire.QDR}).Active
	}
	return rate, nil
}
