package sm_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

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

func TestManagersThatStartTogetherSettleOnOne(t *testing.T) {
	for priorities := range uint8(8) {
		inLab(t, build(triangle), func(t *testing.T, l lab) {
			managers := map[string]*watched{}
			var starting sync.WaitGroup
			for i, host := range []string{"a", "b", "c"} {
				w := l.prepare(host)
				managers[host] = w
				starting.Go(func() { w.start(t, sm.Config{Priority: priorities >> i & 1}) })
			}
			starting.Wait()
			var writers []string
			for host, m := range managers {
				if _, sets := m.after(5 * time.Second); len(sets) > 0 || m.State() == wire.SMMaster {
					writers = append(writers, host)
				}
			}
			if len(writers) != 1 {
				t.Fatalf("%v acted as master", writers)
			}
			checkUp(t, managers[writers[0]].service, l.client(writers[0]), 6, 6)
		})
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
