package wire

import (
	"math/bits"

	"github.com/madstack/madstack/mad"
)

// A SpeedSet is a set of known speeds. Speed s is bit s-1.
type SpeedSet uint16

func (s Speed) set() SpeedSet { return 1 << s >> 1 }

// Has reports whether speed is in the set.
func (s SpeedSet) Has(speed Speed) bool { return s&speed.set() != 0 }

// Fastest returns the fastest speed in the set, or SpeedUnknown if it is empty.
func (s SpeedSet) Fastest() Speed { return Speed(bits.Len16(uint16(s))) }

// String joins the names of the speeds with "|".
func (s SpeedSet) String() string { return string(speedNames[SDR:].appendFlags(nil, uint64(s))) }

// Speeds is what the speed fields of a port say together.
type Speeds struct {
	Active    Speed
	Supported SpeedSet
	Enabled   SpeedSet
}

// A speedGroup is the run of speeds that one trio of PortInfo fields covers, one to a bit.
type speedGroup struct{ first, last Speed }

var (
	baseSpeeds      = speedGroup{SDR, QDR}
	extendedSpeeds  = speedGroup{FDR, NDR}
	extendedSpeeds2 = speedGroup{XDR, XDR}
)

// Two values of LinkSpeedExtEnabled are commands, not sets.
const (
	extendedDisabled     = 30
	extendedAllSupported = 31
)

const mellanoxFDR10 = 1

func (g speedGroup) set(field uint8) SpeedSet {
	return SpeedSet(field&g.upTo(g.last)) * g.first.set()
}

func (g speedGroup) active(field uint8) Speed {
	if bits.OnesCount8(field) != 1 {
		return SpeedUnknown
	}
	return g.set(field).Fastest()
}

// upTo returns the field that holds the group's speeds no faster than s.
func (g speedGroup) upTo(s Speed) uint8 {
	if s < g.first {
		return 0
	}
	return 1<<(min(s, g.last)-g.first+1) - 1
}

// Speeds reads the port's speeds. The capability masks of endPort say which
// fields count: pass port 0 for any port of a switch, and otherwise the port
// itself. The active speed is unknown if the port is down or its code is one
// that this package has not met. FDR10 reads as QDR.
func (x *PortInfo) Speeds(endPort *PortInfo) Speeds {
	s := Speeds{
		Active:    baseSpeeds.active(x.LinkSpeedActive),
		Supported: baseSpeeds.set(x.LinkSpeedSupported),
		Enabled:   baseSpeeds.set(x.LinkSpeedEnabled),
	}
	if endPort.CapabilityMask&CapExtendedSpeeds != 0 {
		enabled := x.LinkSpeedExtEnabled
		switch enabled {
		case extendedDisabled:
			enabled = 0
		case extendedAllSupported:
			enabled = x.LinkSpeedExtSupported
		}
		s.add(extendedSpeeds, x.LinkSpeedExtActive, x.LinkSpeedExtSupported, enabled)
		if endPort.CapabilityMask&CapHasMask2 != 0 && endPort.CapabilityMask2&Cap2ExtendedSpeeds2 != 0 {
			s.add(extendedSpeeds2, x.LinkSpeedExtActive2, x.LinkSpeedExtSupported2, x.LinkSpeedExtEnabled2)
		}
	}
	if x.State == mad.PortDown {
		s.Active = SpeedUnknown
	}
	return s
}

func (s *Speeds) add(g speedGroup, active, supported, enabled uint8) {
	if active != 0 {
		s.Active = g.active(active)
	}
	s.Supported |= g.set(supported)
	s.Enabled |= g.set(enabled)
}

// LinkRate returns the active width and speed, or the zero LinkRate if the port
// is down. For endPort, see [PortInfo.Speeds].
func (x *PortInfo) LinkRate(endPort *PortInfo) LinkRate {
	if x.State == mad.PortDown {
		return LinkRate{}
	}
	return LinkRate{Width: x.LinkWidthActive, Speed: x.Speeds(endPort).Active}
}

// SetSpeed makes the port report what hardware running at s would: s is active,
// and it and all slower speeds are supported and enabled. It adds the
// capabilities that s needs to endPort, as in [PortInfo.Speeds]. FDR10 is
// written as QDR: see [MellanoxPortInfo.SetSpeed].
func (x *PortInfo) SetSpeed(s Speed, endPort *PortInfo) {
	fill := func(g speedGroup) (active, supported, enabled uint8) {
		all := g.upTo(s)
		return all ^ all>>1, all, all
	}
	x.LinkSpeedActive, x.LinkSpeedSupported, x.LinkSpeedEnabled = fill(baseSpeeds)
	x.LinkSpeedExtActive, x.LinkSpeedExtSupported, x.LinkSpeedExtEnabled = fill(extendedSpeeds)
	x.LinkSpeedExtActive2, x.LinkSpeedExtSupported2, x.LinkSpeedExtEnabled2 = fill(extendedSpeeds2)
	if s >= FDR {
		endPort.CapabilityMask |= CapExtendedSpeeds
	}
	if s >= HDR {
		endPort.CapabilityMask |= CapHasMask2
		endPort.CapabilityMask2 |= Cap2HDR
	}
	if s >= NDR {
		endPort.CapabilityMask2 |= Cap2NDR
	}
	if s >= XDR {
		endPort.CapabilityMask2 |= Cap2ExtendedSpeeds2 | Cap2XDR
	}
}

// Refine returns the speeds that [PortInfo.Speeds] gave, with FDR10 where x reports it.
func (x *MellanoxPortInfo) Refine(s Speeds) Speeds {
	if s.Active == QDR && x.LinkSpeedActive&mellanoxFDR10 != 0 {
		s.Active = FDR10
	}
	if x.LinkSpeedSupported&mellanoxFDR10 != 0 {
		s.Supported |= FDR10.set()
	}
	if x.LinkSpeedEnabled&mellanoxFDR10 != 0 {
		s.Enabled |= FDR10.set()
	}
	return s
}

// SetSpeed makes FDR10 active, supported and enabled if s is FDR10, and none of those otherwise.
func (x *MellanoxPortInfo) SetSpeed(s Speed) {
	field := bit(s == FDR10) * mellanoxFDR10
	x.LinkSpeedActive, x.LinkSpeedSupported, x.LinkSpeedEnabled = field, field, field
}
