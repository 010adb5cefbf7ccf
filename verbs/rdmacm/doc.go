// Package rdmacm connects reliable queue pairs through the Linux kernel's
// connection manager, by IP address and port. It talks to any rdma_cm program,
// works while ib_cm is loaded, and needs neither cgo nor root.
//
// One side calls [Listen], [Listener.Next] and then [Request.Accept] or
// [Request.Reject]. The other calls [Resolve] and [Route.Connect].
//
// The caller owns its queue pair (QP) on either side, as with package cm, whose
// parameters and errors this package shares. It makes the QP on [Path.Device],
// and passes, for a QP of package verbs:
//
//	cm.Params{QP: qp.Number(), Prepare: qp.Connect}
//
// Private data has no length on the wire, so it arrives padded with zeros.
//
// Each Listener, Route, Request and Conn holds one file descriptor, and waits
// in the runtime's poller.
//
// It has run on Soft-RoCE, and never on InfiniBand hardware. It does not support iWARP.
package rdmacm
