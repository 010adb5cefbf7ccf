package registers

import (
	"errors"

	"github.com/madstack/madstack/fabric/hosts"
	"github.com/madstack/madstack/fabric/snapshot"
)

// HasCage reports whether p takes a module. The link to an aggregation node never leaves the switch's chip.
func HasCage(p *snapshot.Port) bool {
	return p.Number > 0 && !hosts.IsAggregationNode(p.Node) && (p.Peer == nil || !hosts.IsAggregationNode(p.Peer.Node))
}

// MayHaveModule reports whether p has a link or a module, or was to be asked for its module and gave no answer.
func MayHaveModule(p *snapshot.Port) bool {
	switch m, err := ModuleOf(p); {
	case !HasCage(p):
		return false
	case p.HasLink():
		return true
	case err == nil:
		return m.Kind != Unplugged
	default:
		return !errors.Is(err, ErrUnsupported) && p.Info != nil && hasRegisters(p.Node)
	}
}
