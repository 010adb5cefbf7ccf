//go:build interop

package browser

import (
	"flag"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

var (
	screenshot = flag.String("screenshot", "", "make TestFirstScreen write its picture to this PNG `file`")
	subnet     = flag.String("sim", "fattree:16,16", "the `subnet` of BenchmarkFirstScreen, as for madtool --sim")
)

// The demo's dying cable is on port 7 of this switch.
const (
	leaf04     = "0xfc6a1c0300a49540"
	dyingCable = "leaf04/7 ↔ gpu07 mlx5_3"
)

// A view is a URL of the demo, and what tells it from the others.
type view struct {
	fragment string
	shows    []item
}

var (
	findingsView = view{"#/", []item{heading("Findings"), heading("Slow link"), link(panel, dyingCable), link(drawing, "spine02")}}
	switchView   = view{"#/switch?guid=" + leaf04, []item{heading("leaf04"), heading("Front panel"), link(panel, "Port 7 to gpu07 mlx5_3"), link(panel, "Port 64")}}
	hostView     = view{"#/host?name=gpu06", []item{heading("gpu06"), heading("Rails"), text(panel, "4 of 4 rails cabled"), text(panel, "Rail 0"), link(panel, "leaf03/6"), link(panel, "4x HDR")}}
	cableView    = view{"#/cable?guid=" + leaf04 + "&port=7", []item{heading(dyingCable), text(panel, "Demo Optics"), text(panel, "symbol_errors"), link(drawing, "Port 7")}}
	pairView     = view{"#/route?hosts=gpu01,gpu06", []item{heading("gpu01 ↔ gpu06"), heading("Weakest link"), heading("there and back"), text(panel, "routes arrive")}}
	jobView      = view{"#/route?hosts=gpu[05-08]", []item{heading("gpu[05-08]"), heading("Weakest link"), heading("Busiest links"), text(drawing, "route")}}
	searchView   = view{"#/search?q=storage*", []item{heading("3 matches"), link(panel, "storage03")}}
	timelineView = view{"#/timeline", []item{heading("Timeline"), heading("Began to watch")}}

	allViews = []view{findingsView, switchView, hostView, cableView, pairView, jobView, searchView, timelineView}
)

func TestFirstScreen(t *testing.T) {
	t.Parallel()
	b := openDemo(t)
	items := b.see(
		link(panel, "5 warnings"), link(panel, "1 note"), heading("Not examined"),
		link(panel, "spine01/7 ↔ leaf02/35"), text(panel, "runs at 2x NDR, but both ends support 4x NDR"),
		text(drawing, "Spines"), text(drawing, "Leaves"), text(drawing, "Hosts"),
		link(drawing, "gpu06: 1 warning (slow link)"), // in words, and not by colour alone
		text(topBar, "Simulated"), text(topBar, " s ago"))
	if warning, note := slices.IndexFunc(items, heading("Low light").matches), slices.IndexFunc(items, heading("Unnamed adapter").matches); warning < 0 || note < warning {
		t.Errorf("the last warning is item %d, and the note is item %d", warning, note)
	}
	if *screenshot != "" {
		writeSmallPNG(t, *screenshot, b.picture())
	}
}

func TestEveryViewHasAURL(t *testing.T) {
	t.Parallel()
	b := openDemo(t)
	for _, v := range allViews {
		b.visit(v.fragment)
		b.do(chromedp.Reload())
		b.see(v.shows...)
	}
	b.visit("#/nonsense")
	b.click(link(panel, "Back to the findings"))
	b.see(findingsView.shows...)
}

func TestBackRetracesTheClicks(t *testing.T) {
	t.Parallel()
	b := openDemo(t)
	b.click(text(drawing, "gpu06"))
	b.see(hostView.shows...)
	b.click(link(panel, "leaf04/6"))
	b.see(switchView.shows...)
	b.click(link(panel, "Port 7 to"))
	b.see(cableView.shows...)
	for _, v := range []view{switchView, hostView, findingsView} {
		b.back()
		b.see(v.shows...)
	}
}

func TestTheMapZoomsFromPodsToAPort(t *testing.T) {
	t.Parallel()
	b := newTab(t, serve(t, "--sim=fattree:16,16", "--interval=1h").url)
	b.load("")
	b.see(text(panel, "1,024 hosts"))
	b.click(text(drawing, "Pod 3"))
	b.see(heading("Pod 3"))
	b.click(text(drawing, "leaf3-2"))
	b.see(heading("leaf3-2"), heading("Front panel"))
	b.click(link(drawing, "node00209"))
	b.see(heading("leaf3-2/2 ↔ node00209"), link(drawing, "Port 2"))
	b.click(link(drawing, "Fabric"))
	b.see(text(drawing, "Pods"))
}

func TestTheSavedPageNeedsNoServer(t *testing.T) {
	t.Parallel()
	b := newTab(t, savePage(t, "--sim=demo"))
	b.load("")
	b.see(text(topBar, "Saved page"))
	b.click(link(panel, dyingCable))
	b.see(cableView.shows...)
	b.back()
	b.see(findingsView.shows...)
	b.search("gpu06")
	b.see(hostView.shows...)
	b.visit(switchView.fragment)
	b.see(switchView.shows...)
	b.visit("#/route?hosts=gpu[02-03],storage01")
	b.see(text(panel, "Run madtool web"))
}

// BenchmarkFirstScreen loads the findings and the map with an empty cache.
func BenchmarkFirstScreen(b *testing.B) {
	tab := newTab(b, serve(b, "--sim", *subnet, "--interval=1h").url)
	call(tab, network.SetCacheDisabled, network.SetCacheDisabledParams{CacheDisabled: true})
	tab.load("")
	tab.see(heading("Findings"), text(drawing, "Leaves"))
	tab.received.Store(0)
	for b.Loop() {
		tab.do(chromedp.Reload())
		tab.see(heading("Findings"), text(drawing, "Leaves"))
	}
	b.ReportMetric(float64(tab.received.Load())/float64(b.N), "wire-B/op")
}
