package sim_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A manager is a bare listener for traps on host a, which every port of the line knows as its SM.
type manager struct {
	t         *testing.T
	transport mad.Transport
	arrived   chan mad.Packet
}

func manageLine(a host) manager {
	a.routeLine()
	a.advanceLine(mad.PortArmed)
	a.advanceLine(mad.PortActive)
	know := func(p *wire.PortInfo) { p.SMLID = aLID }
	check(a.t, a.editPort(left, 0, know))
	check(a.t, a.editPort(right, 0, know))
	check(a.t, a.editPort(farHost, 0, know))
	transport, err := a.fabric.Attach("a")
	check(a.t, err)
	_, err = transport.Listen(mad.Route{Class: mad.ClassSubnLID, Version: 1, Methods: mad.Methods(mad.Trap)})
	check(a.t, err)
	m := manager{a.t, transport, make(chan mad.Packet, 100)}
	go func() {
		for {
			packets := make([]mad.Packet, 1)
			if _, err := transport.Recv(packets); err != nil {
				return
			}
			m.arrived <- packets[0]
		}
	}()
	return m
}

// traps waits, and then wants so many new traps. It returns the last from each LID.
func (m manager) traps(wait time.Duration, want int) map[mad.LID]mad.Packet {
	m.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	if got := len(m.arrived); got != want {
		m.t.Fatalf("got %d traps, want %d", got, want)
	}
	last := map[mad.LID]mad.Packet{}
	for range want {
		p := <-m.arrived
		last[p.Addr.LID] = p
	}
	return last
}

func (m manager) repress(trap mad.Packet) {
	h, err := mad.ParseHeader(trap.Data)
	check(m.t, err)
	h.Reply(0).Put(trap.Data)
	_, err = m.transport.Send([]mad.Packet{trap})
	check(m.t, err)
}

func TestLinkDownAndUp(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		want := func(state mad.PortState, phys wire.PhysState, changed bool) {
			t.Helper()
			here, there := get[wire.PortInfo](a, left, 9), get[wire.PortInfo](a, right, 4)
			equal(t, "states", [2]mad.PortState{here.State, there.State}, [2]mad.PortState{state, state})
			equal(t, "physical states", [2]wire.PhysState{here.PhysState, there.PhysState}, [2]wire.PhysState{phys, phys})
			equal(t, "left's PortStateChange", get[wire.SwitchInfo](a, left, 0).PortStateChange, changed)
			equal(t, "right's PortStateChange", get[wire.SwitchInfo](a, right, 0).PortStateChange, changed)
			a.set(left, &wire.SwitchInfo{PortStateChange: true}, 0)
			a.set(right, &wire.SwitchInfo{PortStateChange: true}, 0)
		}
		want(mad.PortInit, wire.PhysLinkUp, true)
		check(t, a.fabric.LinkUp("left", 9))
		want(mad.PortInit, wire.PhysLinkUp, false)
		check(t, a.fabric.LinkDown("left", 9))
		want(mad.PortDown, wire.PhysPolling, true)
		wantErr(t, "across the pulled cable", a.Get(t.Context(), along(1, 9), new(wire.NodeInfo), 0), mad.ErrTimeout)
		check(t, a.setState(left, 9, mad.PortDown)) // a manager cannot retrain it
		want(mad.PortDown, wire.PhysPolling, false)
		check(t, a.fabric.LinkUp("right", 4))
		want(mad.PortInit, wire.PhysLinkUp, true)

		wantErr(t, "no node", a.fabric.LinkDown("c", 1), fabric.ErrNotFound)
		for _, port := range []uint8{0, 1, 5} {
			wantErr(t, "no cable", a.fabric.LinkDown("right", port), fabric.ErrNotFound)
		}
		check(t, a.fabric.Close())
		wantErr(t, "closed", a.fabric.LinkUp("left", 9), mad.ErrDeviceGone)
	})
}

func TestLinkTrapRepeatsUntilRepressed(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		m := manageLine(a)
		m.traps(time.Minute, 0)
		check(t, a.fabric.LinkDown("left", 9))
		first := m.traps(0, 2)
		equal(t, "notice", string(first[rightLID].Data[64:76]), "\x81\x00\x00\x02\x00\x80\x00\x02\x00\x00\x00\x02")
		m.repress(first[leftLID])
		again := m.traps(3*time.Second, 3)
		equal(t, "repeat", string(again[rightLID].Data), string(first[rightLID].Data))

		check(t, a.fabric.LinkUp("left", 9))
		m.repress(m.traps(0, 2)[leftLID])
		m.repress(first[rightLID]) // too late: it is for the earlier event
		m.repress(m.traps(time.Second, 1)[rightLID])
		m.traps(time.Minute, 0)

		check(t, a.fabric.LinkDown("b", 2)) // only the switch tells, and Close must end that
		equal(t, "sender", m.traps(0, 1)[rightLID].Addr.LID, rightLID)
	})
}

func TestTrapWaitsForARoute(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		m := manageLine(a)
		check(t, a.fabric.LinkDown("left", 254))
		m.repress(m.traps(0, 1)[leftLID])
		m.traps(5*time.Second, 0)
		a.setRoute(along(1, 9), aLID, 4)
		equal(t, "sender", m.traps(time.Second, 1)[rightLID].Addr.LID, rightLID)
	})
}

func TestIsSMTrap(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		m := manageLine(a)
		b, err := a.fabric.Attach("b")
		check(t, err)
		want := func(isSM bool) {
			t.Helper()
			trap := m.traps(0, 1)[bLID]
			var notice wire.Notice
			check(t, notice.Decode(trap.Data[64:]))
			equal(t, "trap", notice.Trap, wire.TrapLocalChange)
			equal(t, "producer", notice.Producer, wire.ProducerCA)
			equal(t, "IsSM", notice.Details().(*wire.LocalChangeDetails).CapabilityMask&wire.CapIsSM != 0, isSM)
			m.repress(trap)
			m.traps(time.Minute, 0)
		}
		_, err = b.AdvertiseSM()
		check(t, err)
		want(true)
		check(t, b.Close())
		want(false)
	})
}
