//go:build interop

package browser

import (
	"bytes"
	"image/color"
	"image/png"
	"testing"

	"github.com/chromedp/chromedp"
)

// brightness returns the mean of what the window shows, from 0 for black to 1 for white.
func (b *tab) brightness() float64 {
	b.t.Helper()
	data, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	check(b.t, err)
	picture, err := png.Decode(bytes.NewReader(data))
	check(b.t, err)
	size, sum := picture.Bounds().Size(), 0
	for y := range size.Y {
		for x := range size.X {
			sum += int(color.GrayModel.Convert(picture.At(x, y)).(color.Gray).Y)
		}
	}
	return float64(sum) / float64(255*size.X*size.Y)
}

// sideways lists the page and those of its regions that are wider than their room.
const sideways = `[document.documentElement, ...document.querySelectorAll("section[aria-label]")]
	.filter((e) => e.scrollWidth > e.clientWidth)
	.map((e) => (e.ariaLabel ?? "The page") + " needs " + e.scrollWidth + " of " + e.clientWidth + " pixels")`

func TestDarkAndNarrow(t *testing.T) {
	b := openDemo(t)
	b.do(chromedp.EmulateViewport(360, 740))
	b.see(findingsView.shows...)
	if got := b.brightness(); got < 0.75 {
		t.Errorf("the light page has a brightness of %.2f", got)
	}
	b.prefer("dark")
	for _, v := range allViews {
		b.visit(v.fragment)
		b.see(v.shows...)
		if got := b.brightness(); got > 0.25 {
			t.Errorf("%s has a brightness of %.2f", v.fragment, got)
		}
		if wide := evaluate[[]string](b, sideways); len(wide) > 0 {
			t.Errorf("%s scrolls sideways: %q", v.fragment, wide)
		}
	}
}
