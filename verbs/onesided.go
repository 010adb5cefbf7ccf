package verbs

import (
	"errors"
	"fmt"
)

// A Remote is a place in a peer's region. The peer gets it from [Region.Remote],
// and passes it on in a message or in a connection's private data.
type Remote struct {
	Address uint64
	Key     uint32
}

// Remote returns the name by which peers read or write the region from offset on.
func (r *Region) Remote(offset int) Remote {
	return Remote{r.info.Address + uint64(offset), r.info.RemoteKey}
}

// A OneSidedDevice is a [Device] that also has RDMA reads, RDMA writes and
// immediate data. On any other, posting them gives [errors.ErrUnsupported].
//
// Its PollCQ also sets Immediate and HasImmediate for a successful receive, and
// sets Op to [OpRecvWrite] if a write consumed the receive.
type OneSidedDevice interface {
	Device
	// PostRequests is ibv_post_send of a list, which it only borrows. On an error,
	// the requests before the one at fault have been posted.
	PostRequests(QPHandle, []Request) (posted int, err error)
}

// A Request is work for a send queue, as a [OneSidedDevice] takes it.
type Request struct {
	Work
	Op           Op     // OpSend, OpWrite or OpRead
	Remote       Remote // of a write or a read
	Immediate    uint32 // in the host's byte order
	HasImmediate bool   // never with OpRead
}

// A Transfer is a send, a write or a read for [QP.Post]. Its fields are the
// arguments of the method that posts such work alone.
type Transfer struct {
	ID             WorkID
	Op             Op // OpSend, OpWrite or OpRead
	Region         *Region
	Offset, Length int
	Remote         Remote // of a write or a read
	Immediate      uint32
	HasImmediate   bool // never with OpRead
}

var errNotOneSided = fmt.Errorf("%w: the device has no RDMA reads, writes or immediate data", errors.ErrUnsupported)

// Post posts transfers in order, with one call on the device, which costs less
// than a call for each. It stops at the first that is refused, and returns how
// many were posted: each of those will complete.
func (qp *QP) Post(transfers ...Transfer) (posted int, err error) {
	return qp.postTransfers("Post", transfers)
}

// PostWrite copies length bytes of region from offset into the peer's memory,
// and is otherwise like [QP.PostSend]. The peer needs no receive and gets no
// completion, but has the bytes before it receives any later send.
//
// The peer's region must allow [RemoteWrite], be in its QP's PD and hold the
// whole range. If not, the write completes with [StatusRemoteAccess] and both
// QPs fail. An empty write touches no memory, so its Remote is not checked.
func (qp *QP) PostWrite(id WorkID, region *Region, offset, length int, to Remote) error {
	return qp.postOne("PostWrite", Transfer{ID: id, Op: OpWrite, Region: region, Offset: offset, Length: length, Remote: to})
}

// PostRead copies length bytes of the peer's memory into region at offset. It is
// like [QP.PostWrite], but needs [RemoteRead]. Work that is posted later may
// start sooner, so wait for the completion before changing the peer's bytes.
func (qp *QP) PostRead(id WorkID, region *Region, offset, length int, from Remote) error {
	return qp.postOne("PostRead", Transfer{ID: id, Op: OpRead, Region: region, Offset: offset, Length: length, Remote: from})
}

// PostWriteImmediate is a [QP.PostWrite] that tells the peer. It consumes one of
// the peer's receives, which may be empty, and leaves that buffer alone. The
// receive completes as an [OpRecvWrite], with immediate and the length written.
func (qp *QP) PostWriteImmediate(id WorkID, region *Region, offset, length int, to Remote, immediate uint32) error {
	return qp.postOne("PostWriteImmediate", Transfer{
		ID: id, Region: region, Offset: offset, Length: length, Op: OpWrite, Remote: to, Immediate: immediate, HasImmediate: true,
	})
}

// PostSendImmediate is a [QP.PostSend] that also puts immediate in the peer's completion.
func (qp *QP) PostSendImmediate(id WorkID, region *Region, offset, length int, immediate uint32) error {
	return qp.postOne("PostSendImmediate", Transfer{
		ID: id, Region: region, Offset: offset, Length: length, Op: OpSend, Immediate: immediate, HasImmediate: true,
	})
}
