package sim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

func TestPowerOn(t *testing.T) {
	topology := line(t)
	b := topology.Node(0x400)
	b.Description, b.SystemImageGUID, b.VendorID, b.DeviceID = strings.Repeat("\xff\"", 32), 0x999, 0x1175, 0x7322
	a := attach(t, powerOn(t, topology), "")

	equal(t, "NodeInfo", get[wire.NodeInfo](a, farHost, 0), wire.NodeInfo{
		BaseVersion: 1, ClassVersion: 1, NodeType: wire.NodeCA, NumPorts: 2, SystemImageGUID: 0x999, NodeGUID: 0x400,
		PortGUID: 0x402, PartitionCap: 128, DeviceID: 0x7322, Revision: 0xa0, LocalPort: 2, VendorID: 0x1175,
	})
	equal(t, "description", get[wire.NodeDescription](a, farHost, 0).Description.String(), b.Description)
	for modifier, want := range map[uint32]string{0: "Init LinkUp 200 2 2", 2 | 1<<31: "Init LinkUp 200 2 2", 1: "Down Polling 0 0 2"} {
		p := get[wire.PortInfo](a, farHost, modifier)
		equal(t, "state, LID, LMC and local port", fmt.Sprint(p.State, p.PhysState, p.BaseLID, p.LMC, p.LocalPort), want)
	}
	equal(t, "a switch's LID", get[wire.PortInfo](a, right, 0).BaseLID, rightLID)
	equal(t, "an unset route", get[wire.LinearFT](a, right, 767).Ports[63], 255)
}

func TestRates(t *testing.T) {
	for speed := wire.SDR; speed <= wire.XDR; speed++ {
		for width := wire.Width1x; width <= wire.Width2x; width <<= 1 {
			for _, supported := range []wire.LinkRate{{}, {Width: wire.Width12x, Speed: wire.XDR}} {
				rate := wire.LinkRate{Width: width, Speed: speed}
				t.Run(fmt.Sprint(rate, " of ", supported), func(t *testing.T) { testRate(t, rate, supported) })
			}
		}
	}
}

func testRate(t *testing.T, rate, supported wire.LinkRate) {
	topology := line(t)
	end := topology.Node(0x400).Port(2)
	end.Rate, end.Peer.Rate, end.Supported, end.Peer.Supported = rate, rate, supported, supported
	a := attach(t, powerOn(t, topology), "a")
	for range 2 { // at power-on, and after training again
		for target, port := range map[qp0.Target]uint32{right: 3, farHost: 2} {
			info, endPort := get[wire.PortInfo](a, target, port), get[wire.PortInfo](a, target, 0)
			speeds := info.Speeds(&endPort)
			if rate.Speed == wire.FDR10 {
				mellanox := get[wire.MellanoxPortInfo](a, target, port)
				speeds = mellanox.Refine(speeds)
			}
			equal(t, "rate", wire.LinkRate{Width: info.LinkWidthActive, Speed: speeds.Active}, rate)
			equal(t, "fastest speed", speeds.Supported.Fastest(), max(rate.Speed, supported.Speed))
			equal(t, "supported widths", info.LinkWidthSupported&(rate.Width|supported.Width), rate.Width|supported.Width)
		}
		check(t, a.setState(right, 3, mad.PortDown))
	}
}

