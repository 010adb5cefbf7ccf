package sim_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/registers"
	"github.com/madstack/madstack/mad"
)

const dyingHost = "gpu07 mlx5_3"

func startPlantedDemo(t *testing.T) host {
	f, err := sim.Start(t.Context(), sim.Demo(), sim.Config{})
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	check(t, f.PlantDemoCounters())
	return attach(t, f, "")
}

// readRegisters returns a snapshot, and in it the switch's end of the dying cable.
func (h host) readRegisters() (*snapshot.Snapshot, *snapshot.Port) {
	s, err := collect.Fabric(h.t.Context(), h.service, collect.Config{Parts: snapshot.Managers | snapshot.Forwarding | snapshot.Registers})
	check(h.t, err)
	for _, n := range s.Nodes {
		if n.Description == "MF0;leaf04:MQM9700/U1" {
			return s, n.Port(7)
		}
	}
	h.t.Fatal("no leaf04")
	return nil, nil
}

// getRegister sends the Get about p, with some of its bytes flipped.
func (h host) getRegister(p *snapshot.Port, q registers.Query, flip map[int]byte) error {
	var get [mad.Size]byte
	q.Put(&get, p.Number)
	for at, bits := range flip {
		get[at] ^= bits
	}
	response, err := h.service.Do(h.t.Context(), mad.Addr{LID: p.EndPort().LID, QP: 1}, get[:], nil)
	if err == nil {
		response.Release()
	}
	return err
}

func TestTheVendorAgentRefusesAsFirmwareDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startPlantedDemo(t)
		_, p := h.readRegisters()
		const data = registers.RegisterAt
		for name, c := range map[string]struct {
			port  *snapshot.Port
			query registers.Query
			flip  map[int]byte
			want  error
		}{
			"a module":          {p, registers.QueryModule, nil, nil},
			"its second block":  {p, registers.QueryModule, map[int]byte{data - 3: 1}, nil},
			"a third block":     {p, registers.QueryModule, map[int]byte{data - 3: 2}, mad.StatusInvalidValue},
			"another version":   {p, registers.QueryModule, map[int]byte{2: 3}, mad.StatusBadVersion},
			"a Set":             {p, registers.QueryModule, map[int]byte{3: 3}, mad.StatusUnsupportedAttr},
			"no such port":      {p, registers.QueryModule, map[int]byte{data + 1: 0x80}, mad.StatusInvalidValue},
			"the chip's number": {p, registers.QueryModule, map[int]byte{data + 2: 0x40}, mad.StatusInvalidValue},
			"no such fan":       {p, registers.QueryFanSpeed(9), nil, mad.StatusInvalidValue},
			"no such register":  {p, registers.Query{ID: 0x9021}, nil, registers.StatusNoRegister},
			"an adapter's fans": {p.Peer, registers.QueryFans, nil, registers.StatusNoRegister},
		} {
			if err := h.getRegister(c.port, c.query, c.flip); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		}
	})
}

func TestOnlyAGetWithAClearingBitClears(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startPlantedDemo(t)
		h.readRegisters()
		for _, cleared := range []bool{false, true} {
			_, p := h.readRegisters()
			ber, err := registers.BEROf(p)
			check(t, err)
			chip, err := registers.TemperatureOf(p.Node)
			check(t, err)
			if (ber.SymbolErrors == 0) != cleared || (chip.Peak == chip.Now) != cleared {
				t.Errorf("cleared is %v: %+v, %+v", cleared, ber, chip)
			}
			check(t, h.getRegister(p, registers.QueryBER, map[int]byte{registers.RegisterAt + 4: 0x80}))
			check(t, h.getRegister(p, registers.QueryTemperature, map[int]byte{registers.RegisterAt + 8: 0x40}))
		}
	})
}

func TestAPulledCableLeavesAnEmptyCageAndItsReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startPlantedDemo(t)
		check(t, h.fabric.LinkDown(dyingHost, 1))
		_, p := h.readRegisters()
		module, err := registers.ModuleOf(p)
		check(t, err)
		if down, err := registers.LinkDownOf(p); module.Kind != registers.Unplugged || down.Local != registers.ReasonUnplugged {
			t.Errorf("got %+v, %+v, %v", module, down, err)
		}
	})
}

func TestARestoredDeviceIsNoBetterThanItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		saved, p := startPlantedDemo(t).readRegisters()
		want, err := registers.BEROf(p)
		check(t, err)
		old, mute := p.Peer, p.Node.Port(6).Peer
		old.Node.Registers = []snapshot.Register{registers.Firmware{}.Register()}
		mute.Registers = nil
		saved.Gaps = append(saved.Gaps, snapshot.Gap{Port: mute, Missing: snapshot.ItemRegister, Err: mad.ErrTimeout})
		p.Registers = []snapshot.Register{want.Register(), {ID: registers.PDDR, Index: registers.QueryModule.Index}}

		f, err := sim.StartFromSnapshot(t.Context(), saved, sim.Config{})
		check(t, err)
		t.Cleanup(func() { check(t, f.Close()) })
		h := attach(t, f, "")
		for port, want := range map[*snapshot.Port]error{p: mad.StatusInvalidValue, old: mad.StatusUnsupportedAttr, mute: mad.ErrTimeout} {
			if err := h.getRegister(port, registers.QueryModule, nil); !errors.Is(err, want) {
				t.Errorf("the module of %v: got %v, want %v", port, err, want)
			}
		}
		_, again := h.readRegisters()
		if got, err := registers.BEROf(again); got != want || got.Symbol == 0 {
			t.Errorf("got %+v, %v, want %+v", got, err, want)
		}
	})
}
