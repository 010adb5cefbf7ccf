package fabric

import (
	"slices"

	"github.com/madstack/madstack/mad"
)

// A socket names a port in two topologies. It goes by port GUID, as some saved forms lack node GUIDs.
type socket struct {
	guid   mad.GUID
	number uint8
}

func socketOf(p *Port) socket { return socket{p.GUID, p.Number} }

// checkCabling does not call a cable missing whose link is up to a node that is silent.
func (s *Survey) checkCabling(saved *Topology) []Finding {
	unread := map[socket]bool{}
	for _, gap := range s.Gaps {
		unread[socketOf(gap.Port)] = true
	}
	return slices.DeleteFunc(Compare(saved, s.Topology), func(f Finding) bool {
		return f.Problem == MissingCable && (unread[socketOf(f.Port)] || unread[socketOf(f.Port.Peer)])
	})
}
