//go:build interop

package browser

import (
	"slices"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func (b *tab) search(words string) {
	b.t.Helper()
	b.press("/" + words + kb.Enter)
}

// pressUntil repeats a key until the focus is on target.
func (b *tab) pressUntil(key string, target item) {
	b.t.Helper()
	b.see(target)
	for range 30 {
		if slices.ContainsFunc(b.items(), focused(target).matches) {
			return
		}
		b.press(key)
	}
	b.t.Fatalf("the key %s does not reach %v", kb.Keys[[]rune(key)[0]].Key, target)
}

func TestSearchTakesWhatTheCommandLineTakes(t *testing.T) {
	t.Parallel()
	b := openDemo(t)
	// No two neighbours show the same, so that none passes on what the last one left.
	for _, c := range []struct {
		words string
		shows item
	}{
		{"gpu06", heading("gpu06")},
		{"leaf04/7", heading(dyingCable)},
		{"12", heading("spine02")},
		{leaf04, heading("leaf04")},
		{"0,1", heading("leaf01")},
		{"gpu06:mlx5_2", heading("gpu06 mlx5_2")},
		{"storage*", heading("3 matches")},
		{"gpu6", link(panel, "gpu06")},
		{"gpu[05-08]", heading("4 matches")},
	} {
		b.search(c.words)
		b.see(c.shows)
	}
	b.click(link(panel, "Routes among 4 hosts"))
	b.see(jobView.shows...)
}

func TestKeyboardAlone(t *testing.T) {
	t.Parallel()
	b := openDemo(t)
	b.pressUntil(kb.Tab, link(panel, dyingCable))
	b.press(kb.Enter)
	b.see(cableView.shows...)
	b.press("t")
	b.see(timelineView.shows...)
	b.press(kb.Escape)
	b.see(findingsView.shows...)
	b.pressUntil("j", link(panel, "spine01/7"))

	b.press("m")
	b.pressUntil(kb.ArrowDown, link(drawing, "leaf0"))
	b.pressUntil(kb.ArrowRight, link(drawing, "leaf04"))
	b.press(kb.Enter)
	b.see(switchView.shows...)
	b.pressUntil(kb.ArrowLeft, link(drawing, "Port "))
	b.press(kb.Enter)
	b.see(heading("leaf04/"))
	b.press("-")
	b.see(switchView.shows...)
	b.press("-")
	b.see(findingsView.shows...)

	b.search("leaf03")
	b.see(heading("leaf03"))
	b.pressUntil(kb.Tab, link(panel, "Port 1 to"))
	b.press(kb.ArrowRight + kb.ArrowRight + kb.ArrowDown + kb.Enter)
	b.see(heading("leaf03/6 ↔ gpu06 mlx5_2"))
}
