// Package verbs manages reliable queue pairs and what they need: completion
// channels and queues, protection domains and memory regions.
//
// It runs over a [Device] from a provider: package ibverbs for an adapter, or
// package memory for tests. On either it promises three things.
//
//   - Each send, receive, read or write that was posted completes exactly once, even if its
//     QP is reset or closed first, for as long as its CQ is open.
//   - [CQ.Wait] returns one completion or an error. Arming the CQ, and reading
//     and acknowledging its events, are not the caller's business.
//   - [Context.Close] always finishes and frees everything. Closing a single
//     object that is still in use gives an [InUseError] that names its users.
//
// All methods are safe for concurrent use, and closing twice does nothing. The
// objects of one Context share a lock, which is never held while waiting: open
// a Context for each stream of work that must post and poll in parallel.
package verbs
