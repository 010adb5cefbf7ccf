// Package rdmanet gives a [net.Conn] and a [net.Listener] over RDMA, so that
// net/http and anything else made for TCP can use an adapter unchanged. Both
// sides must use this package.
//
// It connects through the kernel's connection manager and needs no root. An
// address is "host:port", where the host has the IP address of an IPoIB or RoCE
// interface. Data moves through libibverbs, so build with
//
//	go build -tags ibverbs
//
// Without the tag, [Dial] and [Listen] fail with [errors.ErrUnsupported].
//
// A connection has deadlines, a CloseWrite method, and the errors of package
// net: [io.EOF], or a [*net.OpError] around one of these.
//
//	net.ErrClosed           this side was closed
//	os.ErrDeadlineExceeded  a deadline passed; the connection is still good
//	syscall.ECONNREFUSED    nothing listens there, or it turned us away
//	syscall.ECONNRESET      the peer was killed, or has closed and we wrote
//	syscall.ETIMEDOUT       the peer's host or link is dead
//	syscall.EPIPE           a Write after CloseWrite
//
// Each side locks 480 KiB of memory until Close. Write waits while the peer
// holds 256 KiB unread, or as little as half of that if the writes were small.
// Close returns once the peer's adapter has all that was written, so a program
// may exit straight after it. It gives up after 10 seconds, with an error.
//
// Each side probes the other's adapter every 5 seconds. So a dead host or link
// is noticed within that time plus the time that the adapter's retries take.
//
// It has run on Soft-RoCE, and never on InfiniBand hardware.
package rdmanet
