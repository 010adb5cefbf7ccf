//go:build interop

package interop

import (
	"bytes"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/madstack/madstack/fabric/collect"
	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/lab"
	"github.com/madstack/madstack/internal/registers"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
)

// restoreWith simulates the demo, after change has edited one of its switches. It returns that switch's LID.
func restoreWith(t *testing.T, change func(*snapshot.Node)) (*sim.Fabric, mad.LID) {
	t.Helper()
	s, err := collect.Fabric(t.Context(), simtest.Start(t, sim.Demo()).Client(""), collect.Config{Parts: snapshot.Managers | snapshot.Forwarding})
	if err != nil {
		t.Fatal(err)
	}
	leaf := s.Origin.Peer.Node
	change(leaf)
	f, err := sim.StartFromSnapshot(t.Context(), s, sim.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := f.Close(); err != nil {
			t.Error(err)
		}
	})
	return f, leaf.Ports[0].LID
}

// vendstat reads the wide version only of devices that it knows, such as a Switch-IB, and the narrow one of others.
func TestVendstatReadsTheSimulatedFirmware(t *testing.T) {
	for device, version := range map[uint16]registers.FirmwareVersion{0xcb20: {11, 2008, 3328}, 0xbd36: {7, 14, 22}} {
		firmware := registers.Firmware{Version: version, PSID: "MT_1234567890ABC", DeviceID: device, HardwareRevision: 0xa1, Uptime: 0x1020304 * time.Second}
		f, lid := restoreWith(t, func(n *snapshot.Node) { n.Registers = []snapshot.Register{firmware.Register()} })
		name := lab.UniqueName()
		if _, err := f.Serve(name); err != nil {
			t.Fatal(err)
		}
		got := stockFields(t, lab.Attach(t, name), "vendstat", "-N", strconv.Itoa(int(lid)))
		for key, want := range map[string]string{
			"hw_dev_rev": "0x00a1", "hw_dev_id": fmt.Sprintf("%#04x", device), "hw_uptime": "0x01020304", "fw_psid": "'MT_1234567890ABC'",
			"fw_version": fmt.Sprintf("%02d.%02d.%02d", version[0], version[1], version[2]),
		} {
			if strings.TrimSpace(got[key]) != want {
				t.Errorf("device %#x: vendstat has %s %q, want %q", device, key, got[key], want)
			}
		}
	}
}

// A registerTable is mstflint's description of every register, from which mstreg decodes them.
type registerTable struct {
	Nodes []struct {
		Name   string       `xml:"name,attr"`
		Fields []tableField `xml:"field"`
	} `xml:"node"`
}

// Offset and Size are bytes and bits, as in 0x4.16. Bits count from the low end of a word.
type tableField struct {
	Name   string `xml:"name,attr"`
	Offset string `xml:"offset,attr"`
	Size   string `xml:"size,attr"`
	Enum   string `xml:"enum,attr"`
}

func (table *registerTable) field(t *testing.T, node, name string) tableField {
	t.Helper()
	for _, n := range table.Nodes {
		for _, f := range n.Fields {
			if n.Name == node+"_ext" && f.Name == name {
				return f
			}
		}
	}
	t.Fatalf("the table has no field %s in %s", name, node)
	return tableField{}
}

func bytesAndBits(text string) (octets, bits int) {
	_, _ = fmt.Sscanf(text, "0x%x.%d", &octets, &bits) // the bits may be left out
	return octets, bits
}

// read returns the field's value in data: quoted if it is longer than a word, and by name if it has one.
func (f tableField) read(data []byte) string {
	at, shift := bytesAndBits(f.Offset)
	octets, bits := bytesAndBits(f.Size)
	if octets > 4 {
		return strconv.Quote(string(data[at : at+octets]))
	}
	value := uint64(binary.BigEndian.Uint32(data[at:])) >> shift & (1<<(8*octets+bits) - 1)
	for entry := range strings.SplitSeq(f.Enum, ",") {
		if name, ok := strings.CutSuffix(entry, fmt.Sprintf("=%#x", value)); ok {
			return name
		}
	}
	return strconv.FormatUint(value, 10)
}

func plantDistinctReadings(n *snapshot.Node) {
	n.Registers = append(
		registers.FanRegisters(registers.Fan{Tachometer: 1, RPM: 900, TooSlow: true}, registers.Fan{Tachometer: 12, RPM: 21000, TooFast: true}),
		registers.Firmware{HasRegisters: true}.Register(), registers.Temperature{Now: 51.5, Peak: 63, Limit: 105}.Register())
	n.Ports[7].Registers = []snapshot.Register{
		registers.Module{
			Kind: registers.Transceiver, Form: registers.OSFP, Meters: 30, Wavelength: 1310,
			Vendor: "Maker", Part: "PART-0123456789A", Serial: "SERIAL-01", Revision: "B2",
			HasTemperature: true, Temperature: 47.5, TemperatureLimits: registers.Limits[registers.Celsius]{Low: -5, High: 80},
			RxPower: []registers.DBm{1, 2, -11, 4, 5, 6, 7, 8}, RxLimits: registers.Limits[registers.DBm]{Low: -8, High: 9},
			TxPower: []registers.DBm{11, 12, 13, 14, 15, 16, 17, 18}, TxLimits: registers.Limits[registers.DBm]{Low: -6, High: 19},
		}.Register(),
		registers.BER{
			Raw: 2e-4, Effective: 3e-11, Symbol: 9e-13,
			Since: (1<<32 + 2) * time.Millisecond, Bits: 3<<32 + 4, SymbolErrors: 5<<32 + 6, EffectiveErrors: 7<<32 + 8,
		}.Register(),
		registers.LinkDown{Local: registers.ReasonHighBER, Remote: registers.ReasonUnplugged}.Register(),
	}
}

