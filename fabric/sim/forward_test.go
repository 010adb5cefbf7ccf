package sim_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp0"
)

const permissive = mad.PermissiveLID

// directed returns a Get of NodeDescription.
func directed(slid, dlid mad.LID, exits ...uint8) []byte {
	smp := make([]byte, mad.Size)
	mad.Header{Class: mad.ClassSubnDirected, Version: 1, Method: mad.Get, ClassSpecific: uint16(len(exits)), Attr: wire.AttrNodeDescription}.Put(smp)
	binary.BigEndian.PutUint16(smp[32:], uint16(slid))
	binary.BigEndian.PutUint16(smp[34:], uint16(dlid))
	copy(smp[129:], exits)
	return smp
}

func TestDirectedRoutes(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		a.routeLine()
		for _, c := range []struct {
			to   mad.LID
			smp  []byte
			want string // name, return path and the LID that the response comes from
			err  error
		}{
			{permissive, directed(permissive, permissive), "a [] 65535", nil},
			{permissive, directed(permissive, permissive, 1, 9, 3), "b [7 4 2] 65535", nil},
			{leftLID, directed(aLID, permissive, 254, 3), "b [2 2] 1", nil},
			{rightLID, directed(aLID, permissive), "right [] 2", nil},
			{permissive, directed(permissive, bLID, 1), "b [7] 65535", nil},
			{leftLID, directed(aLID, bLID+1, 9), "b [4] 1", nil},
			{permissive, directed(permissive, permissive, 1, 8), "", mad.ErrTimeout},
			{permissive, directed(permissive, permissive, 1, 0), "", mad.ErrTimeout},
			{permissive, directed(permissive, permissive, 1, 9, 5), "", mad.ErrTimeout},
			{permissive, directed(permissive, permissive, 1, 9, 3, 2), "", mad.ErrTimeout},
			{bLID, directed(aLID, permissive, 2), "", mad.ErrTimeout},
			{0, directed(permissive, permissive, 1), "", mad.ErrTimeout},
			{permissive, directed(permissive, permissive, 2), "", mad.ErrMalformed},
			{permissive, directed(permissive, bLID), "", mad.ErrMalformed},
			{permissive, directed(permissive, permissive, append([]uint8{1}, make([]uint8, 63)...)...), "", mad.ErrMalformed},
		} {
			what := fmt.Sprintf("to %d, LIDs %x, path %v", c.to, c.smp[32:36], c.smp[129:129+c.smp[7]])
			err := do(a, mad.Addr{LID: c.to}, c.smp)
			if wantErr(t, what, err, c.err); err != nil {
				continue
			}
			response := exchange(t, open(t, a, "a"), mad.Addr{LID: c.to}, c.smp)
			b := response.Data
			equal(t, what, fmt.Sprintf("%v %v %d", wire.Text(b[64:128]), b[193:193+b[7]], response.Addr.LID), c.want)
			equal(t, what+": status and hop pointer", [3]byte(b[4:7]), [3]byte{0x80, 0, 0})
		}
	})
}

func do(h host, to mad.Addr, request []byte) error {
	response, err := h.service.Do(h.t.Context(), to, request, nil)
	if err == nil {
		response.Release()
	}
	return err
}

func open(t *testing.T, h host, name string) mad.Transport {
	transport, err := h.fabric.Attach(name)
	check(t, err)
	t.Cleanup(func() { check(t, transport.Close()) })
	return transport
}

func exchange(t *testing.T, transport mad.Transport, to mad.Addr, request []byte) mad.Packet {
	packets := []mad.Packet{{Addr: to, Data: request, Timeout: 1}}
	_, err := transport.Send(packets)
	check(t, err)
	packets[0].Data = make([]byte, mad.Size)
	_, err = transport.Recv(packets)
	check(t, err)
	return packets[0]
}

