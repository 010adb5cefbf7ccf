package umad

import (
	"encoding/binary"
	"math/bits"
	"runtime"
	"strings"
	"structs"
	"unsafe"

	"github.com/madstack/madstack/mad"
)

// This file mirrors <rdma/ib_user_mad.h>. Integers are in the host's byte
// order; big-endian fields are byte arrays.

const abiVersion = "5"

// An agentID numbers a registration on one open file.
type agentID uint32

// header is struct ib_user_mad_hdr.
type header struct {
	_            structs.HostLayout
	agent        agentID
	status       uint32 // 0 or ETIMEDOUT, whose value differs among architectures
	timeoutMS    uint32
	retries      uint32
	length       uint32
	qpn          [4]byte
	qkey         [4]byte // ignored: the kernel uses the sending QP's own
	lid          [2]byte
	sl           uint8
	pathBits     uint8
	hasGRH       uint8
	gidIndex     uint8
	hopLimit     uint8
	trafficClass uint8
	gid          [16]byte
	flowLabel    [4]byte
	pkeyIndex    uint16
	_            [6]byte
}

const headerSize = int(unsafe.Sizeof(header{}))

func headerTo(a *mad.Addr) header {
	h := header{sl: uint8(a.SL), pathBits: a.PathBits, pkeyIndex: a.PKeyIndex}
	binary.BigEndian.PutUint32(h.qpn[:], uint32(a.QP))
	binary.BigEndian.PutUint16(h.lid[:], uint16(a.LID))
	if g := &a.GRH; !g.GID.IsZero() {
		h.hasGRH, h.gid, h.gidIndex, h.hopLimit, h.trafficClass = 1, g.GID, g.LocalIndex, g.HopLimit, g.TrafficClass
		binary.BigEndian.PutUint32(h.flowLabel[:], g.FlowLabel)
	}
	return h
}

func (h *header) addr() mad.Addr {
	a := mad.Addr{
		LID: mad.LID(binary.BigEndian.Uint16(h.lid[:])), QP: mad.QPN(binary.BigEndian.Uint32(h.qpn[:])),
		SL: mad.SL(h.sl), PathBits: h.pathBits, PKeyIndex: h.pkeyIndex,
	}
	if h.hasGRH != 0 {
		a.GRH = mad.GRH{
			GID: h.gid, LocalIndex: h.gidIndex, HopLimit: h.hopLimit, TrafficClass: h.trafficClass,
			FlowLabel: binary.BigEndian.Uint32(h.flowLabel[:]),
		}
	}
	return a
}

// A frame is struct ib_user_mad. It has room for Omni-Path's larger MADs,
// because one that does not fit would block the queue for good.
type frame struct {
	_      structs.HostLayout
	header header
	data   [2048]byte
}

func (f *frame) bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(f)), unsafe.Sizeof(*f)) }

// registration is struct ib_user_mad_reg_req2.
type registration struct {
	_           structs.HostLayout
	id          agentID
	qpn         uint32
	class       uint8
	version     uint8
	_           uint16
	flags       uint32
	methods     methodMask
	oui         uint32
	rmppVersion uint8 // 0 shows every segment; 1 makes the kernel do RMPP
	_           [3]byte
}

// A methodMask is declared as two 64-bit words, but the kernel reads it as a bitmap of longs.
type methodMask [128 / bits.UintSize]uint

func maskOf(set mad.MethodSet) methodMask {
	var mask methodMask
	for i := range mask {
		first := i * bits.UintSize
		mask[i] = uint(set[first/64] >> (first % 64))
	}
	return mask
}

// An ioctl is a request, less the encoding that depends on the architecture.
type ioctl struct {
	in, out bool // whether the kernel reads, and writes, the argument
	group   uint8
	number  uint8
	size    uintptr
}

const rdmaGroup = 0x1b

var (
	ioctlUnregister = ioctl{in: true, group: rdmaGroup, number: 2, size: unsafe.Sizeof(agentID(0))}
	ioctlEnablePKey = ioctl{group: rdmaGroup, number: 3}
	ioctlRegister   = ioctl{in: true, out: true, group: rdmaGroup, number: 4, size: unsafe.Sizeof(registration{})}
)

func (c ioctl) code() uintptr { return c.codeOn(runtime.GOARCH) }

func (c ioctl) codeOn(arch string) uintptr {
	var none, in, out uintptr = 0, 1 << 30, 2 << 30
	if strings.HasPrefix(arch, "ppc") || strings.HasPrefix(arch, "mips") || strings.HasPrefix(arch, "sparc") {
		none, in, out = 1<<29, 4<<29, 2<<29
	}
	code := c.size<<16 | uintptr(c.group)<<8 | uintptr(c.number)
	if c.in {
		code |= in
	}
	if c.out {
		code |= out
	}
	if !c.in && !c.out {
		code |= none
	}
	return code
}
