// Package registers knows the vendor registers of NVIDIA (Mellanox) devices:
// how to ask for one, how a snapshot keeps it, and what it says. It does no I/O.
//
// Every request is a Get with no bit set that clears anything. The layouts are
// from the register tables of mstflint, and have not met firmware.
package registers

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
)

// The MADs that carry registers. They go by LID to QP1.
const (
	Class   mad.Class = 0x0a
	Version uint8     = 1

	AttrGeneralInfo    mad.AttrID = 0x0017
	AttrAccessRegister mad.AttrID = 0x0051 // its modifier is the register's ID

	GeneralInfoAt = 32 // after the header and the VS_Key
	RegisterAt    = 36 // after the number of the block too
	// BlockSize is how much of a register one MAD holds. All that we decode is in the first block.
	BlockSize = mad.Size - RegisterAt
)

// The registers, by the vendor's names. GeneralInfo is kept under its attribute ID, which no register has.
const (
	generalInfo        = uint16(AttrGeneralInfo)
	PPCNT       uint16 = 0x5008 // a port's counters, by group
	PDDR        uint16 = 0x5031 // a port's diagnostics, by page
	MFCR        uint16 = 0x9001 // which fans are fitted
	MFSM        uint16 = 0x9003 // a fan's speed, by tachometer
	FORE        uint16 = 0x9007 // which fans are out of range
	MTMP        uint16 = 0x900a // a temperature, by sensor
)

// A Query names one reading, as the ID and Index of a [snapshot.Register] do.
type Query struct {
	ID    uint16
	Index uint32
}

// The queries about a node, and then those about a port.
var (
	QueryFirmware    = Query{generalInfo, 0}
	QueryTemperature = Query{MTMP, 0}
	QueryFans        = Query{MFCR, 0}
	QueryFanFaults   = Query{FORE, 0}

	QueryModule   = Query{PDDR, 3}
	QueryLinkDown = Query{PDDR, 6}
	QueryBER      = Query{PPCNT, 0x16}
)

// QueryFanSpeed returns the query for one tachometer.
func QueryFanSpeed(tachometer int) Query { return Query{MFSM, uint32(tachometer)} }

var be = binary.BigEndian

// byIBNumber has the firmware take a port's number as InfiniBand counts, not as the chip does.
const byIBNumber = 1 << 14

// Put writes the Get into a zeroed MAD. Only a query about a port uses port.
func (q Query) Put(get *[mad.Size]byte, port uint8) {
	header := mad.Header{Class: Class, Version: Version, Method: mad.Get, Attr: q.attr()}
	if q.ID != generalInfo {
		header.Modifier = uint32(q.ID)
	}
	header.Put(get[:])
	// Each index is cut to its field, so none reaches a bit that clears.
	switch data := get[RegisterAt:]; q.ID {
	case PDDR:
		be.PutUint32(data, uint32(port)<<16|byIBNumber)
		be.PutUint32(data[4:], q.Index&0xff)
	case PPCNT:
		be.PutUint32(data, uint32(port)<<16|byIBNumber|q.Index&0x3f)
	case MTMP:
		be.PutUint32(data, q.Index&0xfff)
	case MFSM:
		be.PutUint32(data, q.Index<<24)
	}
}

func (q Query) attr() mad.AttrID {
	if q.ID == generalInfo {
		return AttrGeneralInfo
	}
	return AttrAccessRegister
}

// span returns where in a MAD the reading is, and how many bytes a snapshot keeps.
func (q Query) span() (at, size int) {
	switch q.ID {
	case generalInfo:
		return GeneralInfoAt, 0x90
	case MFCR, MFSM:
		return RegisterAt, 8
	case FORE:
		return RegisterAt, 12
	case MTMP:
		return RegisterAt, 32
	}
	return RegisterAt, BlockSize
}

// StatusNoRegister is the firmware's answer to a register that it lacks.
const StatusNoRegister mad.Status = 0x0014

// Answer turns the outcome of q's Get into what a snapshot keeps. It borrows response.
// A refusal that means "not supported" gives a register without data. Any other error is returned.
func (q Query) Answer(response []byte, err error) (snapshot.Register, error) {
	for _, lacks := range [...]mad.Status{
		mad.StatusBadVersion, mad.StatusUnsupportedMethod, mad.StatusUnsupportedAttr, StatusNoRegister, mad.StatusInvalidValue,
	} {
		if errors.Is(err, lacks) {
			return snapshot.Register{ID: q.ID, Index: q.Index}, nil
		}
	}
	if err != nil {
		return snapshot.Register{}, err
	}
	at, size := q.span()
	if header, err := mad.ParseHeader(response); err != nil || header.Attr != q.attr() || len(response) < at+size {
		return snapshot.Register{}, fmt.Errorf("%w: it is no answer to a Get of %v", mad.ErrMalformed, q)
	}
	return snapshot.Register{ID: q.ID, Index: q.Index, Data: bytes.Clone(response[at : at+size])}, nil
}

// String names the reading for an error message.
func (q Query) String() string {
	if q.ID == generalInfo {
		return "GeneralInfo"
	}
	return fmt.Sprintf("register %#04x, index %d", q.ID, q.Index)
}
