package registers_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/registers"
	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var capable = registers.Firmware{HasRegisters: true}.Register()

// portWith returns port 1 of a switch. Both hold the registers.
func portWith(stored ...snapshot.Register) *snapshot.Port {
	n := &snapshot.Node{Info: wire.NodeInfo{NodeType: wire.NodeSwitch, VendorID: wellknown.MellanoxOUI}, Registers: stored}
	n.Ports = []snapshot.Port{{Node: n}, {Node: n, Number: 1, Registers: stored}}
	return &n.Ports[1]
}

func Example() {
	port := portWith(capable, registers.LinkDown{Local: registers.ReasonHighBER}.Register())
	down, _ := registers.LinkDownOf(port)
	_, err := registers.ModuleOf(port)
	fmt.Printf("%v; the module is %v\n", down.Local, err)
	// Output: high BER; the module is not read
}

func same[T any](t *testing.T, want T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%v (-want +got):\n%s", err, diff)
		}
	}
}

func TestReadingsComeBackAsTheyWerePlanted(t *testing.T) {
	firmware := registers.Firmware{
		Version: registers.FirmwareVersion{31, 2012, 4036}, PSID: "MT_1234567890ABC", DeviceID: 0xd2f2, HardwareRevision: 0xa1, Uptime: time.Hour, HasRegisters: true,
	}
	same(t, firmware)(registers.FirmwareOf(portWith(firmware.Register()).Node))
	temperature := registers.Temperature{Now: -3.125, Peak: 63, Limit: 105}
	same(t, temperature)(registers.TemperatureOf(portWith(temperature.Register()).Node))
	fans := []registers.Fan{{Tachometer: 0, RPM: 900, TooSlow: true}, {Tachometer: 3}, {Tachometer: 15, RPM: 40000, TooFast: true}}
	same(t, fans)(registers.FansOf(portWith(registers.FanRegisters(fans...)...).Node))
	down := registers.LinkDown{Local: registers.ReasonHighBER, Remote: 200}
	same(t, down)(registers.LinkDownOf(portWith(down.Register())))
	for _, ber := range []registers.BER{{}, {Raw: 2e-4, Effective: 3e-11, Symbol: 1e-12, Since: time.Hour, Bits: 1 << 50, EffectiveErrors: 7, SymbolErrors: 5}} {
		same(t, ber)(registers.BEROf(portWith(ber.Register())))
	}
	for _, module := range []registers.Module{
		{Kind: registers.Unplugged},
		{Kind: registers.PassiveCopper, Form: registers.OSFP, Meters: 1.5},
		{Kind: registers.ActiveCable, Form: registers.QSFP28, Meters: 100, HasTemperature: true},
		{Kind: registers.ActiveCable, Form: registers.QSFPDD, Meters: 100},
		{
			Kind: registers.Transceiver, Form: registers.OSFP, Wavelength: 1310, Vendor: "Maker", Part: "PART-0123456789A", Serial: "S 1", Revision: "B2",
			HasTemperature: true, Temperature: 47.5, TemperatureLimits: registers.Limits[registers.Celsius]{Low: -5, High: 80},
			RxPower: []registers.DBm{1, 0, -11, -40}, RxLimits: registers.Limits[registers.DBm]{Low: -8, High: 6},
			TxPower: []registers.DBm{2, 3, 4, -1}, TxLimits: registers.Limits[registers.DBm]{Low: -6, High: 5},
		},
	} {
		same(t, module)(registers.ModuleOf(portWith(module.Register())))
	}
}

func TestFirmwareMayHaveOnlyOneFormOfItsVersion(t *testing.T) {
	version := registers.FirmwareVersion{7, 4, 22}
	narrow, wide := registers.Firmware{Version: version}.Register(), registers.Firmware{Version: version}.Register()
	copy(narrow.Data[0x44:], "\x00\x01\x02\x03") // the version of its software
	clear(wide.Data[0x21:0x24])
	for _, r := range []snapshot.Register{narrow, wide} {
		same(t, registers.Firmware{Version: version})(registers.FirmwareOf(portWith(r).Node))
	}
}

func TestAMissingReadingSaysWhy(t *testing.T) {
	refused := func(q registers.Query) snapshot.Register { return snapshot.Register{ID: q.ID, Index: q.Index} }
	short := registers.BER{}.Register()
	short.Data = short.Data[:20]
	foreign := portWith()
	foreign.Node.Info.VendorID = 0x1175
	for name, c := range map[string]struct {
		port *snapshot.Port
		want error
	}{
		"nothing asked":          {portWith(), registers.ErrNotRead},
		"only firmware asked":    {portWith(capable), registers.ErrNotRead},
		"register refused":       {portWith(capable, refused(registers.QueryBER)), registers.ErrUnsupported},
		"class refused":          {portWith(refused(registers.QueryFirmware)), registers.ErrUnsupported},
		"firmware without a Get": {portWith(registers.Firmware{}.Register()), registers.ErrUnsupported},
		"another vendor":         {foreign, registers.ErrUnsupported},
		"cut short":              {portWith(capable, short), mad.ErrMalformed},
	} {
		if _, err := registers.BEROf(c.port); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		if asked := slices.Contains(registers.PortQueries(c.port), registers.QueryBER); asked != (name == "only firmware asked") {
			t.Errorf("%s: asked is %v", name, asked)
		}
	}
	if queries := registers.NodeQueries(foreign.Node); len(queries) > 0 {
		t.Errorf("another vendor's device is asked %v", queries)
	}
	allButASpeed := registers.FanRegisters(registers.Fan{Tachometer: 1})[:2]
	if fans, err := registers.FansOf(portWith(append(allButASpeed, capable)...).Node); !errors.Is(err, registers.ErrNotRead) {
		t.Errorf("a fan without its speed gives %v, %v", fans, err)
	}
}

func TestOnlyARefusalMeansUnsupported(t *testing.T) {
	for err, unsupported := range map[error]bool{
		mad.StatusUnsupportedAttr: true, registers.StatusNoRegister: true, mad.StatusBusy: false, mad.ErrTimeout: false, nil: false,
	} {
		if r, got := registers.QueryBER.Answer(make([]byte, mad.Size), err); (got == nil) != unsupported || r.Data != nil {
			t.Errorf("after %v: %v, %v", err, r, got)
		}
	}
}
