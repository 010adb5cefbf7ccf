package sim_test

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
	"github.com/madstack/madstack/qp1/pm"
)

func (h host) ping(target qp0.Target) error {
	return h.Get(h.t.Context(), target, new(wire.NodeInfo), 0)
}

func TestASilentSwitchOnlyForwards(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		m := manageLine(a)
		check(t, a.fabric.Silence("right", true))
		wantErr(t, "directed", a.ping(right), mad.ErrTimeout)
		wantErr(t, "by LID", a.ping(qp0.Target{LID: rightLID}), mad.ErrTimeout)
		check(t, a.ping(farHost))
		check(t, a.fabric.LinkDown("b", 2))
		m.traps(time.Millisecond, 0)
		check(t, a.fabric.Silence("right", false))
		check(t, a.ping(right))
		m.traps(time.Second, 1)
		wantErr(t, "a stranger", a.fabric.Silence("nobody", true), fabric.ErrNotFound)
	})
}

func TestIgnoringLIDRoutedSMPs(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		a.routeLine()
		check(t, a.fabric.IgnoreLIDRoutedSMPs("right"))
		wantErr(t, "by LID", a.ping(qp0.Target{LID: rightLID}), mad.ErrTimeout)
		check(t, a.ping(right))
		check(t, a.ping(qp0.Target{LID: bLID}))
	})
}

func TestDegradeAndRepair(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		m := manageLine(a)
		wantRate := func(want wire.LinkRate) {
			t.Helper()
			info, end := get[wire.PortInfo](a, right, 3), get[wire.PortInfo](a, right, 0)
			far := get[wire.PortInfo](a, farHost, 2)
			equal(t, "the switch's rate", info.LinkRate(&end), want)
			equal(t, "the host's rate", far.LinkRate(&far), want)
			equal(t, "state", far.State, mad.PortActive)
		}
		for _, rate := range []wire.LinkRate{{Width: wire.Width1x, Speed: wire.EDR}, ndr} {
			check(t, a.fabric.Degrade("b", 2, rate))
			wantRate(rate)
			m.traps(time.Millisecond, 1)
		}
		for _, rate := range []wire.LinkRate{{}, {Width: wire.Width4x}, {Width: wire.Width12x, Speed: wire.NDR}, {Width: wire.Width4x, Speed: wire.XDR}} {
			equal(t, "refused "+rate.String(), a.fabric.Degrade("b", 2, rate) != nil, true)
			wantRate(ndr)
		}
		wantErr(t, "no cable", a.fabric.Degrade("b", 1, ndr), fabric.ErrNotFound)
	})
}

func TestAPulledCableIsCountedOnce(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		manageLine(a)
		check(t, a.fabric.LinkDown("left", 9))
		check(t, a.fabric.LinkDown("right", 4))
		client, err := pm.NewClient(t.Context(), a.service)
		check(t, err)
		for _, port := range []pm.Port{{LID: leftLID, Number: 9}, {LID: rightLID, Number: 4}} {
			counters, err := client.Read(t.Context(), port)
			check(t, err)
			downed, _ := counters.Value(pm.LinkDowned)
			equal(t, port.String(), downed, 1)
		}
	})
}

func (h host) withKey(key mad.Key) host {
	h.Client = qp0.NewClient(h.service, qp0.Config{MKey: key, Policy: mad.Policy{Tries: 1, Timeout: time.Millisecond}})
	return h
}

func TestMKeyProtectionLevels(t *testing.T) {
	const key = 0x1122334455667788
	for level, seen := range []mad.Key{key, 0, 0} {
		onLine(t, func(t *testing.T, a host) {
			m, owner, stranger := manageLine(a), a.withKey(key), a.withKey(0xbad)
			check(t, a.fabric.SetMKey("right", key, sim.Protection(level)))
			wantErr(t, "a Set", stranger.Set(t.Context(), qp0.Target{LID: rightLID}, new(wire.LEDInfo), 7), mad.ErrTimeout)
			var notice wire.Notice
			check(t, notice.Decode(m.traps(0, 1)[rightLID].Data[64:]))
			equal(t, "trap", notice.Trap, wire.TrapBadMKey)
			equal(t, "its culprit", mad.LID(binary.BigEndian.Uint16(notice.Data[2:])), aLID)
			equal(t, "its key", binary.BigEndian.Uint64(notice.Data[14:]), 0xbad)

			var info wire.PortInfo
			violations := uint16(1)
			if err := stranger.Get(t.Context(), right, &info, 0); sim.Protection(level) == sim.ProtectReads {
				wantErr(t, "a Get", err, mad.ErrTimeout)
				violations++
			} else {
				check(t, err)
			}
			equal(t, "the key that a stranger sees", info.MKey, seen)
			check(t, stranger.ping(farHost))
			owner.set(right, new(wire.LEDInfo), 0)
			info = get[wire.PortInfo](owner, right, 0)
			equal(t, "the key", info.MKey, key)
			equal(t, "violations", info.MKeyViolations, violations)
		})
	}
}

func TestAnMKeyLeaseEndsUnlessTheOwnerCalls(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		owner, stranger := a.withKey(5), a.withKey(0)
		check(t, a.editPort(right, 0, func(p *wire.PortInfo) { p.MKey, p.MKeyProtectBits, p.MKeyLeasePeriod = 5, 2, 10 }))
		for range 2 {
			check(t, owner.ping(right))
			wantErr(t, "before the lease", stranger.ping(right), mad.ErrTimeout)
			time.Sleep(9 * time.Second)
			wantErr(t, "within it", stranger.ping(right), mad.ErrTimeout)
		}
		time.Sleep(time.Second)
		equal(t, "the key afterwards", get[wire.PortInfo](stranger, right, 0).MKey, 5)
	})
}
