//go:build interop

package interop

import (
	"testing"

	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
)

func TestIbsimConformance(t *testing.T) {
	s := lab.StartIbsim(t, lab.FatTree(t, 4, 2))
	s.StartOpenSM().Stop() // or it would query every port that listens
	madtest.Conformance(t, func(t *testing.T) madtest.Pair {
		a, b := dialRaw(t, s, "node00002"), dialRaw(t, s, "node00005")
		return madtest.Pair{
			A: a, B: b, ToA: mad.Addr{LID: a.port().LID, QP: 1}, ToB: mad.Addr{LID: b.port().LID, QP: 1},
			HasSMA: true, RemoveA: s.Kill,
		}
	})
}