func TestRefusals(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		for _, c := range []struct {
			target    qp0.Target
			attribute wire.Attribute
			modifier  uint32
			want      mad.Status
		}{
			{farHost, new(wire.SwitchInfo), 0, mad.StatusUnsupportedAttr},
			{farHost, new(wire.LinearFT), 0, mad.StatusUnsupportedAttr},
			{farHost, new(wire.MulticastFT), 0, mad.StatusUnsupportedAttr},
			{farHost, new(wire.MellanoxPortInfo), 0, mad.StatusUnsupportedAttr},
			{farHost, new(wire.SMInfo), 0, mad.StatusUnsupportedAttr},
			{right, new(wire.RandomFT), 0, mad.StatusUnsupportedAttr},
			{farHost, new(wire.PortInfo), 3, mad.StatusInvalidValue},
			{right, new(wire.PortInfo), 256, mad.StatusInvalidValue},
			{right, new(wire.LinearFT), 768, mad.StatusInvalidValue},
			{right, new(wire.MulticastFT), 1 << 28, mad.StatusInvalidValue},
			{right, new(wire.MulticastFT), 128, mad.StatusInvalidValue},
			{right, new(wire.PKeyTable), 5 << 16, mad.StatusInvalidValue},
			{farHost, new(wire.PKeyTable), 4, mad.StatusInvalidValue},
			{farHost, new(wire.GUIDInfo), 4, mad.StatusInvalidValue},
			{right, new(wire.SLToVLTable), 5 << 8, mad.StatusInvalidValue},
			{right, new(wire.VLArbTable), 1, mad.StatusInvalidValue},
		} {
			what := fmt.Sprintf("%T %#x of %v", c.attribute, c.modifier, c.target)
			wantErr(t, "Get "+what, a.Get(t.Context(), c.target, c.attribute, c.modifier), c.want)
			wantErr(t, "Set "+what, a.Set(t.Context(), c.target, c.attribute, c.modifier), c.want)
		}
		wantErr(t, "Set NodeInfo", a.Set(t.Context(), right, new(wire.NodeInfo), 0), mad.StatusUnsupportedAttr)
		wantErr(t, "top past the table", a.Set(t.Context(), right, &wire.SwitchInfo{LinearFDBTop: 0xc000}, 0), mad.StatusInvalidValue)

		smp := directed(mad.PermissiveLID, mad.PermissiveLID, 1)
		smp[2] = 2
		_, err := a.service.Do(t.Context(), mad.Addr{LID: mad.PermissiveLID}, smp, nil)
		wantErr(t, "class version 2", err, mad.StatusBadVersion)
	})
}

// keeps checks that a Set of value leaves want, and does not touch the block that other names.
func keeps[T comparable, P wire.Pointer[T]](h host, target qp0.Target, modifier, other uint32, value, want T) {
	h.t.Helper()
	before := get[T, P](h, target, other)
	h.set(target, P(&value), modifier)
	equal(h.t, "response", value, want)
	equal(h.t, "read back", get[T, P](h, target, modifier), want)
	equal(h.t, "another block", get[T, P](h, target, other), before)
}

func TestTables(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		routes := wire.LinearFT{Ports: [64]uint8{1, 254, 63: 9}}
		keeps(a, left, 700, 699, routes, routes)
		keeps(a, right, 3, 4, wire.MulticastFT{PortMasks: [32]uint16{31: 0xffff}}, wire.MulticastFT{PortMasks: [32]uint16{31: 0x1f}})
		masks := wire.MulticastFT{PortMasks: [32]uint16{0x8001}}
		keeps(a, left, 2<<28|3, 3, masks, masks)
		keys := wire.PKeyTable{PKeys: [32]mad.PKey{3: 0x8001, 31: 2}}
		keeps(a, farHost, 3, 0, keys, keys)
		keeps(a, left, 254<<16, 9<<16, keys, keys)
		keeps(a, left, 0, 9<<16, keys, wire.PKeyTable{PKeys: [32]mad.PKey{3: 0x8001}})
		keeps(a, farHost, 0, 1, wire.GUIDInfo{GUIDs: [8]mad.GUID{5, 6}}, wire.GUIDInfo{GUIDs: [8]mad.GUID{0x402, 6}})
		lanes := wire.SLToVLTable{VLs: [16]uint8{1, 15: 7}}
		keeps(a, left, 7<<8|254, 254<<8|7, lanes, lanes)
		turns := wire.VLArbTable{Entries: [32]wire.VLArbEntry{7: {VL: 3, Weight: 200}}}
		keeps(a, left, 3<<16|7, 1<<16|7, turns, turns)
		a.set(left, &wire.LEDInfo{On: true}, 0)
		equal(t, "LED", get[wire.LEDInfo](a, left, 0).On, true)
	})
}

