package verbs

import (
	"context"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/qp1/cm"
)

// A Device is an adapter that a provider has opened. Its methods mirror
// libibverbs one for one and protect against nothing: programs use a [Context].
//
// Errors match a [syscall.Errno] under [errors.Is]. A Context makes one call at
// a time, except that one WaitEvent for each channel runs beside the others.
type Device interface {
	// PortState is ibv_query_port.
	PortState(port uint8) (mad.PortState, error)

	// CreateChannel is ibv_create_comp_channel.
	CreateChannel() (ChannelHandle, error)
	// DestroyChannel gives EBUSY while a CQ uses the channel.
	DestroyChannel(ChannelHandle) error
	// WaitEvent returns nil once the channel holds an event, at once if it does
	// already, or ctx's error. It consumes nothing, may return nil spuriously,
	// and parks the goroutine, not a thread.
	WaitEvent(ctx context.Context, channel ChannelHandle) error
	// GetEvent is ibv_get_cq_event without blocking: it gives EAGAIN for no event.
	GetEvent(ChannelHandle) (CQHandle, error)
	// AckEvent acknowledges one event that GetEvent returned.
	AckEvent(CQHandle) error

	// CreateCQ makes a CQ of at least size entries. The channel may be zero.
	CreateCQ(size int, channel ChannelHandle) (CQHandle, error)
	// DestroyCQ gives EBUSY while a QP uses the CQ. It discards unread events,
	// and may hang if an event was read but not acknowledged.
	DestroyCQ(CQHandle) error
	// ArmCQ asks for one event, when the next completion is added.
	ArmCQ(CQHandle) error
	// PollCQ takes the oldest completion, if any. Only ID, Status and, for a
	// successful receive, Length need be set.
	PollCQ(CQHandle) (completion Completion, ok bool, err error)

	// CreatePD is ibv_alloc_pd.
	CreatePD() (PDHandle, error)
	// DestroyPD gives EBUSY while a QP or a region uses the PD.
	DestroyPD(PDHandle) error

	// CreateRegion allocates size zeroed bytes that the adapter may keep using,
	// and registers them for local writes and for access.
	CreateRegion(pd PDHandle, size int, access Access) (RegionInfo, error)
	// DestroyRegion deregisters the region and frees its bytes.
	DestroyRegion(RegionHandle) error

	// CreateQP makes a reliable QP in RESET, all of whose work is signalled.
	CreateQP(pd PDHandle, sendCQ, recvCQ CQHandle, maxSend, maxRecv int) (QPHandle, mad.QPN, error)
	// DestroyQP flushes nothing, and may discard the QP's completions.
	DestroyQP(QPHandle) error
	// ModifyQP moves the QP to a state, reading only that state's part of attrs.
	// INIT allows remote reads and writes. RTR sets an RNR timer of 0.64 ms.
	ModifyQP(qp QPHandle, to State, attrs cm.QPAttrs) error
	// QPState is ibv_query_qp.
	QPState(QPHandle) (State, error)
	// PostSend is ibv_post_send of a SEND.
	PostSend(QPHandle, Work) error
	// PostRecv is ibv_post_recv.
	PostRecv(QPHandle, Work) error

	// Close is ibv_close_device.
	Close() error
}

// Handles name a [Device]'s objects. None is zero.
type (
	// A ChannelHandle names a completion channel.
	ChannelHandle uint64
	// A CQHandle names a completion queue.
	CQHandle uint64
	// A PDHandle names a protection domain.
	PDHandle uint64
	// A RegionHandle names a memory region.
	RegionHandle uint64
	// A QPHandle names a queue pair.
	QPHandle uint64
)

// RegionInfo is a [Device]'s description of a new region.
type RegionInfo struct {
	Handle    RegionHandle
	Bytes     []byte
	Address   uint64 // of the first byte, as peers name it
	RemoteKey uint32
}

// Work is a send or a receive as a [Device] takes it. Length may be zero, and
// Offset may then be the region's size.
type Work struct {
	ID             WorkID
	Region         RegionHandle
	Offset, Length int
}

// Access is what peers may do to a region. Its bits are libibverbs's.
type Access uint8

// The kinds of remote access.
const (
	RemoteWrite Access = 1 << 1
	RemoteRead  Access = 1 << 2
)
