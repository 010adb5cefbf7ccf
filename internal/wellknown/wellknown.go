// Package wellknown holds the fixed numbers that several packages need and none exports.
package wellknown

const (
	// QKey is the Q_Key of every QP1, and the only one with which umad can send.
	QKey = 0x80010000
	// SAGUID addresses the SA, under the subnet prefix, where a GRH is needed.
	SAGUID = 0x0200000000000002
	// MellanoxOUI is the vendor ID of Mellanox, and so of NVIDIA's adapters and switches.
	MellanoxOUI = 0x0002c9
)