// No hop pointer, count or direction may take the hardware out of bounds.
func TestEveryHopPointer(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		a.routeLine()
		for _, name := range []string{"a", "left"} {
			transport := open(t, a, name)
			for _, slid := range []mad.LID{permissive, aLID} {
				smp := directed(slid, slid, 1, 9, 4)
				for bits := range 1 << 13 {
					smp[4], smp[6], smp[7] = byte(bits>>12<<7), byte(bits>>4), []byte{0, 1, 2, 3, 62, 63, 64, 255}[bits&7]
					to := []mad.LID{permissive, rightLID}[bits>>3&1]
					_, err := transport.Send([]mad.Packet{{Addr: mad.Addr{LID: to}, Data: smp}})
					if err != nil || slid == permissive && int(smp[6]) > int(smp[7])+1 {
						wantErr(t, "senseless route", err, mad.ErrMalformed)
					}
				}
			}
		}
	})
}

func TestForwardingByLID(t *testing.T) {
	reach := func(a host, lid mad.LID) error {
		return a.Get(a.t.Context(), qp0.Target{LID: lid}, new(wire.NodeInfo), 0)
	}
	onLine(t, func(t *testing.T, a host) {
		check(t, reach(a, aLID+1))
		wantErr(t, "before there are routes", reach(a, leftLID), mad.ErrTimeout)
		a.routeLine()
		for lid, want := range map[mad.LID]string{leftLID: "left", rightLID: "right", bLID: "b", bLID + 3: "b"} {
			equal(t, "node", get[wire.NodeDescription](a, qp0.Target{LID: lid}, 0).Description.String(), want)
		}
		a.setRoute(left, rightLID, 9)
		equal(t, "entry port", get[wire.NodeInfo](a, qp0.Target{LID: rightLID}, 0).LocalPort, 4)
		onSwitch := attach(t, a.fabric, "left")
		equal(t, "from a switch", get[wire.NodeInfo](onSwitch, qp0.Target{LID: bLID}, 0), get[wire.NodeInfo](onSwitch, along(9, 3), 0))
	})
	for name, spoil := range map[string]func(a host){
		"past the top":      func(a host) { a.setTop(right, bLID-1) },
		"no route":          func(a host) { a.setRoute(right, bLID, 255) },
		"no route back":     func(a host) { a.setRoute(left, aLID, 255) },
		"no cable":          func(a host) { a.setRoute(right, bLID, 1) },
		"no such port":      func(a host) { a.setRoute(right, bLID, 5) },
		"to the wrong node": func(a host) { a.setRoute(right, bLID, 0) },
		"back where it was": func(a host) { a.setRoute(right, bLID, 2) },
		"a loop":            func(a host) { a.setRoute(right, bLID, 4) },
	} {
		onLine(t, func(t *testing.T, a host) {
			a.routeLine()
			spoil(a)
			wantErr(t, name, reach(a, bLID), mad.ErrTimeout)
		})
	}
}

