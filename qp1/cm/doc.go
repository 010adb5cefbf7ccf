// Package cm is a connection manager: it sets up reliable connections between
// queue pairs, and finds datagram services, as Linux's ib_cm and rdma_cm do.
//
// The caller owns its queue pair (QP) on either side. This package never
// creates, modifies or destroys one. It takes the QP's number, and at the right
// moment hands [Params].Prepare the attributes for INIT, RTR and RTS.
//
// One side calls [Manager.Listen], [Listener.Next] and then [Request.Accept] or
// [Request.Reject]; the other calls [Manager.Dial]. Either ends the connection
// with [Conn.Disconnect]. To talk to an rdma_cm program, see [IPHeader].
//
// Private data has no length on the wire, so it arrives padded with zeros.
//
// It has run against Linux's CM over Soft-RoCE, and never on InfiniBand hardware.
package cm
