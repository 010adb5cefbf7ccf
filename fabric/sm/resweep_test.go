package sm_test

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

const triangle = "a:1-s:1 s:2-s2:1 s:3-s3:1 s2:2-s3:2 s2:3-b:1 s3:3-c:1"

func TestLinksComeAndGo(t *testing.T) {
	inLab(t, build(triangle), func(t *testing.T, l lab) {
		m, client := l.manager("a", sm.Config{SweepInterval: -1}), l.client("c")
		before := lidsByName(t, client)
		notices := must(client.Subscribe(t.Context(), wire.TrapGIDUp, wire.TrapGIDDown))
		traps := must(client.Subscribe(t.Context(), wire.TrapLinkState))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		expect := func(trap wire.TrapNumber, endPorts, cables int) {
			t.Helper()
			notice, b := must(notices.Next(ctx)), must(l.service("b").Port(ctx))
			if gid := notice.Details().(*wire.GIDDetails).GID; notice.Trap != trap || gid != b.GID {
				t.Errorf("got notice %d about %v, want %d about %v", notice.Trap, gid, trap, b.GID)
			}
			checkUp(t, m.service, l.client("a"), endPorts, cables)
		}
		must(0, l.LinkDown("b", 1))
		expect(wire.TrapGIDDown, 5, 5)
		if trap := must(traps.Next(ctx)); trap.IssuerLID != before["s2"] {
			t.Errorf("trap 128 came from LID %d, want %d", trap.IssuerLID, before["s2"])
		}
		must(0, l.LinkUp("b", 1))
		expect(wire.TrapGIDUp, 6, 6)

		m.after(time.Second)
		must(0, l.LinkDown("s", 2))
		if gets, sets := m.after(100 * time.Millisecond); gets[wire.AttrSwitchInfo] != 3 || sets[wire.AttrLinearFT] != 2 || sets[wire.AttrPortInfo] != 0 {
			t.Errorf("want one sweep of 3 switches that reroutes 2 of them; got Gets %v and Sets %v", gets, sets)
		}
		checkUp(t, m.service, l.client("a"), 6, 5)
		if after := lidsByName(t, client); !maps.Equal(before, after) {
			t.Errorf("LIDs went from %v to %v", before, after)
		}
	})
}

func TestAQuietSweepOnlyLooks(t *testing.T) {
	inLab(t, build(triangle), func(t *testing.T, l lab) {
		m := l.manager("a", sm.Config{SweepInterval: time.Minute})
		m.after(time.Minute + time.Second) // the first reads the ports whose PortStateChange the bring-up cleared
		gets, sets := m.after(time.Minute)
		if gets[wire.AttrSwitchInfo] != 3 || gets[wire.AttrPortInfo] != 1 || len(gets) != 2 || len(sets) != 0 {
			t.Errorf("want one sweep that asks each switch and the local port once, and writes nothing; got Gets %v and Sets %v", gets, sets)
		}
	})
}

func TestLIDsOutlastAnAbsence(t *testing.T) {
	inLab(t, build("a:1-s:1 b:1-s:2 c:1-s:3"), func(t *testing.T, l lab) {
		must(0, l.LinkDown("c", 1))
		m, client := l.manager("a", sm.Config{}), l.client("a")
		had := lidsByName(t, client)["b"]
		must(0, l.LinkDown("b", 1))
		must(0, l.LinkUp("c", 1))
		m.after(time.Second)
		must(0, l.LinkUp("b", 1))
		m.after(time.Second)
		if lids := lidsByName(t, client); lids["b"] != had || len(lids) != 4 {
			t.Errorf("b had LID %d; now %v", had, lids)
		}
	})
}

func TestAResetSwitchIsWrittenAgain(t *testing.T) {
	inLab(t, build(triangle), func(t *testing.T, l lab) {
		m, smps := l.manager("a", sm.Config{}), l.smps("a")
		s2 := qp0.Target{Path: must(qp0.ParsePath("0,1,2"))}
		must(0, smps.Set(t.Context(), s2, new(wire.LinearFT), 0))
		must(0, smps.Set(t.Context(), s2, new(wire.SwitchInfo), 0))
		m.after(sm.DefaultSweepInterval + time.Second)
		checkUp(t, m.service, l.client("a"), 6, 6)
	})
}

func TestEveryPortKeepsItsKeysAndReachesTheSA(t *testing.T) {
	for had, want := range map[[2]mad.PKey][2]mad.PKey{
		{}:               {0xffff, 0},
		{0x8001}:         {0x8001, 0x7fff},
		{0, 0x7fff}:      {0, 0x7fff},
		{0x7fff, 0xffff}: {0x7fff, 0xffff},
	} {
		inLab(t, build("a:1-b:1"), func(t *testing.T, l lab) {
			smps, b := l.smps("a"), qp0.Target{Path: qp0.Path{}.Then(1)}
			keys := wire.PKeyTable{PKeys: [32]mad.PKey{had[0], had[1]}}
			must(0, smps.Set(t.Context(), b, &keys, 0))
			l.manager("a", sm.Config{})
			if must(0, smps.Get(t.Context(), b, &keys, 0)); [2]mad.PKey(keys.PKeys[:]) != want {
				t.Errorf("%v became %v, want %v", had, keys.PKeys[:2], want)
			}
		})
	}
}
