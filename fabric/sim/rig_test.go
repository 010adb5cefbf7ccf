package sim_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

var ndr = wire.LinkRate{Width: wire.Width4x, Speed: wire.NDR}

// The LIDs of the line. Each host has four.
const (
	leftLID, rightLID mad.LID = 1, 2
	aLID, bLID        mad.LID = 4, 200
)

// The nodes of the line, as host a reaches them.
var local, left, right, farHost = along(), along(1), along(1, 254), along(1, 254, 3)

// line returns a[1]-[7]left[254]-[2]right[3]-[2]b, with a second cable left[9]-[4]right.
func line(t testing.TB) *fabric.Topology {
	topology := new(fabric.Topology)
	add := func(typ wire.NodeType, guid mad.GUID, name string, ports int) *fabric.Node {
		n, err := topology.AddNode(typ, guid, name, ports)
		check(t, err)
		return n
	}
	l, r := add(wire.NodeSwitch, 0x100, "left", 254), add(wire.NodeSwitch, 0x200, "right", 4)
	a, b := add(wire.NodeCA, 0x300, "a", 2), add(wire.NodeCA, 0x400, "b", 2)
	for _, ends := range [][2]*fabric.Port{{a.Port(1), l.Port(7)}, {l.Port(254), r.Port(2)}, {r.Port(3), b.Port(2)}, {l.Port(9), r.Port(4)}} {
		check(t, fabric.Connect(ends[0], ends[1], ndr))
	}
	l.Port(0).LID, r.Port(0).LID, a.Port(1).LID, b.Port(2).LID = leftLID, rightLID, aLID, bLID
	a.Port(1).LMC, b.Port(2).LMC = 2, 2
	return topology
}

func along(exits ...uint8) (target qp0.Target) {
	for _, exit := range exits {
		target.Path = target.Path.Then(exit)
	}
	return target
}

// A host is a client of a fabric.
type host struct {
	*qp0.Client
	t       *testing.T
	fabric  *sim.Fabric
	service *mad.Service
}

func powerOn(t *testing.T, topology *fabric.Topology) *sim.Fabric {
	f, err := sim.New(topology, sim.Config{})
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	return f
}

func attach(t *testing.T, f *sim.Fabric, name string) host {
	transport, err := f.Attach(name)
	check(t, err)
	service := mad.NewService(transport, mad.Config{})
	t.Cleanup(func() { check(t, service.Close()) })
	return host{qp0.NewClient(service, qp0.Config{}), t, f, service}
}

// onLine runs a test in virtual time, on host a of a line that no manager has touched.
func onLine(t *testing.T, test func(t *testing.T, a host)) {
	synctest.Test(t, func(t *testing.T) { test(t, attach(t, powerOn(t, line(t)), "a")) })
}

func get[T any, P wire.Pointer[T]](h host, target qp0.Target, modifier uint32) (value T) {
	h.t.Helper()
	check(h.t, h.Get(h.t.Context(), target, P(&value), modifier))
	return value
}

func (h host) set(target qp0.Target, attribute wire.Attribute, modifier uint32) {
	h.t.Helper()
	check(h.t, h.Set(h.t.Context(), target, attribute, modifier))
}

// editPort changes a port's PortInfo, and its states only if edit asks for that.
func (h host) editPort(target qp0.Target, port uint32, edit func(*wire.PortInfo)) error {
	info := get[wire.PortInfo](h, target, port)
	info.State, info.PhysState = mad.PortNoChange, wire.PhysNoChange
	edit(&info)
	return h.Set(h.t.Context(), target, &info, port)
}

func (h host) setState(target qp0.Target, port uint32, state mad.PortState) error {
	return h.editPort(target, port, func(p *wire.PortInfo) { p.State = state })
}

func (h host) setRoute(target qp0.Target, lid mad.LID, port uint8) {
	table := get[wire.LinearFT](h, target, uint32(lid/64))
	table.Ports[lid%64] = port
	h.set(target, &table, uint32(lid/64))
}

func (h host) setTop(target qp0.Target, top mad.LID) {
	h.set(target, &wire.SwitchInfo{LinearFDBTop: top}, 0)
}

// routeLine programs the line's switches, from host a.
func (h host) routeLine() {
	for target, ports := range map[qp0.Target][4]uint8{left: {0, 254, 7, 254}, right: {2, 0, 2, 3}} {
		h.setTop(target, bLID+3)
		h.setRoute(target, leftLID, ports[0])
		h.setRoute(target, rightLID, ports[1])
		for bits := range mad.LID(4) {
			h.setRoute(target, aLID+bits, ports[2])
			h.setRoute(target, bLID+bits, ports[3])
		}
	}
}

// advanceLine moves every port between the hosts to a state, from host a.
func (h host) advanceLine(state mad.PortState) {
	for target, ports := range map[qp0.Target][]uint32{local: {1}, left: {7, 254}, right: {2, 3}, farHost: {2}} {
		for _, port := range ports {
			check(h.t, h.setState(target, port, state))
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got error %v, want %v", what, err, want)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
