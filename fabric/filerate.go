package fabric

import (
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/madstack/madstack/mad/wire"
)

// rateMasks are the widths and speeds that an ibsim net file enables on a
// port, in PortInfo's encodings.
type rateMasks struct {
	width, speed, extSpeed uint8
	stated                 bool // by the file, rather than by default
}

var widthsByLanes = [...]wire.Width{wire.Width1x, wire.Width2x, wire.Width4x, wire.Width8x, wire.Width12x}

var defaultMasks = rateMasks{width: uint8(wire.Width4x), speed: 1}

// set reads the value of the mask that key names, and reports whether it names one.
func (m *rateMasks) set(key string, c *cursor) bool {
	switch key {
	case "w", "width":
		m.width = uint8(c.literal("a width mask", 1, 31))
	case "s", "speed":
		if m.speed = uint8(c.literal("a speed mask", 0, 7)); m.speed == 0 {
			m.speed = 4 // ibsim takes 0 for QDR
		}
	case "e", "extspeed":
		m.extSpeed = uint8(c.literal("an extended speed mask", 0, 15))
	default:
		return false
	}
	m.stated = true
	return true
}

// best returns the fastest rate that m enables.
func (m rateMasks) best() (r wire.LinkRate) {
	r.Width = wire.Width(m.width).Widest()
	r.Speed = [...]wire.Speed{wire.SpeedUnknown, wire.SDR, wire.DDR, wire.QDR}[bits.Len8(m.speed)]
	if m.extSpeed != 0 {
		r.Speed = [...]wire.Speed{wire.FDR, wire.EDR, wire.HDR, wire.NDR}[bits.Len8(m.extSpeed)-1]
	}
	return r
}

// negotiate returns the fastest rate that both ends enable. Where they have
// nothing in common, m has its own way.
func (m rateMasks) negotiate(far rateMasks) wire.LinkRate {
	if m.width&far.width != 0 {
		m.width &= far.width
	}
	if m.speed&far.speed != 0 {
		m.speed &= far.speed
	}
	m.extSpeed &= far.extSpeed
	return m.best()
}

// rate reads a rate as ibnetdiscover prints it: "4xHDR" or "4x HDR", with
// question marks for a part that it does not know.
func (c *cursor) rate() (r wire.LinkRate) {
	start := c.rest
	widthOK := c.accept("??")
	if !widthOK {
		lanes, _ := strconv.Atoi(c.span(isDigit))
		if i := slices.IndexFunc(widthsByLanes[:], func(w wire.Width) bool { return w.Lanes() == lanes }); i >= 0 {
			r.Width, widthOK = widthsByLanes[i], c.accept("x")
		}
	}
	word := c.word()
	for speed := wire.SDR; speed <= wire.XDR; speed++ {
		if strings.EqualFold(word, speed.String()) {
			r.Speed = speed
		}
	}
	if !widthOK || r.Speed == wire.SpeedUnknown && !strings.HasPrefix(word, "?") {
		c.rest = start
		c.expected("a link rate such as 4xNDR")
	}
	return r
}
