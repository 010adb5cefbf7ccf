//go:build interop

package browser

import (
	"testing"

	"github.com/chromedp/chromedp"
)

// sideways lists the page and those of its regions that are wider than their room.
const sideways = `[document.documentElement, ...document.querySelectorAll("section[aria-label]")]
	.filter((e) => e.scrollWidth > e.clientWidth)
	.map((e) => (e.ariaLabel ?? "The page") + " needs " + e.scrollWidth + " of " + e.clientWidth + " pixels")`

func TestDarkAndNarrow(t *testing.T) {
	t.Parallel()
	b := openDemo(t)
	b.do(chromedp.EmulateViewport(360, 740))
	b.see(findingsView.shows...)
	if got := brightness(b.picture()); got < 0.75 {
		t.Errorf("the light page has a brightness of %.2f", got)
	}
	b.prefer("dark")
	for _, v := range allViews {
		b.visit(v.fragment)
		b.see(v.shows...)
		if got := brightness(b.picture()); got > 0.25 {
			t.Errorf("%s has a brightness of %.2f", v.fragment, got)
		}
		if wide := evaluate[[]string](b, sideways); len(wide) > 0 {
			t.Errorf("%s scrolls sideways: %q", v.fragment, wide)
		}
	}
}
