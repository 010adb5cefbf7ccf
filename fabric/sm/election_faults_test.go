package sm_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
)

// An unreliable manager loses a share of its directed SMPs and polls, both ways. It counts the Sets that would change the subnet.
type unreliable struct {
	*sm.Manager
	service *mad.Service

	mu     sync.Mutex
	random *rand.Rand
	loss   float64
	writes int
}

func (l lab) unreliable(host string, seed uint64, config sm.Config) *unreliable {
	u := &unreliable{random: rand.New(rand.NewPCG(seed, 1))}
	lose := func(h mad.Header, _ string) bool {
		u.mu.Lock()
		defer u.mu.Unlock()
		if h.Method == mad.Set && h.Attr != wire.AttrSMInfo {
			u.writes++
		}
		return u.random.Float64() < u.loss
	}
	u.service = madtest.NewService(l.t, lossy{Transport: must(l.Attach(host)), request: lose, response: lose}, mad.Config{})
	u.Manager = must(sm.Start(l.t.Context(), u.service, config))
	l.t.Cleanup(func() { must(0, u.Close()) })
	return u
}

// lose sets the loss, and returns the number of writes since the last call.
func (u *unreliable) lose(share float64) (writes int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	writes, u.writes, u.loss = u.writes, 0, share
	return writes
}

// pause cuts the manager off, since a goroutine cannot be stopped. Its clock then shows the gap.
func (u *unreliable) pause(d time.Duration) {
	u.lose(1)
	time.Sleep(d)
	u.SkipTime(d)
	u.lose(0)
}

// chain is three small switches in a row, s1 to s3, with a host on each. Ports 2 and 3 of s2 join them.
func chain() *fabric.Topology {
	t, rate := new(fabric.Topology), wire.LinkRate{Width: wire.Width4x, Speed: wire.EDR}
	var last *fabric.Node
	for i, name := range []string{"a", "b", "c"} {
		host := must(t.AddNode(wire.NodeCA, mad.GUID(i+1)<<8, name, 1))
		sw := must(t.AddNode(wire.NodeSwitch, mad.GUID(i+1)<<16, fmt.Sprint("s", i+1), 3))
		must(0, fabric.Connect(host.Port(1), sw.Port(1), rate))
		if last != nil {
			must(0, fabric.Connect(last.Port(3), sw.Port(2), rate))
		}
		last = sw
	}
	return t
}

func TestAMasterThatReturnsLeavesOneMasterWithinSeconds(t *testing.T) {
	for name, leave := range map[string]func(*unreliable, time.Duration){
		"paused":  (*unreliable).pause,
		"cut off": func(u *unreliable, d time.Duration) { u.lose(1); time.Sleep(d); u.lose(0) },
	} {
		for _, away := range []time.Duration{10 * time.Second, time.Minute} {
			inLab(t, chain(), func(t *testing.T, l lab) {
				master := l.unreliable("a", 0, sm.Config{Priority: 1, SweepInterval: -1})
				standby := l.unreliable("b", 0, sm.Config{SweepInterval: -1})
				time.Sleep(time.Second)
				leave(master, away)
				if took := standby.lose(0) > 0; took != (away > sm.DefaultTakeoverAfter) {
					t.Errorf("%s for %v: the standby wrote: %v", name, away, took)
				}
				time.Sleep(4 * time.Second)
				if master.State() != wire.SMMaster || standby.State() != wire.SMStandby {
					t.Fatalf("%s for %v: they are %v and %v", name, away, master.State(), standby.State())
				}
				checkUp(t, master.service, l.client("a"), 6, 5)
			})
		}
	}
}

func TestAPausedMasterWritesNothingBesideItsSuccessor(t *testing.T) {
	inLab(t, chain(), func(t *testing.T, l lab) {
		old := l.unreliable("a", 0, sm.Config{SweepInterval: -1})
		old.lose(1)
		successor := l.manager("b", sm.Config{Priority: 1, SweepInterval: -1})
		old.pause(time.Minute)
		time.Sleep(2 * time.Second)
		if writes := old.lose(0); writes != 0 || old.State() != wire.SMStandby || successor.State() != wire.SMMaster {
			t.Errorf("it is %v after %d writes, and its successor %v", old.State(), writes, successor.State())
		}
	})
}

