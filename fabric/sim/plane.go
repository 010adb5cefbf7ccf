package sim

// firstPlane returns the end port behind which p's host listens. The planes of
// an XDR port share its GUID, and the host sees them as one port.
func (p *port) firstPlane() *port {
	if p.device != nil {
		return p
	}
	for i := 1; i < int(p.number); i++ {
		if first := &p.node.ports[i]; first.peer != nil && first.guid() == p.guid() {
			return first
		}
	}
	return p
}