// The decoders read back what was planted in their own tests, so this holds them to the table too.
func TestRegistersAgreeWithMstflint(t *testing.T) {
	lab.Need(t, lab.RegisterTable)
	var table registerTable
	text, err := os.ReadFile(lab.RegisterTable)
	if err = errors.Join(err, xml.Unmarshal(text, &table)); err != nil {
		t.Fatal(err)
	}
	var leaf string
	f, lid := restoreWith(t, func(n *snapshot.Node) {
		leaf = n.Description
		plantDistinctReadings(n)
	})
	read := mstflintReader(t, f, leaf, lid)
	transport, err := f.Attach("")
	if err != nil {
		t.Fatal(err)
	}
	service := madtest.NewService(t, transport, mad.Config{})

	type fields = map[string]string
	for _, c := range []struct {
		query           registers.Query
		name, node      string
		pageField, page string // where the answer's fields are, if not in node
		request, answer fields
	}{
		{
			registers.QueryTemperature, "MTMP", "mtmp", "", "",
			fields{"sensor_index": "0", "mtr": "0", "mte": "0"},
			fields{"temperature": "412", "max_temperature": "504", "temperature_threshold_hi": "840"},
		},
		{registers.QueryFans, "MFCR", "mfcr", "", "", nil, fields{"tacho_active": "2", "tacho_active_msb": "4"}},
		{registers.QueryFanSpeed(12), "MFSM", "mfsm", "", "", fields{"tacho": "12"}, fields{"tacho": "12", "rpm": "21000"}},
		{
			registers.QueryFanFaults, "FORE", "fore", "", "", nil,
			fields{"fan_under_limit": "2", "fan_under_limit_msb": "0", "fan_over_limit": "0", "fan_over_limit_msb": "4"},
		},
		{
			registers.QueryModule, "PDDR", "pddr_reg", "page_data", "pddr_module_info",
			fields{"local_port": "7", "lp_msb": "0", "pnat": "IB_or_label_port_number", "page_select": "Module_info_page", "module_info_ext": "dbm"},
			fields{
				"cable_type": "Optical_Module", "cable_identifier": "8", "cable_length": "94", "wavelength": "1310", "monitor_cap_mask": "13",
				"vendor_name": `"Maker           "`, "vendor_pn": `"PART-0123456789A"`, "vendor_sn": `"SERIAL-01       "`, "vendor_rev": "16946",
				"temperature": "12160", "temperature_low_th": "64256", "temperature_high_th": "20480",
				"rx_power_lane0": "1", "rx_power_lane1": "2", "rx_power_lane2": "65525", "rx_power_lane7": "8",
				"rx_power_low_th": "65528", "rx_power_high_th": "9",
				"tx_power_lane0": "11", "tx_power_lane7": "18", "tx_power_low_th": "65530", "tx_power_high_th": "19",
			},
		},
		{
			registers.QueryLinkDown, "PDDR", "pddr_reg", "page_data", "pddr_link_down_info_page",
			fields{"local_port": "7", "page_select": "link_down_info"},
			fields{"local_reason_opcode": "Hi_SER_or_Hi_BER", "remote_reason_opcode": "23"},
		},
		{
			registers.QueryBER, "PPCNT", "ppcnt_reg", "counter_set", "phys_layer_stat_cntrs",
			fields{"local_port": "7", "lp_msb": "0", "pnat": "IB_port_number", "grp": "Physical_Layer_Statistical_Counters", "clr": "0"},
			fields{
				"time_since_last_clear_high": "1", "time_since_last_clear_low": "2", "phy_received_bits_high": "3", "phy_received_bits_low": "4",
				"phy_symbol_errors_high": "5", "phy_symbol_errors_low": "6", "phy_effective_errors_high": "7", "phy_effective_errors_low": "8",
				"raw_ber_coef": "2", "raw_ber_magnitude": "4", "effective_ber_coef": "3", "effective_ber_magnitude": "11",
				"symbol_fec_ber_coef": "9", "symbol_ber_magnitude": "13",
			},
		},
	} {
		compare := func(node string, data []byte, want fields) {
			for name, value := range want {
				if got := table.field(t, node, name).read(data); got != value {
					t.Errorf("%v: by the table, %s of %s is %s, want %s", c.query, name, node, got, value)
				}
			}
		}
		const modifierAt = 20
		var get [mad.Size]byte
		c.query.Put(&get, 7)
		compare("access_reg_summary_ctrl", get[modifierAt:], fields{"id": c.name})
		compare(c.node, get[registers.RegisterAt:], c.request)

		response, err := service.Do(t.Context(), mad.Addr{LID: lid, QP: 1}, get[:], nil)
		if err != nil {
			t.Fatalf("%v: %v", c.query, err)
		}
		// The library copies nothing from a last block that is full, so a register with pages is asked for whole.
		size := 32
		if c.page != "" {
			size = 256
		}
		request := make([]byte, size)
		copy(request, get[registers.RegisterAt:])
		data := read(c.query.ID, request)
		if n := min(size, registers.BlockSize); !bytes.Equal(data[:n], response.Bytes()[registers.RegisterAt:][:n]) {
			t.Errorf("%v: mstflint read %x, and we %x", c.query, data, response.Bytes()[registers.RegisterAt:])
		}
		if c.page == "" {
			compare(c.node, data, c.answer)
		} else {
			at, _ := bytesAndBits(table.field(t, c.node, c.pageField).Offset)
			compare(c.page, data[at:], c.answer)
		}
		response.Release()
	}
}