func TestGeneralServices(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		request := make([]byte, mad.Size)
		mad.Header{Class: mad.ClassCongestion, Version: 1, Method: mad.Get}.Put(request)
		to := mad.Addr{LID: bLID + 1, QP: 1, SL: 5, PathBits: 2}
		ask := func() error { return do(a, to, request) }

		a.routeLine()
		wantErr(t, "over links in Init", ask(), mad.ErrTimeout)
		a.advanceLine(mad.PortArmed)
		wantErr(t, "over armed links", ask(), mad.ErrTimeout)
		a.advanceLine(mad.PortActive)
		wantErr(t, "with no listener", ask(), mad.StatusUnsupportedAttr)

		b, arrivals := open(t, a, "b"), []mad.Packet{{Data: make([]byte, mad.Size)}}
		listener, err := b.Listen(mad.Route{Class: mad.ClassCongestion, Version: 1, Methods: mad.Methods(mad.Get)})
		check(t, err)
		a.set(farHost, &wire.PKeyTable{PKeys: [32]mad.PKey{0x8001, 3: 0x7fff}}, 0)
		a.set(farHost, &wire.GUIDInfo{GUIDs: [8]mad.GUID{2: 0xa11a5}}, 1)
		to.GRH.GID = mad.DefaultGIDPrefix.GID(0xa11a5)
		check(t, a.service.Send(t.Context(), to, request))
		_, err = b.Recv(arrivals)
		check(t, err)
		equal(t, "source", arrivals[0].Addr, mad.Addr{
			LID: aLID + 2, QP: 1, SL: 5, PathBits: 1, PKeyIndex: 3, GRH: mad.GRH{GID: mad.DefaultGIDPrefix.GID(0x301), LocalIndex: 10},
		})
		check(t, listener.Close())
		wantErr(t, "with a GRH", ask(), mad.StatusUnsupportedAttr)
		to.GRH.GID = mad.DefaultGIDPrefix.GID(0xbad)
		wantErr(t, "to another's GID", ask(), mad.ErrTimeout)
		to.GRH, to.QP = mad.GRH{}, 2
		wantErr(t, "to QP2", ask(), mad.ErrTimeout)

		to.QP = 1
		a.set(local, &wire.PKeyTable{PKeys: [32]mad.PKey{0x7fff, 0x8002, 0x0001}}, 0)
		for index, want := range []error{mad.ErrTimeout, mad.ErrTimeout, mad.StatusUnsupportedAttr, mad.ErrTimeout} {
			to.PKeyIndex = uint16(index)
			wantErr(t, fmt.Sprint("P_Key index ", index), ask(), want)
		}
		equal(t, "violations", int(get[wire.PortInfo](a, farHost, 0).PKeyViolations), 3*a.service.Config().Tries)
		to.PKeyIndex = 2
		check(t, a.editPort(left, 7, func(p *wire.PortInfo) { p.PartitionEnforcementInbound = true }))
		wantErr(t, "through a switch port outside the partition", ask(), mad.ErrTimeout)
	})
}

func TestThePerformanceAgentChecksItsAddress(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		manageLine(a)
		request := make([]byte, mad.Size)
		mad.Header{Class: mad.ClassPerf, Version: 1, Method: mad.Get, Attr: wire.AttrClassPortInfo}.Put(request)
		to := mad.Addr{LID: bLID, QP: 1, GRH: mad.GRH{GID: mad.DefaultGIDPrefix.GID(0x402)}}
		check(t, do(a, to, request))
		to.GRH.GID = mad.DefaultGIDPrefix.GID(0xbad)
		wantErr(t, "to another's GID", do(a, to, request), mad.ErrTimeout)
		to.GRH = mad.GRH{}
		a.set(farHost, &wire.PKeyTable{PKeys: [32]mad.PKey{0x8001}}, 0)
		wantErr(t, "from another partition", do(a, to, request), mad.ErrTimeout)
	})
}

func TestSMInfoReachesTheHost(t *testing.T) {
	onLine(t, func(t *testing.T, a host) {
		b := attach(t, a.fabric, "b")
		route := mad.Route{Class: mad.ClassSubnDirected, Version: 1, Methods: mad.Methods(mad.Get)}
		_, err := b.service.Handle(route, func(w mad.Responder, _ mad.Request) error {
			return wire.Reply(w, wire.SMInfo{Priority: 9})
		})
		check(t, err)
		equal(t, "from afar", get[wire.SMInfo](a, farHost, 0).Priority, 9)
		equal(t, "from the same port", get[wire.SMInfo](b, local, 0).Priority, 9)

		isSM := func() bool { return get[wire.PortInfo](a, farHost, 0).CapabilityMask&wire.CapIsSM != 0 }
		advert, err := b.service.AdvertiseSM()
		check(t, err)
		equal(t, "IsSM", isSM(), true)
		check(t, advert.Close())
		equal(t, "IsSM once withdrawn", isSM(), false)
	})
}
