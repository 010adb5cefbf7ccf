// Package fabric models an InfiniBand subnet: its nodes, their ports and the
// cables between them.
//
// A [Topology] is found with [Discover] or [FromSA], read from a file with
// [Read], generated with [FatTree], or built with [Topology.AddNode] and
// [Connect]. [Write] saves it, and [WriteDOT] draws it.
//
// A node's identity is its GUID.
// People also call it by LID, GID or description, which [Topology.Find] and
// [ParseName] understand.
package fabric
