package sim

import (
	"fmt"
	"time"

	"github.com/madstack/madstack/internal/registers"
	"github.com/madstack/madstack/mad/wire"
)

const (
	demoFans = 7
	demoBits = 400e9 * uint64(demoUptime/time.Second) // what a port has received
)

// plantRegisters gives every node its firmware and every cable its modules, and then makes the cable of dying fail.
func (f *Fabric) plantRegisters(dying *port) {
	for i, model := range f.topology.Nodes {
		n := f.nodes[model]
		n.plantHealth(i)
		for number := 1; number < len(n.ports); number++ {
			module, ber := registers.Module{Kind: registers.Unplugged}, registers.BER{}
			if p := &n.ports[number]; p.peer != nil {
				module, ber = demoModule(p), demoBER(p)
			}
			n.vendor.store(uint8(number), module.Register(), ber.Register(), registers.LinkDown{}.Register())
		}
	}

	module := demoModule(dying)
	module.RxPower[2] = -11
	ber := registers.BER{Raw: 4e-4, Effective: 3e-11, Symbol: 9e-13, Since: demoUptime, Bits: demoBits, EffectiveErrors: 64_310, SymbolErrors: 1873}
	dying.node.vendor.store(dying.number, module.Register(), ber.Register(),
		registers.LinkDown{Local: registers.ReasonHighBER, Remote: registers.ReasonRemoteFault}.Register())
	dying.peer.node.vendor.store(dying.peer.number,
		registers.LinkDown{Local: registers.ReasonRemoteFault, Remote: registers.ReasonHighBER}.Register())
}

// plantHealth varies the readings by the node's place in the topology.
func (n *node) plantHealth(place int) {
	firmware := registers.Firmware{
		Version: registers.FirmwareVersion{28, 39, 3004}, PSID: "MT_0000000838",
		DeviceID: n.model.DeviceID, HardwareRevision: revision, Uptime: demoUptime, HasRegisters: true,
	}
	if n.isSwitch {
		firmware.Version, firmware.PSID = registers.FirmwareVersion{31, 2012, 4036}, "MT_0000000579"
		fans := make([]registers.Fan, demoFans)
		for i := range fans {
			fans[i] = registers.Fan{Tachometer: i + 1, RPM: 9200 + 37*((place+3*i)%11)}
		}
		n.vendor.store(0, registers.FanRegisters(fans...)...)
	}
	now := registers.Celsius(48 + place*5%13)
	n.vendor.store(0, firmware.Register(), registers.Temperature{Now: now, Peak: now + 6, Limit: 105}.Register())
}

// demoSpread returns a small number that is a port's own.
func demoSpread(p *port) int { return int(p.node.model.GUID>>6%1000) + 7*int(p.number) }

// demoModule returns one end of an active optical cable. Both ends have the cable's serial.
func demoModule(p *port) registers.Module {
	lower := p // the end that is a host, or else a leaf
	if p.node.isSwitch && (!p.peer.node.isSwitch || p.peer.node.model.GUID > p.node.model.GUID) {
		lower = p.peer
	}
	meters := 10
	if lower.node.isSwitch {
		meters = 30
	}
	m := registers.Module{
		Kind: registers.ActiveCable, Form: registers.OSFP, Meters: float64(meters), Wavelength: 850,
		Vendor: "Demo Optics", Part: fmt.Sprintf("AOC-NDR-%03d", meters), Revision: "A2",
		Serial:         fmt.Sprintf("DM%04X%02d", uint16(lower.node.model.GUID>>4), lower.number),
		HasTemperature: true, Temperature: 44 + registers.Celsius(demoSpread(p)%23)/2,
		TemperatureLimits: registers.Limits[registers.Celsius]{Low: -5, High: 80},
		RxLimits:          registers.Limits[registers.DBm]{Low: -8, High: 6},
		TxLimits:          registers.Limits[registers.DBm]{Low: -6, High: 5},
	}
	for lane := range wire.Width4x.Lanes() {
		m.TxPower = append(m.TxPower, registers.DBm(1+(demoSpread(p)+lane)%2))
		m.RxPower = append(m.RxPower, registers.DBm(-((demoSpread(p) + lane) % 3)))
	}
	return m
}

// demoBER returns the rates of a sound link, on which FEC corrects every error.
func demoBER(p *port) registers.BER {
	return registers.BER{Raw: float64(1+demoSpread(p)%9) * 1e-9, Since: demoUptime, Bits: demoBits}
}