func TestStateTransitions(t *testing.T) {
	const down, initial, armed, active = mad.PortDown, mad.PortInit, mad.PortArmed, mad.PortActive
	onLine(t, func(t *testing.T, a host) {
		for i, step := range []struct {
			ask, then mad.PortState
			err       error
		}{
			{active, initial, mad.StatusInvalidValue},
			{initial, initial, mad.StatusInvalidValue},
			{armed, armed, nil},
			{armed, armed, mad.StatusInvalidValue},
			{mad.PortNoChange, armed, nil},
			{active, active, nil},
			{armed, active, mad.StatusInvalidValue},
			{7, active, mad.StatusInvalidValue},
			{down, initial, nil},
		} {
			wantErr(t, fmt.Sprint("step ", i), a.setState(right, 3, step.ask), step.err)
			equal(t, fmt.Sprint("state after step ", i), get[wire.PortInfo](a, right, 3).State, step.then)
		}
		wantErr(t, "arming a port with no cable", a.setState(right, 1, armed), mad.StatusInvalidValue)
	})
}

func TestPortInfoIsSetWholeOrNotAtAll(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		before := get[wire.PortInfo](a, local, 0)
		for name, spoil := range map[string]func(*wire.PortInfo){
			"LID":   func(p *wire.PortInfo) { p.BaseLID = mad.MinMulticastLID },
			"MTU":   func(p *wire.PortInfo) { p.NeighborMTU = 6 },
			"VLs":   func(p *wire.PortInfo) { p.OperationalVLs = 5 },
			"width": func(p *wire.PortInfo) { p.LinkWidthEnabled = wire.Width12x },
			"phys":  func(p *wire.PortInfo) { p.PhysState = wire.PhysLinkUp },
		} {
			wantErr(t, name, a.editPort(local, 0, func(p *wire.PortInfo) { p.SMLID = 9; spoil(p) }), mad.StatusInvalidValue)
			equal(t, name, get[wire.PortInfo](a, local, 0), before)
		}

		a.set(local, &wire.PortInfo{GIDPrefix: 0xfec0 << 48, BaseLID: 16, LMC: 1, SMLID: 9, SMSL: 3, NeighborMTU: wire.MTU2048}, 0)
		want := before
		want.GIDPrefix, want.BaseLID, want.LMC, want.SMLID, want.SMSL, want.NeighborMTU = 0xfec0<<48, 16, 1, 9, 3, wire.MTU2048
		equal(t, "after a Set whose zeros change nothing", get[wire.PortInfo](a, local, 0), want)
		port, err := a.service.Port(t.Context())
		check(t, err)
		equal(t, "local port", fmt.Sprint(port.GID, port.LID, port.LMC, port.SMLID, port.SMSL, port.PKeys[:2]), "fec0::301 16 1 9 3 [65535 0]")
	})
}

func TestDisableAndRetrain(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		changed := func() bool { return get[wire.SwitchInfo](a, right, 0).PortStateChange }
		a.setTop(right, 1)
		equal(t, "PortStateChange at power-on", changed(), true)
		a.set(right, &wire.SwitchInfo{PortStateChange: true}, 0)
		check(t, a.setState(right, 3, mad.PortArmed))
		equal(t, "PortStateChange after the manager's own change", changed(), false)

		check(t, a.editPort(right, 3, func(p *wire.PortInfo) { p.PhysState = wire.PhysDisabled }))
		equal(t, "PortStateChange after the link fell", changed(), true)
		wantErr(t, "over a disabled link", a.Get(t.Context(), farHost, new(wire.NodeInfo), 0), mad.ErrTimeout)

		check(t, a.editPort(right, 3, func(p *wire.PortInfo) {
			p.PhysState, p.LinkWidthEnabled, p.LinkSpeedExtEnabled = wire.PhysPolling, wire.Width1x, 30
		}))
		info := get[wire.PortInfo](a, farHost, 0)
		equal(t, "far end", fmt.Sprint(info.State, info.LinkRate(&info)), "Init 1x QDR")
	})
}
