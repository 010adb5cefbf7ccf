package registers

import (
	"cmp"

	"github.com/madstack/madstack/fabric/snapshot"
)

// pageAt is where PDDR's page and PPCNT's group begin.
const pageAt = 8

// A Module is what is plugged into a port: a transceiver, or one end of a cable.
type Module struct {
	Kind ModuleKind
	Form Form
	// These are the module's own, and so untrusted text.
	Vendor, Part, Serial, Revision string
	// Meters is the cable's length, and Wavelength is in nm. Each is 0 if the module gives none.
	Meters     float64
	Wavelength int

	// HasTemperature is false if the module has no thermometer, as passive copper has none.
	HasTemperature    bool
	Temperature       Celsius
	TemperatureLimits Limits[Celsius]
	// RxPower and TxPower have the light on each of the port's lanes, or are nil if it is not measured.
	RxPower, TxPower   []DBm
	RxLimits, TxLimits Limits[DBm]
}

// DBm is optical power. It comes in whole numbers: not all firmware has the
// finer unit, and the answer does not say which it used.
type DBm float64

// Limits are where a module raises its alarm.
type Limits[T ~float64] struct{ Low, High T }

// Known reports whether the module gave any limits.
func (l Limits[T]) Known() bool { return l.Low < l.High }

// A ModuleKind says what carries the signal.
type ModuleKind uint8

// The kinds of module. An empty cage is Unplugged.
const (
	Unidentified ModuleKind = iota
	ActiveCable
	Transceiver
	PassiveCopper
	Unplugged
)

var kindNames = map[ModuleKind]string{
	ActiveCable: "active cable", Transceiver: "transceiver", PassiveCopper: "passive copper", Unplugged: "unplugged",
}

func (k ModuleKind) String() string { return cmp.Or(kindNames[k], "unidentified") }

// A Form is the shape of a module.
type Form uint8

// The forms of module.
const (
	QSFP28 Form = iota
	QSFPPlus
	SFP
	QSA
	Backplane
	SFPDD
	QSFPDD
	QSFPCMIS
	OSFP
	ChipToChip
	DSFP
)

var formNames = map[Form]string{
	QSFP28: "QSFP28", QSFPPlus: "QSFP+", SFP: "SFP", QSA: "QSA", Backplane: "backplane", SFPDD: "SFP-DD",
	QSFPDD: "QSFP-DD", QSFPCMIS: "QSFP (CMIS)", OSFP: "OSFP", ChipToChip: "chip to chip", DSFP: "DSFP",
}

func (f Form) String() string { return cmp.Or(formNames[f], "unknown") }

// isCMIS reports whether the length has a multiplier.
func (f Form) isCMIS() bool { return f >= SFPDD && f <= OSFP || f == DSFP }

// What a module can measure.
const (
	monitorsTemperature = 1 << 0
	monitorsTxPower     = 1 << 2
	monitorsRxPower     = 1 << 3
)

const (
	moduleStep Celsius = 1.0 / 256
	maxLanes           = 8
)

// ModuleOf returns p's module. Of an empty cage it has only the Kind.
func ModuleOf(p *snapshot.Port) (Module, error) {
	data, err := QueryModule.findAt(p)
	if err != nil {
		return Module{}, err
	}
	page := data[pageAt:]
	if ModuleKind(page[0x04]>>4) == Unplugged {
		return Module{Kind: Unplugged}, nil
	}
	m := Module{
		Kind: ModuleKind(page[0x04] >> 4), Form: Form(page[0x06]), Meters: float64(page[0x05]),
		Vendor: text(page[0x14:0x24]), Part: text(page[0x24:0x34]), Revision: text(page[0x34:0x38]), Serial: text(page[0x3c:0x4c]),
		Wavelength: int(be.Uint16(page[0x96:])),
	}
	if m.Form.isCMIS() {
		m.Meters = float64(page[0x05]&0x3f) * [...]float64{1, 10, 100, 1000}[page[0x05]>>6] / 10
	}
	// Older firmware leaves the mask empty, so a value that is not zero counts too.
	monitors := page[0x9e]
	if now := signed(page[0x4c:], moduleStep); now != 0 || monitors&monitorsTemperature != 0 {
		m.HasTemperature, m.Temperature, m.TemperatureLimits = true, now, limits(page[0x80:], moduleStep)
	}
	lanes := min(cmp.Or(p.Rate.Width.Lanes(), p.Supported.Width.Lanes(), 4), maxLanes)
	light := func(monitor byte, powerAt, limitsAt int) ([]DBm, Limits[DBm]) {
		alarm := limits[DBm](page[limitsAt:], 1)
		if monitors&monitor == 0 && (monitors != 0 || !alarm.Known()) {
			return nil, Limits[DBm]{}
		}
		power := make([]DBm, lanes)
		for lane := range power {
			power[lane] = signed[DBm](page[powerAt+2*lane:], 1)
		}
		return power, alarm
	}
	m.RxPower, m.RxLimits = light(monitorsRxPower, 0x50, 0x88)
	m.TxPower, m.TxLimits = light(monitorsTxPower, 0x60, 0x8c)
	return m, nil
}

func limits[T ~float64](word []byte, step T) Limits[T] {
	return Limits[T]{High: signed(word, step), Low: signed(word[2:], step)}
}
