package fuzz

import (
	"errors"
	"math"
	"testing"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/registers"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// FuzzRegisters gives every register the same bytes, and wants a reading that JSON can hold or an error.
// No index may set a bit of the request that clears.
func FuzzRegisters(f *testing.F) {
	module := registers.Module{Kind: registers.Transceiver, Form: registers.OSFP, Meters: 30, Vendor: "Maker", RxPower: []registers.DBm{-3}}
	f.Add(module.Register().Data, uint32(3), uint8(wire.Width12x))
	f.Add(registers.BER{Raw: 1e-7}.Register().Data, uint32(math.MaxUint32), uint8(wire.Width4x))
	f.Add([]byte{0, 0, 0, 0, 0xff, 0xff, 0, 0}, uint32(0), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, index uint32, width uint8) {
		queries := []registers.Query{
			registers.QueryFirmware, registers.QueryTemperature, registers.QueryFans, registers.QueryFanFaults,
			registers.QueryModule, registers.QueryLinkDown, registers.QueryBER,
		}
		for tachometer := range 16 {
			queries = append(queries, registers.QueryFanSpeed(tachometer))
		}
		n := &snapshot.Node{Info: wire.NodeInfo{NodeType: wire.NodeSwitch}}
		for _, q := range queries {
			n.Registers = append(n.Registers, snapshot.Register{ID: q.ID, Index: q.Index, Data: append([]byte{}, data...)})
			if r, err := q.Answer(data, nil); (err == nil) != (r.Data != nil) {
				t.Fatalf("%v: the answer is %v, %v", q, r, err)
			}
			var get [mad.Size]byte
			registers.Query{ID: q.ID, Index: index}.Put(&get, width)
			if request := get[registers.RegisterAt:]; request[4]|request[8] != 0 {
				t.Fatalf("%v with index %#x asks % x", q, index, request[:12])
			}
		}
		p := &snapshot.Port{Node: n, Number: 1, Registers: n.Registers}
		p.Rate.Width = wire.Width(width)

		_, errFirmware := registers.FirmwareOf(n)
		_, errTemperature := registers.TemperatureOf(n)
		_, errFans := registers.FansOf(n)
		_, errDown := registers.LinkDownOf(p)
		module, errModule := registers.ModuleOf(p)
		ber, errBER := registers.BEROf(p)
		for _, err := range []error{errFirmware, errTemperature, errFans, errDown, errModule, errBER} {
			if err != nil && (!errors.Is(err, mad.ErrMalformed) || len(data) >= registers.BlockSize) {
				t.Fatalf("%d bytes give %v", len(data), err)
			}
		}
		for _, value := range []float64{ber.Raw, ber.Effective, ber.Symbol, ber.Since.Seconds(), module.Meters} {
			if value < 0 || math.IsNaN(value) || math.IsInf(value, 0) {
				t.Fatalf("got %+v, %+v", ber, module)
			}
		}
	})
}
