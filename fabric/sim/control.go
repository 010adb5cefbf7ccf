package sim

import (
	"fmt"

	"github.com/madstack/madstack/fabric"
)

// Silence makes node, which is named as for [Fabric.Attach], drop every MAD
// addressed to it and send no traps, or ends that. Its links stay up, and a
// switch goes on forwarding.
func (f *Fabric) Silence(node string, silent bool) error {
	return f.changeNode("silence a simulated node", node, func(p *port) error {
		p.node.silent = silent
		return nil
	})
}

// IgnoreLIDRoutedSMPs makes the agent of node answer SMPs by directed route only, as some XDR devices do.
func (f *Fabric) IgnoreLIDRoutedSMPs(node string) error {
	return f.changeNode("make a simulated node ignore LID-routed SMPs", node, func(p *port) error {
		p.node.directedOnly = true
		return nil
	})
}

// changeNode calls change, under the lock, on the end port that name means.
func (f *Fabric) changeNode(action, name string, change func(*port) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", action, err)
		}
	}()
	model, err := f.find(name)
	if err != nil {
		return err
	}
	p := f.portOf(model)
	if p == nil {
		return fmt.Errorf("%w: %v", fabric.ErrNotFound, model)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return errGone
	}
	return change(p)
}

// changePort is changeNode for the port with the given number.
func (f *Fabric) changePort(action, name string, number uint8, change func(*port) error) error {
	return f.changeNode(action, name, func(end *port) error {
		p := end.node.port(uint32(number))
		if p == nil {
			return fmt.Errorf("%w: port %d of %q", fabric.ErrNotFound, number, end.node.model.Description)
		}
		return change(p)
	})
}

// changeCable is changePort for a port that has a cable.
func (f *Fabric) changeCable(action, name string, number uint8, change func(*port) error) error {
	return f.changePort(action, name, number, func(p *port) error {
		if p.peer == nil {
			return fmt.Errorf("%w: a cable on port %d of %q", fabric.ErrNotFound, number, p.node.model.Description)
		}
		return change(p)
	})
}
