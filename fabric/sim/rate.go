package sim

import (
	"cmp"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/mad/wire"
)

// The values of PortInfo's enabled fields that are commands, not sets.
const (
	allWidths         = 255
	allSpeeds         = 15
	noExtendedSpeeds  = 30
	allExtendedSpeeds = 31
)

var widestFirst = [...]wire.Width{wire.Width12x, wire.Width8x, wire.Width4x, wire.Width2x, wire.Width1x}

// typicalRate stands in for the ports of a node whose rate the topology does not give.
func typicalRate(model *fabric.Node) wire.LinkRate {
	rate := wire.LinkRate{Width: wire.Width4x, Speed: wire.SDR}
	for i := range model.Ports {
		rate.Speed = max(rate.Speed, model.Ports[i].Rate.Speed)
	}
	return rate
}

// fitRates makes p support, and enable, what the model says that it can do.
func (p *port) fitRates(model *fabric.Port, typical wire.LinkRate) {
	p.cable = cmp.Or(model.Rate, model.Supported, typical)
	info, end := &p.info, &p.endPort().info

	fastest := max(p.cable.Speed, model.Supported.Speed)
	info.SetSpeed(fastest, end)
	if fastest == wire.FDR10 || p.cable.Speed == wire.FDR10 {
		p.mellanox.SetSpeed(wire.FDR10)
		p.mellanox.LinkSpeedActive = 0
	}

	widths := p.cable.Width | model.Supported.Width
	for _, w := range widestFirst {
		narrower := w.Lanes() < max(p.cable.Width.Lanes(), model.Supported.Width.Lanes())
		if narrower && (w != wire.Width2x || fastest >= wire.HDR) {
			widths |= w
		}
	}
	info.LinkWidthSupported, info.LinkWidthEnabled, info.LinkWidthActive = widths, widths, p.cable.Width
	if widths&wire.Width2x != 0 {
		end.CapabilityMask |= wire.CapHasMask2
		end.CapabilityMask2 |= wire.Cap2Width2x
	}
	if fastest >= wire.HDR {
		end.CapabilityMask |= wire.CapHasMask2
		end.CapabilityMask2 |= wire.Cap2PortInfoExtended
	}
}

// runAt makes rate the active one.
func (p *port) runAt(rate wire.LinkRate) {
	var at wire.PortInfo
	at.SetSpeed(rate.Speed, &at)
	p.info.LinkWidthActive, p.info.LinkSpeedActive = rate.Width, at.LinkSpeedActive
	p.info.LinkSpeedExtActive, p.info.LinkSpeedExtActive2 = at.LinkSpeedExtActive, at.LinkSpeedExtActive2

	var mellanox wire.MellanoxPortInfo
	mellanox.SetSpeed(rate.Speed)
	p.mellanox.LinkSpeedActive = mellanox.LinkSpeedActive
}

func (p *port) enabledSpeeds() wire.SpeedSet {
	return p.mellanox.Refine(p.info.Speeds(&p.endPort().info)).Enabled
}

// negotiate returns the best rate that the cable carries and both ends have enabled.
func negotiate(a, b *port) (rate wire.LinkRate, ok bool) {
	widths := a.info.LinkWidthEnabled & b.info.LinkWidthEnabled
	for _, w := range widestFirst {
		if widths&w != 0 && w.Lanes() <= min(a.cable.Width.Lanes(), b.cable.Width.Lanes()) {
			rate.Width = w
			break
		}
	}
	speeds, limit := a.enabledSpeeds()&b.enabledSpeeds(), min(a.cable.Speed, b.cable.Speed)
	rate.Speed = limit
	for rate.Speed != wire.SpeedUnknown && !speeds.Has(rate.Speed) {
		rate.Speed--
	}
	return rate, rate.Width != 0 && (rate.Speed != wire.SpeedUnknown || limit == wire.SpeedUnknown)
}

// setEnabled copies the widths and speeds for the link's next training, and reports whether they are valid.
func setEnabled(info, want *wire.PortInfo) bool {
	ok := enable(&info.LinkWidthEnabled, want.LinkWidthEnabled, info.LinkWidthSupported, allWidths) &&
		enable(&info.LinkSpeedEnabled, want.LinkSpeedEnabled, info.LinkSpeedSupported, allSpeeds)
	if want.LinkSpeedExtEnabled2 != 0 {
		info.LinkSpeedExtEnabled2 = want.LinkSpeedExtEnabled2 & info.LinkSpeedExtSupported2
	}
	if want.LinkSpeedExtEnabled == noExtendedSpeeds || info.LinkSpeedExtSupported == 0 {
		info.LinkSpeedExtEnabled = 0
		return ok
	}
	return ok && enable(&info.LinkSpeedExtEnabled, want.LinkSpeedExtEnabled, info.LinkSpeedExtSupported, allExtendedSpeeds)
}

// enable sets one enabled field, which zero leaves as it is.
func enable[T ~uint8](field *T, want, supported, all T) bool {
	if want == all {
		want = supported
	}
	*field = cmp.Or(want, *field)
	return want&^supported == 0
}
