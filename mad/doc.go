// Package mad sends and answers InfiniBand management datagrams (MADs).
//
// A [Service] runs over a [Transport], which is one local port: real, from
// package umad, or simulated. It tracks each request, retries it, segments and
// reassembles by RMPP, discards duplicate and late responses, and completes
// every call exactly once. There are four ways to send:
//
//   - [Service.Do] waits for the whole response.
//   - [Service.Stream] reads a long response while it arrives.
//   - A [Pipeline] keeps many requests in flight from one goroutine.
//   - [Service.Send] awaits nothing.
//
// [Service.Handle] serves incoming requests.
//
// A response comes in a [Buf], which the caller owns and must release.
// [Service.Close] reports those that never were. Every []byte parameter is
// only borrowed, unless its doc says that the callee owns it.
//
// Packages qp0, qp1 and sa give typed calls on top of this one.
package mad
