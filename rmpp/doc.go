// Package rmpp implements the Reliable Multi-Packet Protocol, which carries
// InfiniBand management messages that are longer than one 256-byte MAD.
//
// [Sender] and [Receiver] are state machines with no goroutine, clock or I/O,
// and both are driven the same way: give each arriving packet to Handle, call
// Expire when Deadline has passed, and after either send what Next writes.
// Package mad does this for every transfer; most programs need this package
// only for its errors.
//
// Both ends work with Linux's. Between themselves they repair a loss in one
// round trip, because the receiver repeats its ACK when it sees a gap and the
// sender takes an ACK that opens no window as a request for the next segment.
package rmpp
