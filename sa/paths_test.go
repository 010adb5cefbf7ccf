package sa_test

import (
	"fmt"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/sa"
)

// An unevenStar needs SL 3 to reach LID 3, and has no route from LID 4.
type unevenStar struct{ star }

func (s unevenStar) Route(from, to mad.LID) (sa.Route, bool) {
	route, _ := s.star.Route(from, to)
	if to == 3 {
		route.SL = 3
	}
	return route, from != 4
}

func TestAPathHasItsRoutesSLAndIsReversibleOnlyIfItIs(t *testing.T) {
	served(t, unevenStar{newStar(4)}, func(t *testing.T, _ *bench, client *sa.Client) {
		p := &wire.Path
		for i, c := range []struct {
			conds []wire.Cond[wire.PathRecord]
			want  string
		}{
			{[]wire.Cond[wire.PathRecord]{p.DLID.Is(3)}, "3 true"},
			{[]wire.Cond[wire.PathRecord]{p.DLID.Is(3), p.SL.Is(0)}, ""},
			{[]wire.Cond[wire.PathRecord]{p.DLID.Is(1), p.SL.Is(5)}, "5 true"},
			{[]wire.Cond[wire.PathRecord]{p.DLID.Is(4)}, "0 false"},
			{[]wire.Cond[wire.PathRecord]{p.DLID.Is(4), p.Reversible.Is(true)}, ""},
		} {
			got := ""
			for _, path := range table(t, client, append(c.conds, p.SLID.Is(2))...) {
				got += fmt.Sprintf("%d %t", path.SL, path.Reversible)
			}
			if got != c.want {
				t.Errorf("query %d: got %q, want %q", i, got, c.want)
			}
		}
	})
}

// A smallStar has switches that hold two multicast groups.
type smallStar struct{ star }

func (smallStar) MaxGroups() int { return 2 }

func TestLastingGroupsAreReplacedWithinTheSwitchesLimit(t *testing.T) {
	served(t, smallStar{newStar(2)}, func(t *testing.T, b *bench, _ *sa.Client) {
		groups := func(ids ...byte) (records []wire.MCMemberRecord) {
			for _, id := range ids {
				records = append(records, wire.MCMemberRecord{MGID: mad.GID{0xff, 0x12, 15: id}, PKey: mad.DefaultPKey, MTU: wire.MTU2048, Rate: wire.Rate10G})
			}
			return records
		}
		if err := b.server.SetGroups(groups(1, 2, 3)); err == nil {
			t.Error("three groups fit in two MLIDs")
		}
		err := b.server.SetGroups(groups(2, 3))
		if got := b.server.Groups(); err != nil || len(got) != 2 || got[0].Record.MGID[15] != 3 || got[1].Record.MGID[15] != 2 {
			t.Errorf("got %+v and %v, want group 3 in the place of group 1", got, err)
		}
	})
}
