// Package ibsimwire lays out the messages of ibsim's socket protocol, for both
// of its ends.
//
// Every socket is an abstract unix datagram socket. The simulator binds
// [ControlSocket] and one [SlotSocket] for each of [MaxClients] slots. A client
// binds [ClientSocket] and sends [Connect]; the simulator picks a slot and
// connects its socket to the client's. Each [Control] is answered, in order, by
// one of the same type or of type [Refused]. MADs travel between the client's
// socket and the slot's, each after an [Envelope]. A datagram of the wrong size
// is ignored; clients send empty ones to learn whether the simulator is alive.
//
// Our own two ends add to the protocol: see [Dialect].
package ibsimwire

import "fmt"

// DefaultName is the socket prefix that ibsim uses without IBSIM_SOCKNAME.
const DefaultName = "sim"

// MaxName is the length of the longest prefix whose socket names all fit in a sockaddr_un.
const MaxName = 107 - len("@:ctl2147483647\x00")

// MaxClients is how many slots ibsim has.
const MaxClients = 10

// A Slot is the simulator's number for a client, from 0.
type Slot uint32

// A ClientID names a client's sockets. It is positive; C clients use their process ID.
type ClientID int32

// ControlSocket returns the address, for package net, that takes control messages.
func ControlSocket(name string) string { return abstract("%s:ctl", name) }

// SlotSocket returns the address that takes the MADs of a slot's client.
func SlotSocket(name string, slot Slot) string { return abstract("%s:out%d", name, slot) }

// ClientControlSocket returns the address from which a client sends control messages.
func ClientControlSocket(name string, id ClientID) string { return abstract("%s:ctl%d", name, id) }

// ClientSocket returns the address at which a client receives MADs.
func ClientSocket(name string, id ClientID) string { return abstract("%s:in%d", name, id) }

// abstract keeps the closing NUL, which ibsim counts as part of a name.
func abstract(format string, args ...any) string { return "@" + fmt.Sprintf(format, args...) + "\x00" }
