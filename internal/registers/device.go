package registers

import (
	"fmt"
	"time"

	"github.com/madstack/madstack/fabric/snapshot"
)

// Celsius is a temperature.
type Celsius float64

// Firmware is what GeneralInfo says of a device.
type Firmware struct {
	Version FirmwareVersion
	// PSID names the board, and so the image that fits it. It is untrusted text.
	PSID                       string
	DeviceID, HardwareRevision uint16
	Uptime                     time.Duration
	// HasRegisters says whether the device answers a Get of a register.
	HasRegisters bool
}

// A FirmwareVersion is the major, minor and sub-minor number.
type FirmwareVersion [3]uint32

// String returns the version as the vendor writes it, such as 28.39.1002.
func (v FirmwareVersion) String() string { return fmt.Sprintf("%d.%d.%04d", v[0], v[1], v[2]) }

const capRegisters = 1 << 20

// FirmwareOf returns n's firmware. Like every reading, it fails with [ErrNotRead] or [ErrUnsupported].
func FirmwareOf(n *snapshot.Node) (Firmware, error) {
	data, err := QueryFirmware.find(n, n.Registers)
	if err != nil {
		return Firmware{}, err
	}
	// Old firmware has only a byte for each number, and something else where the wide ones are.
	version := FirmwareVersion{uint32(data[0x21]), uint32(data[0x22]), uint32(data[0x23])}
	wide := FirmwareVersion{be.Uint32(data[0x44:]), be.Uint32(data[0x48:]), be.Uint32(data[0x4c:])}
	if version == (FirmwareVersion{}) || wide[0] == version[0] {
		version = wide
	}
	return Firmware{
		Version: version, PSID: text(data[0x30:0x40]),
		HardwareRevision: be.Uint16(data), DeviceID: be.Uint16(data[2:]),
		Uptime:       time.Duration(be.Uint32(data[0x1c:])) * time.Second,
		HasRegisters: be.Uint32(data[0x80:])&capRegisters != 0,
	}, nil
}

// Temperature is that of a device's chip. Peak and Limit are 0 if it keeps none.
type Temperature struct{ Now, Peak, Limit Celsius }

const chipStep Celsius = 1.0 / 8

// TemperatureOf returns the temperature of n's chip.
func TemperatureOf(n *snapshot.Node) (Temperature, error) {
	data, err := QueryTemperature.find(n, n.Registers)
	if err != nil {
		return Temperature{}, err
	}
	return Temperature{Now: signed(data[0x06:], chipStep), Peak: signed(data[0x0a:], chipStep), Limit: signed(data[0x0e:], chipStep)}, nil
}

// signed returns a signed 16-bit field that counts in steps.
func signed[T ~float64](field []byte, step T) T { return T(int16(be.Uint16(field))) * step }

// A Fan is one tachometer of a switch. A fan tray often has two.
type Fan struct {
	Tachometer int
	RPM        int
	// TooSlow and TooFast are by the switch's own limits.
	TooSlow, TooFast bool
}

// Failed reports whether the fan stands still or is outside its limits.
func (f Fan) Failed() bool { return f.RPM == 0 || f.TooSlow || f.TooFast }

// FansOf returns all of n's fans, or an error if any part of them is missing. A switch may have none.
func FansOf(n *snapshot.Node) ([]Fan, error) {
	fitted, err := tachometers(n)
	if len(fitted) == 0 {
		return nil, err
	}
	faults, err := QueryFanFaults.find(n, n.Registers)
	if err != nil {
		return nil, err
	}
	fans := make([]Fan, len(fitted))
	for i, tachometer := range fitted {
		speed, err := QueryFanSpeed(tachometer).find(n, n.Registers)
		if err != nil {
			return nil, err
		}
		fans[i] = Fan{
			Tachometer: tachometer, RPM: int(be.Uint16(speed[6:])),
			TooSlow: hasFan(faults, tachometer), TooFast: hasFan(faults[4:], tachometer),
		}
	}
	return fans, nil
}

func tachometers(n *snapshot.Node) (fitted []int, err error) {
	data, err := QueryFans.find(n, n.Registers)
	if err != nil {
		return nil, err
	}
	for tachometer := range 16 {
		if hasFan(data[4:], tachometer) {
			fitted = append(fitted, tachometer)
		}
	}
	return fitted, nil
}

func hasFan(mask []byte, tachometer int) bool { return be.Uint16(mask)>>tachometer&1 != 0 }
