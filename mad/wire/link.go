package wire

import (
	"cmp"
	"fmt"
	"strings"
)

// A Width is a number of lanes, or a set of them, in PortInfo's encoding.
type Width uint8

// The link widths.
const (
	Width1x Width = 1 << iota
	Width4x
	Width8x
	Width12x
	Width2x
)

var widthFlags = enumNames{"1x", "4x", "8x", "12x", "2x"}

// Lanes returns the number of lanes, or 0 unless w is exactly one known width.
func (w Width) Lanes() int {
	switch w {
	case Width1x:
		return 1
	case Width2x:
		return 2
	case Width4x:
		return 4
	case Width8x:
		return 8
	case Width12x:
		return 12
	}
	return 0
}

// String returns "4x", or "1x|4x" for a set.
func (w Width) String() string { return string(widthFlags.appendFlags(nil, uint64(w))) }

// Widest returns the member of a set of widths that has most lanes, or 0.
func (w Width) Widest() Width {
	for _, width := range [...]Width{Width12x, Width8x, Width4x, Width2x, Width1x} {
		if w&width != 0 {
			return width
		}
	}
	return 0
}

// A Speed is the signalling generation of a lane. It is no wire code: the wire
// spreads speeds over four fields, which [PortInfo.Speeds] reads.
type Speed uint8

// The lane speeds, slowest first.
const (
	SpeedUnknown Speed = iota
	SDR
	DDR
	QDR
	FDR10
	FDR
	EDR
	HDR
	NDR
	XDR
)

var speedNames = enumNames{"unknown", "SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR", "NDR", "XDR"}

// laneMbps has the nominal rates, by which the SA names its rate codes.
var laneMbps = [...]int{
	SDR: 2500, DDR: 5000, QDR: 10_000, FDR10: 10_000, FDR: 14_000,
	EDR: 25_000, HDR: 50_000, NDR: 100_000, XDR: 200_000,
}

// String returns the speed's abbreviation, or "unknown".
func (s Speed) String() string { return speedNames.name(uint8(s)) }

// A LinkRate is the width and speed of a link. A link that is down has the zero LinkRate.
type LinkRate struct {
	Width Width
	Speed Speed
}

// ParseLinkRate reads a rate such as "4x NDR" or "4xNDR", in any letter case.
func ParseLinkRate(s string) (LinkRate, error) {
	lanes, generation, _ := strings.Cut(strings.ToLower(s), "x")
	position, widthKnown := widthFlags.value(lanes + "x")
	speed, speedKnown := speedNames.value(generation)
	if !widthKnown || !speedKnown || Speed(speed) == SpeedUnknown {
		return LinkRate{}, fmt.Errorf("%q is not a link rate: want a width (%s) and a speed (%s), such as 4xNDR",
			s, widthFlags.list(), speedNames[SDR:].list())
	}
	return LinkRate{Width: 1 << position, Speed: Speed(speed)}, nil
}

// String returns a rate such as "4x NDR", or "unknown" for the zero LinkRate.
func (r LinkRate) String() string {
	if r == (LinkRate{}) {
		return SpeedUnknown.String()
	}
	return r.Width.String() + " " + r.Speed.String()
}

// Mbps returns the nominal rate of all lanes together, or 0 if it is unknown.
func (r LinkRate) Mbps() int {
	if r.Speed > XDR {
		return 0
	}
	return r.Width.Lanes() * laneMbps[r.Speed]
}

// Rate returns the fastest SA rate code that the link can carry, or 0 if its
// width or speed is unknown.
func (r LinkRate) Rate() Rate {
	var fastest Rate
	limit := r.Mbps()
	for code, mbps := range rateMbps {
		if mbps <= limit && mbps > fastest.Mbps() {
			fastest = Rate(code)
		}
	}
	return fastest
}

// A Rate is one of the SA's rate codes. They are not in order of speed: use [Rate.Compare].
type Rate uint8

// The rate codes, named in Gb/s.
const (
	Rate2_5G Rate = iota + 2
	Rate10G
	Rate30G
	Rate5G
	Rate20G
	Rate40G
	Rate60G
	Rate80G
	Rate120G
	Rate14G
	Rate56G
	Rate112G
	Rate168G
	Rate25G
	Rate100G
	Rate200G
	Rate300G
	Rate28G
	Rate50G
	Rate400G
	Rate600G
	Rate800G
	Rate1200G
)

var rateMbps = [...]int{
	Rate2_5G: 2500, Rate5G: 5000, Rate10G: 10_000, Rate14G: 14_000, Rate20G: 20_000, Rate25G: 25_000,
	Rate28G: 28_000, Rate30G: 30_000, Rate40G: 40_000, Rate50G: 50_000, Rate56G: 56_000, Rate60G: 60_000,
	Rate80G: 80_000, Rate100G: 100_000, Rate112G: 112_000, Rate120G: 120_000, Rate168G: 168_000,
	Rate200G: 200_000, Rate300G: 300_000, Rate400G: 400_000, Rate600G: 600_000, Rate800G: 800_000,
	Rate1200G: 1_200_000,
}

var rateNames = func() enumNames {
	names := make(enumNames, len(rateMbps))
	for code := Rate2_5G; code <= Rate1200G; code++ {
		names[code] = fmt.Sprintf("%g Gb/s", float64(code.Mbps())/1000)
	}
	return names
}()

// Mbps returns the nominal rate, or 0 for an unknown code.
func (r Rate) Mbps() int {
	if int(r) >= len(rateMbps) {
		return 0
	}
	return rateMbps[r]
}

// Compare returns -1, 0 or +1 as r is slower than, as fast as, or faster than other.
func (r Rate) Compare(other Rate) int { return cmp.Compare(r.Mbps(), other.Mbps()) }

// String returns a rate such as "100 Gb/s", or an unknown code in hexadecimal.
func (r Rate) String() string { return rateNames.name(uint8(r)) }

// order is Compare, but tells unknown codes apart.
func (r Rate) order(other Rate) int { return cmp.Or(r.Compare(other), cmp.Compare(r, other)) }
