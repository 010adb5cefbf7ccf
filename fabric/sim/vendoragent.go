package sim

import (
	"encoding/binary"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/registers"
	"github.com/madstack/madstack/internal/wellknown"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

var be = binary.BigEndian

// A vendorAgent is the firmware that serves a node's registers.
type vendorAgent struct {
	// readings has nil for what the device lacks. It may share data with a snapshot, so replace an entry to change it.
	readings map[readingKey][]byte
	// ignoresRest leaves a Get of anything else unanswered, as it was in a snapshot.
	ignoresRest bool
}

// A readingKey has port 0 for a reading of the whole node.
type readingKey struct {
	registers.Query
	port uint8
}

func (a *vendorAgent) store(port uint8, all ...snapshot.Register) {
	for _, r := range all {
		if a.readings == nil {
			a.readings = map[readingKey][]byte{}
		}
		a.readings[readingKey{registers.Query{ID: r.ID, Index: r.Index}, port}] = r.Data
	}
}

// replace changes a reading only if the device has it.
func (a *vendorAgent) replace(port uint8, r snapshot.Register) {
	if a.readings[readingKey{registers.Query{ID: r.ID, Index: r.Index}, port}] != nil {
		a.store(port, r)
	}
}

// isForVendorAgent reports whether n's firmware takes a MAD. The rest of the class is left to the host.
func (n *node) isForVendorAgent(h mad.Header) bool {
	served := h.Attr == registers.AttrGeneralInfo || h.Attr == registers.AttrAccessRegister ||
		h.Attr == wire.AttrClassPortInfo && n.vendor.readings != nil
	return served && h.Class == registers.Class && n.model.VendorID == wellknown.MellanoxOUI
}

// answerVendor turns a Get or a Set for the vendor agent into its response, or reports false if there is none.
func answerVendor(n *node, h mad.Header, frame *frame) bool {
	status, answered := mad.StatusUnsupportedAttr, true
	switch {
	case h.Version != registers.Version:
		status = mad.StatusBadVersion
	case h.Method != mad.Get:
	case h.Attr == wire.AttrClassPortInfo:
		info := wire.ClassPortInfo{BaseVersion: 1, ClassVersion: registers.Version, RespTime: firmwareRespTime}
		info.Put(frame[mad.HeaderSize:])
		status = 0
	case h.Attr == registers.AttrGeneralInfo:
		data, known := n.vendor.readings[readingKey{Query: registers.QueryFirmware}]
		if answered = known || !n.vendor.ignoresRest; data != nil {
			clear(frame[registers.GeneralInfoAt:])
			copy(frame[registers.GeneralInfoAt:], data)
			status = 0
		}
	case h.Attr == registers.AttrAccessRegister && n.vendor.servesRegisters():
		status, answered = n.getRegister(h.Modifier, frame)
	}
	h.Reply(status).Put(frame[:])
	return answered
}

// servesRegisters goes by what the firmware says of itself.
func (a *vendorAgent) servesRegisters() bool {
	info := snapshot.Register{ID: registers.QueryFirmware.ID, Data: a.readings[readingKey{Query: registers.QueryFirmware}]}
	firmware, _ := registers.FirmwareOf(&snapshot.Node{Registers: []snapshot.Register{info}})
	return firmware.HasRegisters
}

func (n *node) getRegister(id uint32, frame *frame) (_ mad.Status, answered bool) {
	data := frame[registers.RegisterAt:]
	first, second := be.Uint32(data), be.Uint32(data[4:])
	key := readingKey{Query: registers.Query{ID: uint16(id)}}
	var echoed, lastBlock int // the bytes that name the reading come back as they were sent
	switch id {
	case uint32(registers.PDDR):
		key.Index, key.port, echoed, lastBlock = second&0xff, n.registerPort(first), 8, 1
	case uint32(registers.PPCNT):
		key.Index, key.port, echoed, lastBlock = first&0x3f, n.registerPort(first), 8, 1
	case uint32(registers.MTMP):
		key.Index, echoed = first&0xfff, 4
	case uint32(registers.MFSM):
		key.Index, echoed = first>>24, 1
	case uint32(registers.MFCR), uint32(registers.FORE):
	default:
		return registers.StatusNoRegister, true
	}
	block := int(be.Uint16(frame[registers.RegisterAt-4:]))
	stored, known := n.vendor.readings[key]
	switch {
	case !known && n.vendor.ignoresRest:
		return 0, false
	case stored == nil && echoed == 0:
		return registers.StatusNoRegister, true
	case stored == nil, block > lastBlock:
		return mad.StatusInvalidValue, true
	case block > 0: // nothing that is simulated lies past the first
		clear(data)
		return 0, true
	}
	n.clearIfAsked(key, data)
	if key.Query == registers.QueryModule && n.ports[key.port].unplugged {
		stored = registers.Module{Kind: registers.Unplugged}.Register().Data
	}
	clear(data[echoed:])
	copy(data[echoed:], stored[min(echoed, len(stored)):])
	return 0, true
}

// registerPort returns the port that a register's first word names, or 0. A
// switch's chip numbers its ports in a way of its own, which is not simulated.
func (n *node) registerPort(word uint32) uint8 {
	const chipNumber, ibNumber = 0, 1
	number, numbering := word>>16&0xff|word>>12&3<<8, word>>14&3
	if n.port(number) != nil && (numbering == ibNumber || numbering == chipNumber && !n.isSwitch) {
		return uint8(number)
	}
	return 0
}

// clearIfAsked acts on the bits that change a register even in a Get.
func (n *node) clearIfAsked(key readingKey, request []byte) {
	switch {
	case key.Query == registers.QueryBER && request[4]&0x80 != 0:
		n.vendor.store(key.port, registers.BER{}.Register())
	case key.ID == registers.MTMP && request[8]&0x40 != 0:
		reset := make([]byte, registers.BlockSize)
		copy(reset, n.vendor.readings[key])
		copy(reset[0x0a:0x0c], reset[0x06:]) // the peak starts again from now
		n.vendor.readings[key] = reset
	}
}
