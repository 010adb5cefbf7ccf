// Package sa is both ends of subnet administration (SA): the database through
// which a subnet manager tells hosts about nodes, paths, groups and services.
//
// A [Client] asks. [Get] returns one record and [Table] yields many while they
// still arrive. Conditions such as wire.Path.DLID.Is(lid) select them.
//
// [Client.Join], [Client.Register] and [Client.Subscribe] return handles that
// the client keeps alive, restores when the subnet manager moves or restarts,
// and undoes on Close.
//
// A [Watch] follows ports, groups and links, and a [PathCache] remembers paths.
// Both say when notices may have been lost and then catch up, and both poll
// where another agent owns the port's Reports.
//
// A [Server] answers, from the [Subnet] that its subnet manager publishes.
package sa
