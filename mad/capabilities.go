package mad

// Capabilities say what a link can do beyond the rules of every [Transport].
// The zero value describes a Linux port, and is safe on any link.
type Capabilities struct {
	// Lossless marks a link that loses no packet on its way to a peer that still
	// runs, as ibsim's. RMPP then repeats a segment only when asked, and gives up
	// in silence: ibsim loses the last ACK of a client that exits, and would give
	// the repeat to the next client in its slot.
	Lossless bool
}

// A CapableTransport is a [Transport] that declares what its link can do. A
// wrapper that takes none of it away should pass on [CapabilitiesOf] the
// transport beneath.
type CapableTransport interface {
	Transport
	// Capabilities gives the same answer for as long as the transport lives.
	Capabilities() Capabilities
}

// CapabilitiesOf returns what t declares, or the zero value if it is no [CapableTransport].
func CapabilitiesOf(t Transport) Capabilities {
	if capable, ok := t.(CapableTransport); ok {
		return capable.Capabilities()
	}
	return Capabilities{}
}
