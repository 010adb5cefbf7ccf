package wire_test

import (
	"strings"
	"testing"

	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/wire"
)

func TestActiveSpeed(t *testing.T) {
	const extended = wire.CapExtendedSpeeds | wire.CapHasMask2
	for _, c := range []struct {
		base, ext, ext2 uint8
		caps            wire.CapMask
		caps2           wire.CapMask2
		want            wire.Speed
	}{
		{1, 0, 0, extended, 0, wire.SDR},
		{2, 0, 0, 0, 0, wire.DDR},
		{4, 2, 0, 0, 0, wire.QDR},
		{4, 1, 0, extended, 0, wire.FDR},
		{4, 2, 0, extended, 0, wire.EDR},
		{4, 4, 0, extended, 0, wire.HDR},
		{0, 8, 1, extended, 0, wire.NDR},
		{4, 8, 1, wire.CapExtendedSpeeds, wire.Cap2ExtendedSpeeds2, wire.NDR},
		{4, 8, 1, extended, wire.Cap2ExtendedSpeeds2, wire.XDR},
		{4, 8, 2, extended, wire.Cap2ExtendedSpeeds2, wire.SpeedUnknown},
		{4, 3, 0, extended, 0, wire.SpeedUnknown},
		{8, 0, 0, 0, 0, wire.SpeedUnknown},
	} {
		port0 := wire.PortInfo{CapabilityMask: c.caps, CapabilityMask2: c.caps2}
		port := wire.PortInfo{
			State: mad.PortInit, LinkWidthActive: wire.Width4x, CapabilityMask: ^c.caps, CapabilityMask2: ^c.caps2,
			LinkSpeedActive: c.base, LinkSpeedExtActive: c.ext, LinkSpeedExtActive2: c.ext2,
		}
		if got := port.LinkRate(&port0); got != (wire.LinkRate{Width: wire.Width4x, Speed: c.want}) {
			t.Errorf("%+v: got %v", c, got)
		}
		port.State = mad.PortDown
		if port.LinkRate(&port0) != (wire.LinkRate{}) || port.Speeds(&port0).Active != wire.SpeedUnknown {
			t.Errorf("%+v: a port that is down has a rate", c)
		}
	}
}

func TestEnabledSpeedCommands(t *testing.T) {
	for code, want := range map[uint8]string{2: "SDR|EDR", 30: "SDR", 31: "SDR|FDR|EDR"} {
		port := wire.PortInfo{CapabilityMask: wire.CapExtendedSpeeds, LinkSpeedEnabled: 1, LinkSpeedExtSupported: 3, LinkSpeedExtEnabled: code}
		if got := port.Speeds(&port).Enabled.String(); got != want {
			t.Errorf("code %d: got %s, want %s", code, got, want)
		}
	}
}

func TestSetSpeedReadsBack(t *testing.T) {
	var port wire.PortInfo
	var vendor wire.MellanoxPortInfo
	for speed := wire.XDR; speed >= wire.SDR; speed-- {
		var port0 wire.PortInfo
		port.SetSpeed(speed, &port0)
		vendor.SetSpeed(speed)
		got := vendor.Refine(port.Speeds(&port0))
		if got.Active != speed || got.Supported.Fastest() != speed || got.Enabled != got.Supported || !got.Enabled.Has(wire.SDR) {
			t.Errorf("%v: got %+v", speed, got)
		}
	}
}

func TestLinkRates(t *testing.T) {
	for text, want := range map[string]wire.Rate{
		"1x SDR": 2, "12x DDR": 8, "4x QDR": 7, "4x FDR10": 7, "4x FDR": 12, "2x FDR": 19, "4x EDR": 16,
		"2x HDR": 16, "4x HDR": 17, "4x NDR": 21, "12x NDR": 24, "4x XDR": 23, "8x XDR": 24,
	} {
		for _, input := range []string{text, strings.ToLower(text), strings.ToUpper(strings.ReplaceAll(text, " ", ""))} {
			if got, err := wire.ParseLinkRate(input); err != nil || got.String() != text || got.Rate() != want {
				t.Errorf("%q: got %v at %v, %v; want %v", input, got, got.Rate(), err, want)
			}
		}
	}
	for _, input := range []string{"", "4x", "XDR", "3xNDR", "4x unknown", "4xNDR2"} {
		if got, err := wire.ParseLinkRate(input); err == nil {
			t.Errorf("%q: got %v, want an error", input, got)
		}
	}
	if got := (wire.LinkRate{Width: wire.Width1x | wire.Width4x, Speed: wire.NDR}).Rate(); got != 0 {
		t.Errorf("a set of widths has rate %v", got)
	}
}
