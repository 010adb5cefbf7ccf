package sim

import (
	"fmt"

	"github.com/madstack/madstack/internal/registers"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
	"github.com/madstack/madstack/qp1/pm"
)

// LinkDown pulls the cable out of a port of node, which is named as for
// [Fabric.Attach]. Both ends go Down, count that in [pm.LinkDowned], and stay so
// until [Fabric.LinkUp]. A switch at either end sets PortStateChange and sends
// trap 128 to its subnet manager.
//
// The error wraps fabric.ErrNotFound if there is no such node, port or cable.
func (f *Fabric) LinkDown(node string, port uint8) error {
	return f.changeCable("take a simulated link down", node, port, unplug)
}

// LinkUp puts back the cable that [Fabric.LinkDown] pulled, from either end.
// Unless a manager has disabled one of them, both ends train to Init, which
// switches report in the same way. A cable that is in place is left alone.
func (f *Fabric) LinkUp(node string, port uint8) error {
	return f.changeCable("bring a simulated link up", node, port, plug)
}

func unplug(p *port) error {
	if p.info.State != mad.PortDown {
		p.tally(pm.LinkDowned).base++
		p.peer.tally(pm.LinkDowned).base++
		for _, end := range [...]*port{p, p.peer} {
			end.node.vendor.replace(end.number, registers.LinkDown{Local: registers.ReasonUnplugged}.Register())
		}
	}
	p.setUnplugged(true)
	return nil
}

func plug(p *port) error {
	p.setUnplugged(false)
	return nil
}

func (p *port) setUnplugged(unplugged bool) {
	if p.unplugged != unplugged {
		p.unplugged, p.peer.unplugged = unplugged, unplugged
		p.retrain()
	}
}

// Degrade makes a cable run at rate, which both its ends must have enabled; its
// first rate repairs it. The link keeps its state, so a test need not wait for
// the subnet manager, which a switch at either end tells by trap 128.
func (f *Fabric) Degrade(node string, number uint8, rate wire.LinkRate) error {
	return f.changeCable("degrade a simulated link", node, number, func(p *port) error {
		here, there := p.cable, p.peer.cable
		p.cable, p.peer.cable = rate, rate
		if best, ok := negotiate(p, p.peer); !ok || best != rate || rate.Speed == wire.SpeedUnknown {
			p.cable, p.peer.cable = here, there
			return fmt.Errorf("the link on port %d of %q cannot run at %q", number, p.node.model.Description, rate)
		}
		for _, end := range [...]*port{p, p.peer} {
			if end.info.State != mad.PortDown {
				end.runAt(rate)
				end.reportChange()
			}
		}
		return nil
	})
}
