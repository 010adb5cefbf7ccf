package role_test

import (
	"slices"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/sm/internal/role"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// The machine under test has GUID 5, and every manager priority 0.
const better, self, worse mad.GUID = 1, 5, 9

func peer(guid mad.GUID, state wire.SMState) role.Peer {
	return role.Peer{GUID: guid, Info: &wire.SMInfo{GUID: guid, SMKey: 1, State: state}}
}

func stranger(guid mad.GUID, state wire.SMState) role.Peer {
	p := peer(guid, state)
	p.Info.SMKey = 2
	return p
}

type rig struct {
	*role.Machine
	now time.Time
}

// in returns a machine in a state. A standby follows the better manager.
func in(state wire.SMState) *rig {
	r := &rig{now: time.Unix(0, 0)}
	r.Machine = role.New(role.Config{GUID: self, SMKey: 1, TakeoverAfter: 40 * time.Second}, r.now)
	switch state {
	case wire.SMMaster:
		r.sweep()
	case wire.SMStandby, wire.SMNotActive:
		r.sweep(peer(better, wire.SMMaster))
	case wire.SMDiscovering:
	}
	if state == wire.SMNotActive {
		_ = r.Set(r.now, role.Disable, *peer(better, wire.SMMaster).Info) // TestSet checks it
	}
	r.TakeOutput()
	return r
}

func (r *rig) sweep(peers ...role.Peer) role.Verdict {
	r.BeginSweep(r.now)
	return r.Swept(r.now, peers)
}

// tick lets seconds pass, in which the peers answer each poll.
func (r *rig) tick(seconds int, peers ...role.Peer) {
	for range seconds {
		r.now = r.now.Add(time.Second)
		r.Tick(r.now)
		for _, p := range peers {
			r.Polled(r.now, *p.Info)
		}
	}
}

func TestSweep(t *testing.T) {
	const discovering, standby, master, notActive = wire.SMDiscovering, wire.SMStandby, wire.SMMaster, wire.SMNotActive
	for name, c := range map[string]struct {
		from wire.SMState
		peer role.Peer
		to   wire.SMState
		step role.Step
		trap mad.GUID
	}{
		"finds a worse master":          {discovering, peer(worse, master), standby, role.Wait, worse},
		"finds a better standby":        {discovering, peer(better, standby), standby, role.Wait, 0},
		"finds a better discovering":    {discovering, peer(better, discovering), standby, role.Wait, 0},
		"finds a better inactive":       {discovering, peer(better, notActive), master, role.Configure, 0},
		"finds a worse standby":         {discovering, peer(worse, standby), master, role.Configure, 0},
		"finds a worse discovering":     {discovering, peer(worse, discovering), discovering, role.AskAgain, 0},
		"finds a master of another key": {discovering, stranger(worse, master), standby, role.Wait, 0},
		"finds a silent port":           {discovering, role.Peer{GUID: better}, master, role.Configure, 0},
		"finds a silent master":         {discovering, role.Peer{GUID: worse, InCharge: true}, standby, role.Wait, 0},
		"meets a better standby":        {master, peer(better, standby), standby, role.HandOver, 0},
		"meets a better master":         {master, peer(better, master), standby, role.HandOver, 0},
		"meets a worse master":          {master, peer(worse, master), master, role.Wait, worse},
		"meets a master of another key": {master, stranger(worse, master), standby, role.Wait, 0},
		"meets a standby of other key":  {master, stranger(better, standby), master, role.Configure, 0},
	} {
		r := in(c.from)
		verdict := r.sweep(c.peer)
		if state, trap := r.Info().State, r.TakeOutput().Trap; state != c.to || verdict.Step != c.step || trap != c.trap {
			t.Errorf("%s: %v, step %d, trap to %v; want %v, %d, %v", name, state, verdict.Step, trap, c.to, c.step, c.trap)
		}
		if may := r.MayWrite(r.now); may != (c.step == role.Configure) {
			t.Errorf("%s: MayWrite is %v", name, may)
		}
	}
}

func TestSet(t *testing.T) {
	type request struct {
		control    role.Control
		sender, in wire.SMState
	}
	accepted := map[request]wire.SMState{
		{1, wire.SMMaster, wire.SMStandby}:     wire.SMMaster,
		{1, wire.SMMaster, wire.SMMaster}:      wire.SMMaster,
		{1, wire.SMMaster, wire.SMDiscovering}: wire.SMDiscovering,
		{2, wire.SMStandby, wire.SMStandby}:    wire.SMStandby,
		{3, wire.SMMaster, wire.SMStandby}:     wire.SMNotActive,
		{4, wire.SMMaster, wire.SMNotActive}:   wire.SMStandby,
		{5, wire.SMMaster, wire.SMStandby}:     wire.SMDiscovering,
	}
	for control := range role.Control(7) {
		for sender := range wire.SMMaster + 1 {
			for state := range wire.SMMaster + 1 {
				r := in(state)
				if err := r.Set(r.now, control, *stranger(worse, sender).Info); err == nil || r.Info().State != state {
					t.Errorf("%v obeyed control %d with another key", state, control)
				}
				want, ok := accepted[request{control, sender, state}]
				if !ok {
					want = state
				}
				err := r.Set(r.now, control, *peer(worse, sender).Info)
				sweeps := r.TakeOutput().Sweep
				if got := r.Info().State; got != want || (err == nil) != ok || sweeps != (ok && (control == 1 || control == 5)) {
					t.Errorf("control %d from %v in %v: %v, error %v, sweep %v; want %v", control, sender, state, got, err, sweeps, want)
				}
			}
		}
	}
}

func TestStandbyWaitsFortySecondsOfItsOwn(t *testing.T) {
	r := in(wire.SMStandby)
	r.tick(39)
	r.tick(1, peer(better, wire.SMMaster))
	r.now = r.now.Add(time.Hour) // its own pause is not the master's silence
	if r.tick(40); r.Info().State != wire.SMStandby {
		t.Fatalf("%v after 40 s", r.Info().State)
	}
	if r.tick(1); r.Info().State != wire.SMDiscovering || !r.TakeOutput().Sweep {
		t.Fatalf("%v after 41 s", r.Info().State)
	}
	if verdict := r.sweep(role.Peer{GUID: better, InCharge: true}); verdict.Step != role.Configure || !verdict.Disturbed {
		t.Errorf("it does not take over: %+v", verdict)
	}
}

func TestStandbyRemindsAWorseMasterEveryTenSeconds(t *testing.T) {
	r := in(wire.SMDiscovering)
	r.sweep(peer(worse, wire.SMMaster))
	var trapped []int
	for second := range 25 {
		if r.TakeOutput().Trap == worse {
			trapped = append(trapped, second)
		}
		r.tick(1, peer(worse, wire.SMMaster))
	}
	if !slices.Equal(trapped, []int{0, 10, 20}) {
		t.Errorf("traps at %v s", trapped)
	}
}

func TestPausedMasterNeedsASweepThatBeganAfterThePause(t *testing.T) {
	r := in(wire.SMMaster)
	if r.tick(100); !r.MayWrite(r.now) || r.TakeOutput().Sweep {
		t.Fatal("a master that keeps running is disturbed")
	}
	r.BeginSweep(r.now)
	r.now = r.now.Add(10 * time.Second)
	if r.MayWrite(r.now) || !r.TakeOutput().Sweep {
		t.Error("it carries on after a pause")
	}
	if verdict := r.Swept(r.now, nil); verdict.Step != role.SweepAgain || r.MayWrite(r.now) {
		t.Errorf("it trusts a sweep from before the pause: %+v", verdict)
	}
	if verdict := r.sweep(); !verdict.Disturbed || !r.MayWrite(r.now) {
		t.Errorf("after a new sweep: %+v", verdict)
	}
	if changes := r.TakeOutput().Changes; len(changes) != 1 || changes[0].Reason != role.Alone {
		t.Errorf("it reports %v when it goes on", changes)
	}
}

func TestMasterCarriesOnIfAHandoverFails(t *testing.T) {
	r, successor := in(wire.SMMaster), peer(better, wire.SMStandby)
	r.sweep(successor)
	r.Offered(r.now, false)
	if verdict := r.sweep(successor); verdict.Step != role.Configure {
		t.Fatalf("after the failure: %+v", verdict)
	}
	if r.tick(39, successor); r.TakeOutput().Sweep {
		t.Error("it tries again too soon")
	}
	if r.tick(1, successor); !r.TakeOutput().Sweep || r.sweep(successor).Successor != better {
		t.Error("it does not try again")
	}
}

func TestMasterWaitsForASilentRival(t *testing.T) {
	r := in(wire.SMMaster)
	r.sweep(peer(worse, wire.SMMaster))
	if r.tick(40); r.sweep(role.Peer{GUID: worse}).Step != role.Wait {
		t.Error("it writes while the rival may only be paused")
	}
	if r.tick(1); !r.TakeOutput().Sweep || r.sweep(role.Peer{GUID: worse}).Step != role.Configure {
		t.Error("it waits for ever")
	}
}

func TestMasterRepairsWhatAnUnseenRivalWrote(t *testing.T) {
	r := in(wire.SMMaster)
	r.sweep(role.Peer{GUID: worse})
	if r.tick(1); !r.TakeOutput().PollPort {
		t.Fatal("it does not watch its port")
	}
	if r.PolledPort(r.now, false); !r.MayWrite(r.now) {
		t.Error("it stops before it has written its own SM LID")
	}
	r.PolledPort(r.now, true)
	if r.PolledPort(r.now, false); r.MayWrite(r.now) || !r.TakeOutput().Sweep || !r.sweep().Disturbed {
		t.Error("it overlooks the new SM LID")
	}
}

func TestMasterNoticesARivalThatWroteBeforeItsFirstPoll(t *testing.T) {
	r := in(wire.SMMaster)
	r.sweep(role.Peer{GUID: worse})
	r.Configured(r.now)
	if r.PolledPort(r.now, false); r.MayWrite(r.now) || !r.TakeOutput().Sweep || !r.sweep().Disturbed {
		t.Error("it overlooks the new SM LID")
	}
}
