package rdmacm

import (
	"structs"
	"unsafe"
)

// This file mirrors rdma/rdma_user_cm.h. All padding is spelled out, so the
// layout is the same on every architecture.

type command uint32

const (
	cmdCreateID     command = 0
	cmdDestroyID    command = 1
	cmdResolveRoute command = 4
	cmdConnect      command = 6
	cmdListen       command = 7
	cmdAccept       command = 8
	cmdReject       command = 9
	cmdDisconnect   command = 10
	cmdInitQPAttr   command = 11
	cmdGetEvent     command = 12
	cmdMigrateID    command = 18
	cmdQuery        command = 19
	cmdBind         command = 20
	cmdResolveAddr  command = 21
)

// What cmdQuery can ask for.
const (
	queryAddr = 0
	queryGID  = 2
)

const (
	qpTypeRC = 2

	stateInit = 1
	stateRTR  = 2
	stateRTS  = 3

	familyIPv4 = 2
	familyIPv6 = 10
	sizeIPv4   = 16
	sizeIPv6   = 28
)

// A handle is the kernel's number for one end of a connection, or a listener.
type handle uint32

// A sockaddr is a sockaddr_storage.
type sockaddr [128]byte

type header struct {
	_       structs.HostLayout
	cmd     command
	in, out uint16
}

type createID struct {
	_             structs.HostLayout
	uid, response uint64
	ps            uint16
	qpType        uint8
	_             [5]byte
}

type destroyID struct {
	_        structs.HostLayout
	response uint64
	id       handle
	_        uint32
}

type migrateID struct {
	_        structs.HostLayout
	response uint64
	id       handle
	fd       uint32
}

type bind struct {
	_        structs.HostLayout
	id       handle
	addrSize uint16
	_        uint16
	addr     sockaddr
}

type listen struct {
	_       structs.HostLayout
	id      handle
	backlog uint32
}

type resolveAddr struct {
	_                structs.HostLayout
	id               handle
	timeoutMS        uint32
	srcSize, dstSize uint16
	_                uint32
	srcAddr, dstAddr sockaddr
}

type resolveRoute struct {
	_         structs.HostLayout
	id        handle
	timeoutMS uint32
}

type query struct {
	_        structs.HostLayout
	response uint64
	id       handle
	option   uint32
}

type queryAddrResp struct {
	_                structs.HostLayout
	nodeGUID         [8]byte
	portNum          uint8
	_                [7]byte
	srcAddr, dstAddr sockaddr
	_                [8]byte
}

type connParam struct {
	_                  structs.HostLayout
	qpNum              uint32
	_                  uint32
	privateData        [256]byte
	privateDataLen     uint8
	srq                uint8
	responderResources uint8
	initiatorDepth     uint8
	flowControl        uint8
	retryCount         uint8
	rnrRetryCount      uint8
	valid              uint8
}

type connect struct {
	_         structs.HostLayout
	connParam connParam
	id        handle
	_         [12]byte
}

type accept struct {
	_         structs.HostLayout
	uid       uint64
	connParam connParam
	id        handle
	_         [12]byte
}

type reject struct {
	_              structs.HostLayout
	id             handle
	privateDataLen uint8
	_              [3]byte
	privateData    [256]byte
}

type disconnect struct {
	_  structs.HostLayout
	id handle
}

type initQPAttr struct {
	_        structs.HostLayout
	response uint64
	id       handle
	qpState  uint32
}

type getEvent struct {
	_        structs.HostLayout
	response uint64
}

type event struct {
	_      structs.HostLayout
	uid    uint64
	id     handle
	event  eventKind
	status int32
	param  connParam
	_      [44]byte
}

type globalRoute struct {
	_                                 structs.HostLayout
	dgid                              [16]byte
	flowLabel                         uint32
	sgidIndex, hopLimit, trafficClass uint8
	_                                 uint8
}

type ahAttr struct {
	_                                     structs.HostLayout
	grh                                   globalRoute
	dlid                                  uint16
	sl, srcPathBits, staticRate, isGlobal uint8
	_                                     [2]byte
}

type qpAttr struct {
	_                                    structs.HostLayout
	_                                    [12]byte
	pathMTU                              uint32
	_                                    [8]byte
	rqPSN, sqPSN, destQPNum              uint32
	_                                    uint32
	ahAttr                               ahAttr
	_                                    [52]byte
	pkeyIndex                            uint16
	_                                    [4]byte
	maxRdAtomic, maxDestRdAtomic         uint8
	_                                    uint8
	portNum, timeout, retryCnt, rnrRetry uint8
	_                                    [7]byte
}

// bytesOf lends the memory of one of this file's types.
func bytesOf[T any](v *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v))
}
