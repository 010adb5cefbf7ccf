package madtest

import (
	"testing"

	"github.com/madstack/madstack/mad"
)

func networkPair(a, b mad.LID) Pair {
	network := new(Network)
	return Pair{
		A: network.Attach(a), B: network.Attach(b), ToA: mad.Addr{LID: a, QP: 1}, ToB: mad.Addr{LID: b, QP: 1},
		RemoveA: func() { network.Remove(a) },
	}
}

func TestNetworkConforms(t *testing.T) {
	t.Run("TwoPorts", func(t *testing.T) { Conformance(t, func(*testing.T) Pair { return networkPair(2, 3) }) })
	t.Run("OnePort", func(t *testing.T) { Conformance(t, func(*testing.T) Pair { return networkPair(2, 2) }) })
}
