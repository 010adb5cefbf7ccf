package registers

import (
	"fmt"
	"math"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
)

// This file makes registers from readings, for the simulator and for tests.

func (q Query) blank() snapshot.Register {
	_, size := q.span()
	return snapshot.Register{ID: q.ID, Index: q.Index, Data: make([]byte, size)}
}

// Register returns what [FirmwareOf] reads as f.
func (f Firmware) Register() snapshot.Register {
	r := QueryFirmware.blank()
	be.PutUint16(r.Data, f.HardwareRevision)
	be.PutUint16(r.Data[2:], f.DeviceID)
	be.PutUint32(r.Data[0x1c:], uint32(f.Uptime/time.Second))
	for i, number := range f.Version {
		r.Data[0x21+i] = uint8(number)
		be.PutUint32(r.Data[0x44+4*i:], number)
	}
	copy(r.Data[0x30:0x40], f.PSID)
	if f.HasRegisters {
		be.PutUint32(r.Data[0x80:], capRegisters)
	}
	return r
}

// Register returns what [TemperatureOf] reads as t.
func (t Temperature) Register() snapshot.Register {
	r := QueryTemperature.blank()
	putSigned(r.Data[0x06:], t.Now, chipStep)
	putSigned(r.Data[0x0a:], t.Peak, chipStep)
	putSigned(r.Data[0x0e:], t.Limit, chipStep)
	return r
}

func putSigned[T ~float64](field []byte, value, step T) {
	be.PutUint16(field, uint16(int16(math.Round(float64(value/step)))))
}

// FanRegisters returns what [FansOf] reads as fans.
func FanRegisters(fans ...Fan) []snapshot.Register {
	fitted, faults := QueryFans.blank(), QueryFanFaults.blank()
	all := []snapshot.Register{fitted, faults}
	for _, fan := range fans {
		mark := func(mask []byte, on bool) {
			if on {
				be.PutUint16(mask, be.Uint16(mask)|1<<fan.Tachometer)
			}
		}
		mark(fitted.Data[4:], true)
		mark(faults.Data, fan.TooSlow)
		mark(faults.Data[4:], fan.TooFast)
		speed := QueryFanSpeed(fan.Tachometer).blank()
		be.PutUint16(speed.Data[6:], uint16(fan.RPM))
		all = append(all, speed)
	}
	return all
}

// Register returns what [ModuleOf] reads as m, as far as the fields can hold it.
func (m Module) Register() snapshot.Register {
	r := QueryModule.blank()
	page := r.Data[pageAt:]
	page[0x04], page[0x05], page[0x06] = uint8(m.Kind)<<4, uint8(m.Meters), uint8(m.Form)
	if m.Form.isCMIS() {
		tenths, exponent := m.Meters*10, uint8(0)
		for ; math.Round(tenths) > 0x3f && exponent < 3; exponent++ {
			tenths /= 10
		}
		page[0x05] = exponent<<6 | uint8(min(math.Round(tenths), 0x3f))
	}
	for at, s := range map[int]string{0x14: m.Vendor, 0x24: m.Part, 0x3c: m.Serial} {
		copy(page[at:at+16], fmt.Sprintf("%-16s", s))
	}
	copy(page[0x38-min(len(m.Revision), 4):0x38], m.Revision)
	be.PutUint16(page[0x96:], uint16(m.Wavelength))
	if m.HasTemperature {
		page[0x9e] |= monitorsTemperature
		putSigned(page[0x4c:], m.Temperature, moduleStep)
		m.TemperatureLimits.put(page[0x80:], moduleStep)
	}
	light := func(monitor byte, powerAt, limitsAt int, power []DBm, alarm Limits[DBm]) {
		for lane, value := range power[:min(len(power), maxLanes)] {
			page[0x9e] |= monitor
			putSigned(page[powerAt+2*lane:], value, 1)
		}
		alarm.put(page[limitsAt:], 1)
	}
	light(monitorsRxPower, 0x50, 0x88, m.RxPower, m.RxLimits)
	light(monitorsTxPower, 0x60, 0x8c, m.TxPower, m.TxLimits)
	return r
}

func (l Limits[T]) put(word []byte, step T) {
	putSigned(word, l.High, step)
	putSigned(word[2:], l.Low, step)
}

// Register returns what [BEROf] reads as b, with each rate rounded to one digit.
func (b BER) Register() snapshot.Register {
	r := QueryBER.blank()
	group := r.Data[pageAt:]
	be.PutUint64(group, uint64(b.Since.Milliseconds()))
	be.PutUint64(group[0x08:], b.Bits)
	be.PutUint64(group[0x10:], b.SymbolErrors)
	be.PutUint64(group[0x7c:], b.EffectiveErrors)
	for i, rate := range [...]float64{b.Raw, b.Effective, b.Symbol} {
		magnitude, coefficient := noErrors, 15
		if rate > 0 {
			for magnitude = 0; rate < 0.95 && magnitude < noErrors; magnitude++ {
				rate *= 10
			}
			coefficient = int(math.Round(rate))
		}
		be.PutUint32(group[0x60+4*i:], uint32(magnitude<<8|coefficient&0xf))
	}
	return r
}

// Register returns what [LinkDownOf] reads as d.
func (d LinkDown) Register() snapshot.Register {
	r := QueryLinkDown.blank()
	r.Data[pageAt+0x07], r.Data[pageAt+0x0b] = uint8(d.Local), uint8(d.Remote)
	return r
}
