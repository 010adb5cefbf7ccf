package sim

import (
	"fmt"

	"github.com/madstack/madstack/fabric"
)

// LinkDown pulls the cable out of a port of node, which is named as for
// [Fabric.Attach]. Both ends go Down and stay so until [Fabric.LinkUp]. A switch
// at either end sets PortStateChange and sends trap 128 to its subnet manager.
//
// The error wraps [fabric.ErrNotFound] if there is no such node, port or cable.
func (f *Fabric) LinkDown(node string, port uint8) error {
	if err := f.setUnplugged(node, port, true); err != nil {
		return fmt.Errorf("take a simulated link down: %w", err)
	}
	return nil
}

// LinkUp puts back the cable that [Fabric.LinkDown] pulled, from either end.
// Unless a manager has disabled one of them, both ends train to Init, which
// switches report in the same way. A cable that is in place is left alone.
func (f *Fabric) LinkUp(node string, port uint8) error {
	if err := f.setUnplugged(node, port, false); err != nil {
		return fmt.Errorf("bring a simulated link up: %w", err)
	}
	return nil
}

func (f *Fabric) setUnplugged(name string, number uint8, unplugged bool) error {
	model, err := f.find(name)
	if err != nil {
		return err
	}
	n := f.nodes[model.Node]
	if n == nil {
		return fmt.Errorf("%w: %v", fabric.ErrNotFound, model)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	p := n.port(uint32(number))
	switch {
	case f.closed:
		return errGone
	case p == nil || p.peer == nil:
		return fmt.Errorf("%w: a cable on port %d of %q", fabric.ErrNotFound, number, n.model.Description)
	case p.unplugged != unplugged:
		p.unplugged, p.peer.unplugged = unplugged, unplugged
		p.retrain()
	}
	return nil
}
