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
// When a connection breaks, the side that dialed asks the SA for another path
// and reconnects, and the [Listener] hands the new connection to the Endpoint
// that had the old one. Both callers keep their Endpoint and every message that
// it has received. A [FlushedError] gives back the sends that were in flight.
//
// Both sides must use this package. It has not run on InfiniBand hardware.
package endpoint