// injectFault pauses u, sets its loss, or changes a cable of the chain, and then lets time pass.
func (l lab) injectFault(random *rand.Rand, u *unreliable, longest time.Duration) {
	cable, d := uint8(2+random.IntN(2)), time.Duration(random.Int64N(int64(longest)))
	switch random.IntN(4) {
	case 0:
		u.pause(d)
	case 1:
		u.lose(random.Float64())
	case 2:
		must(0, l.LinkDown("s2", cable))
	case 3:
		must(0, l.LinkUp("s2", cable))
	}
	time.Sleep(d / 2)
}

func TestManagersSettleAfterPausesLossAndCuts(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inLab(t, chain(), func(t *testing.T, l lab) {
				const patience = 8 * time.Second
				random := rand.New(rand.NewPCG(seed, 0))
				var managers []*unreliable
				var best, bestPriority int
				hosts := []string{"a", "b", "c"} // by GUID
				for i, host := range hosts {
					priority := random.IntN(3)
					if priority > bestPriority {
						best, bestPriority = i, priority
					}
					managers = append(managers, l.unreliable(host, seed, sm.Config{Priority: uint8(priority), TakeoverAfter: patience}))
				}
				for range 8 {
					l.injectFault(random, managers[random.IntN(3)], 2*patience)
				}
				for _, u := range managers {
					u.lose(0)
				}
				must(0, l.LinkUp("s2", 2))
				must(0, l.LinkUp("s2", 3))
				time.Sleep(2 * sm.DefaultSweepInterval)
				for i, u := range managers {
					if want := map[bool]wire.SMState{true: wire.SMMaster, false: wire.SMStandby}[i == best]; u.State() != want {
						t.Fatalf("%s is %v, want %v", hosts[i], u.State(), want)
					}
				}
				checkUp(t, managers[best].service, l.client(hosts[best]), 6, 5)
			})
		})
	}
}

func TestAPauseInTheMiddleOfWritingStopsIt(t *testing.T) {
	inLab(t, chain(), func(t *testing.T, l lab) {
		var manager atomic.Pointer[sm.Manager]
		var paused, checked atomic.Bool
		var unchecked atomic.Int32
		link := lossy{Transport: must(l.Attach("a")), request: func(h mad.Header, _ string) bool {
			switch {
			case h.Attr == wire.AttrNodeInfo:
				checked.Store(paused.Load())
			case h.Method != mad.Set || manager.Load() == nil || checked.Load():
			case paused.CompareAndSwap(false, true):
				manager.Load().SkipTime(time.Minute)
			default:
				unchecked.Add(1)
			}
			return false
		}}
		m := must(sm.Start(t.Context(), madtest.NewService(t, link, mad.Config{}), sm.Config{Window: 1}))
		defer m.Close()
		manager.Store(m)
		must(0, m.Reconfigure(t.Context(), sm.Config{Prefix: 0xfec0 << 48})) // rewrites every end port
		if !checked.Load() || unchecked.Load() > 0 {
			t.Errorf("%d Sets followed the pause; swept again: %v", unchecked.Load(), checked.Load())
		}
	})
}

func TestAStandbyStillHearsItsMasterAfterACableFails(t *testing.T) {
	inLab(t, build(triangle), func(t *testing.T, l lab) {
		l.manager("a", sm.Config{Priority: 1})
		standby := l.manager("b", sm.Config{})
		standby.after(time.Second)
		must(0, l.LinkDown("s", 2))
		if gets, _ := standby.after(2 * sm.DefaultTakeoverAfter); gets[wire.AttrNodeInfo] > 0 || standby.State() != wire.SMStandby {
			t.Errorf("it gave its master up for lost, and is %v after the Gets %v", standby.State(), gets)
		}
	})
}
