package linkctl

import (
	"errors"
	"fmt"

	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

// A Limit is the most lanes and the highest speed at which a link may train. The
// lower ones stay enabled, so that it can fall back. A zero field changes nothing.
type Limit struct {
	Width wire.Width
	Speed wire.Speed
}

// These lift a limit, at both ends of the link.
const (
	AllWidths wire.Width = 0xff
	AllSpeeds wire.Speed = 0xff
)

// noExtendedSpeeds is how LinkSpeedExtEnabled says none, since zero there means no change.
const noExtendedSpeeds = 30

// lifted returns the part of l that takes nothing away.
func (l Limit) lifted() (lifted Limit) {
	if l.Width == AllWidths {
		lifted.Width = AllWidths
	}
	if l.Speed == AllSpeeds {
		lifted.Speed = AllSpeeds
	}
	return lifted
}

// check returns why p cannot take the limit, as the end of a sentence about it.
func (l Limit) check(p *snapshot.Port) error {
	speeds := p.Speeds()
	limitsWidth, limitsSpeed := l.Width != l.lifted().Width, l.Speed != l.lifted().Speed
	switch {
	case limitsWidth && p.Info.LinkWidthSupported&l.Width == 0:
		return fmt.Errorf("does not support %v, only %v", l.Width, p.Info.LinkWidthSupported)
	case limitsSpeed && !speeds.Supported.Has(l.Speed):
		return fmt.Errorf("does not support %v, only %v", l.Speed, speeds.Supported)
	case limitsSpeed && l.Speed < wire.XDR && speeds.Enabled.Has(wire.XDR):
		return errors.New("has XDR enabled, and turning that off is not supported")
	case p.Peer == nil || p.Peer.Info == nil:
		return nil
	case limitsWidth && l.widths(p.Peer.Info.LinkWidthEnabled)&p.Info.LinkWidthSupported == 0:
		return fmt.Errorf("would share no width with its peer, which has %v enabled", p.Peer.Info.LinkWidthEnabled)
	}
	common := speeds.Supported & p.Peer.Speeds().Enabled
	if slowest := (common & -common).Fastest(); limitsSpeed && (common == 0 || slowest > l.Speed) {
		return fmt.Errorf("would share no speed with its peer, which has %v enabled", p.Peer.Speeds().Enabled)
	}
	return nil
}

// widths returns those of a set that the limit allows.
func (l Limit) widths(set wire.Width) wire.Width {
	for l.Width != AllWidths && set.Widest().Lanes() > l.Width.Lanes() {
		set &^= set.Widest()
	}
	return set
}

// put writes the limit into a PortInfo that is to be Set, given the one of the port's end port.
func (l Limit) put(set, endPort *wire.PortInfo) {
	if l.Width != 0 {
		set.LinkWidthEnabled = l.widths(set.LinkWidthSupported)
	}
	if l.Speed == wire.SpeedUnknown {
		return
	}
	var allowed wire.PortInfo
	allowed.SetSpeed(min(l.Speed, wire.XDR), &allowed)
	set.LinkSpeedEnabled = allowed.LinkSpeedEnabled & set.LinkSpeedSupported
	supported := set.Speeds(endPort).Supported
	if supported.Fastest() >= wire.FDR {
		if set.LinkSpeedExtEnabled = allowed.LinkSpeedExtEnabled & set.LinkSpeedExtSupported; set.LinkSpeedExtEnabled == 0 {
			set.LinkSpeedExtEnabled = noExtendedSpeeds
		}
	}
	if supported.Has(wire.XDR) {
		set.LinkSpeedExtEnabled2 = allowed.LinkSpeedExtEnabled2 & set.LinkSpeedExtSupported2
	}
}

// verify returns how a port that was read back differs from what the limit asked for.
func (l Limit) verify(p *snapshot.Port) error {
	width, speed := l.Width, l.Speed
	if width == AllWidths {
		width = p.Supported.Width
	}
	if speed == AllSpeeds {
		speed = p.Supported.Speed
	}
	switch speeds := p.Speeds(); {
	case width != 0 && p.Info.LinkWidthEnabled.Widest() != width, speed != 0 && speeds.Enabled.Fastest() != speed:
		return fmt.Errorf("has %v and %v enabled, which is not what was set: the subnet manager may force its own widths and speeds",
			p.Info.LinkWidthEnabled, speeds.Enabled)
	case p.State > mad.PortDown && (l.Width != l.lifted().Width && p.Rate.Width != width || l.Speed != l.lifted().Speed && p.Rate.Speed != speed):
		return fmt.Errorf("trained at %v, which is not what was asked for", p.Rate)
	}
	return nil
}
