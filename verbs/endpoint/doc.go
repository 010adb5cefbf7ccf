// Package endpoint sends messages over a reliable connection that survives the
// loss of a port.
//
// An [Endpoint] owns one queue pair (QP) on one local [Port] at a time. Each
// call that ends something says what it keeps:
//
//	Dial, Accept   Idle to Connected
//	Disconnect     to Disconnected; the QP is in the error state, and kept
//	Reset          Disconnected to Idle; the same QP can connect again
//	Close          to Closed; the QP and all that served it are freed
//
// [Endpoint.DialIP] and [ListenIP] connect through the kernel's connection
// manager, as any user of a normal Linux host can. [Endpoint.Dial] and [Listen]
// connect through package cm's.
//
// When a connection breaks, the side that dialed reconnects by another path,
// which it resolved beforehand, and the [Listener] hands the new connection to
// the Endpoint that had the old one. Both callers keep their Endpoint and every
// message that it has received. A [FlushedError] gives back the sends in flight.
//
// Both sides must use this package. It has not run on InfiniBand hardware.
package endpoint
