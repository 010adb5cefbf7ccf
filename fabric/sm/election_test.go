package sm_test

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad/wire"
)

func TestStandbyAndTakeover(t *testing.T) {
	inLab(t, build(triangle), func(t *testing.T, l lab) {
		master := l.manager("a", sm.Config{Priority: 9})
		before := lidsByName(t, l.client("c"))
		standby := l.manager("b", sm.Config{})
		if gets, sets := standby.after(time.Minute); standby.State() != wire.SMStandby || len(sets) != 0 || gets[wire.AttrSMInfo] < 50 {
			t.Errorf("%v, after Gets %v and Sets %v", standby.State(), gets, sets)
		}
		var listed []string
		for _, r := range table[wire.SMInfoRecord](t, l.client("c")) {
			listed = append(listed, fmt.Sprint(r.LID, r.State, r.Priority))
		}
		if got, want := fmt.Sprint(listed), fmt.Sprintf("[%d Master 9 %d Standby 0]", before["a"], before["b"]); got != want {
			t.Errorf("the SA lists %s, want %s", got, want)
		}
		must(0, master.Close())
		if _, sets := standby.after(39 * time.Second); standby.State() != wire.SMStandby || len(sets) != 0 {
			t.Errorf("39 s after the master ended: %v, after Sets %v", standby.State(), sets)
		}
		standby.after(4 * time.Second)
		checkUp(t, standby.service, l.client("b"), 6, 6)
		if after := lidsByName(t, l.client("c")); standby.State() != wire.SMMaster || fmt.Sprint(after) != fmt.Sprint(before) {
			t.Errorf("%v, and LIDs went from %v to %v", standby.State(), before, after)
		}
	})
}

// startApart starts a manager on each of a, b and c, gap after the last, and lets them settle.
// Bit i of priorities is the priority of manager i. It returns those that wrote to the subnet, in that order.
func startApart(l lab, priorities uint8, gap time.Duration) (writers []*watched) {
	// Without this a whole bring-up takes no time, and the scheduler decides who starts first.
	must(0, l.SetAgents(time.Millisecond, sim.DefaultAgentQueue))
	hosts := []string{"a", "b", "c"}
	var managers []*watched
	var starting sync.WaitGroup
	for i, host := range hosts {
		w := l.prepare(host)
		managers = append(managers, w)
		starting.Go(func() {
			time.Sleep(time.Duration(i) * gap)
			w.start(l.t, sm.Config{Priority: priorities >> i & 1})
		})
	}
	starting.Wait()
	time.Sleep(30 * time.Second) // a trap that asks for a handover is repeated after 10 s

	best := bits.TrailingZeros8(cmp.Or(priorities, 1)) // the GUIDs rise from a to c
	for i, m := range managers {
		if _, sets := m.after(0); len(sets) > 0 {
			writers = append(writers, m)
		}
		if (m.State() == wire.SMMaster) != (i == best) {
			l.t.Fatalf("priorities %03b, %v apart: %s is %v, and %s has the highest rank", priorities, gap, hosts[i], m.State(), hosts[best])
		}
	}
	checkUp(l.t, managers[best].service, l.client(hosts[best]), 6, 6)
	slices.SortFunc(writers, func(a, b *watched) int { return a.firstWrite.Compare(b.firstWrite) })
	return writers
}

func TestManagersThatStartTogetherSettleOnOne(t *testing.T) {
	for priorities := range uint8(8) {
		inLab(t, build(triangle), func(t *testing.T, l lab) {
			if writers := startApart(l, priorities, 0); len(writers) != 1 {
				t.Errorf("priorities %03b: %d managers acted as master", priorities, len(writers))
			}
		})
	}
}

// One that starts first may become master and hand over, whichever step of its bring-up the next start meets.
func TestManagersThatStartApartNeverWriteAtOnce(t *testing.T) {
	for gap := time.Millisecond; gap < time.Second; gap *= 4 {
		for _, priorities := range []uint8{0b000, 0b010, 0b100} {
			inLab(t, build(triangle), func(t *testing.T, l lab) {
				writers := startApart(l, priorities, gap)
				for i, next := range writers[1:] {
					if overlap := writers[i].lastWrite.Sub(next.firstWrite); overlap >= 0 {
						t.Errorf("priorities %03b, %v apart: two managers both wrote for %v", priorities, gap, overlap)
					}
				}
			})
		}
	}
}

func TestJoinedSubnetsKeepTheHigherMaster(t *testing.T) {
	inLab(t, build("a:1-s:1 s:2-s2:2 s2:1-b:1"), func(t *testing.T, l lab) {
		must(0, l.LinkDown("s", 2))
		low, high := l.manager("a", sm.Config{}), l.manager("b", sm.Config{Priority: 1})
		must(0, l.LinkUp("s", 2))
		if low.after(5 * time.Second); low.State() != wire.SMStandby || high.State() != wire.SMMaster {
			t.Errorf("priority 0 is %v and priority 1 is %v", low.State(), high.State())
		}
		checkUp(t, high.service, l.client("b"), 4, 3)
	})
}
