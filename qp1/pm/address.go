package pm

import (
	"context"
	"fmt"
	"slices"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// A route is the address of one LID's agent, or why it has none.
type route struct {
	addr mad.Addr
	err  error
}

// routes returns a function that addresses the agents of ports. Where the local
// port demands a GRH that takes their GIDs, so it asks the SA for those not yet known.
func (c *Client) routes(ctx context.Context, ports []Port) func(mad.LID) route {
	if !c.general.Port().NeedsGRH {
		return func(lid mad.LID) route { return route{addr: c.general.Addr(lid, 0, mad.GID{})} }
	}
	routes := map[mad.LID]route{}
	var unknown []mad.LID
	c.mu.Lock()
	for _, port := range ports {
		if _, seen := routes[port.LID]; seen || port.check() != nil {
			continue
		}
		addr, known := c.addrs[port.LID]
		if routes[port.LID] = (route{addr: addr}); !known {
			unknown = append(unknown, port.LID)
		}
	}
	c.mu.Unlock()

	resolved := c.resolve(ctx, unknown)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, r := range resolved {
		if r.err == nil {
			c.addrs[unknown[i]] = r.addr
		} else {
			r.err = fmt.Errorf("%v demands a GRH, and the SA gave no GID for this LID: %w", c.general.Port(), r.err)
		}
		routes[unknown[i]] = r
	}
	return func(lid mad.LID) route { return routes[lid] }
}

// resolve asks the SA for a path to each LID. Once the SA itself has failed, the rest share its error.
func (c *Client) resolve(ctx context.Context, lids []mad.LID) []route {
	if len(lids) == 0 {
		return nil
	}
	routes := make([]route, len(lids))
	client, err := sa.NewClient(ctx, c.service, sa.Config{}) // one that only queries needs no Close
	if err != nil {
		return slices.Repeat([]route{{err: err}}, len(lids))
	}
	queries := func(yield func(wire.Query[wire.PathRecord]) bool) {
		p := &wire.Path
		for _, lid := range lids {
			if !yield(wire.Where(p.SGID.Is(client.Port().GID), p.DLID.Is(lid), p.Reversible.Is(true), p.NumbPath.Is(1))) {
				return
			}
		}
	}
	for i, result := range client.ResolvePaths(ctx, queries) {
		if result.Err != nil && !isRefusal(result.Err) {
			err = result.Err
			break
		}
		routes[i] = route{c.general.Addr(lids[i], result.Path.SL, result.Path.DGID), result.Err}
	}
	for i := range routes {
		if r := &routes[i]; r.addr.LID == 0 && r.err == nil {
			r.err = err
		}
	}
	return routes
}
