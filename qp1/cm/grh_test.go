package cm

import (
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// An SA gives a hop limit of 1 for a path that needs a GRH inside the subnet, as to a virtual function.
func TestAPathHasAGRHFromAHopLimitOfOne(t *testing.T) {
	withPair(t, func(t *testing.T, dialer *Manager, _ *Listener) {
		gid := mad.DefaultGIDPrefix.GID(2)
		for hops, want := range []mad.GID{{}, gid, gid} {
			to, port, err := dialer.address(t.Context(), &Destination{Path: wire.PathRecord{DLID: 2, DGID: gid, HopLimit: uint8(hops)}})
			if err != nil || to.GRH.GID != want {
				t.Errorf("hop limit %d: the dialer sends to %+v: %v", hops, to, err)
			}
			request := wire.CMRequest{CMPath: wire.CMPath{LocalGID: gid, HopLimit: uint8(hops)}}
			if peer := acceptorAttrs(&request, new(wire.CMReply), mad.Addr{LID: 2}, port).RTR.Peer; peer.GRH.GID != want {
				t.Errorf("hop limit %d: the acceptor's QP sends to %+v", hops, peer)
			}
		}
	})
}
