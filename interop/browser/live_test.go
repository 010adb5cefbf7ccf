//go:build interop

package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/sim/simtest"
)

func TestAPulledCableShowsAndTheSelectionStays(t *testing.T) {
	t.Parallel()
	demo := simtest.Start(t, sim.Demo())
	check(t, demo.PlantDemoCounters())
	b := newTab(t, follow(t, demo.Fabric).url)
	b.load("#/host?name=gpu01")
	b.see(text(panel, "4 of 4 rails cabled"))
	b.pressUntil(kb.Tab, link(panel, "leaf01/1"))

	check(t, demo.LinkDown("leaf02", 1))
	b.see(heading("gpu01"), text(panel, "3 of 4 rails cabled"), link(drawing, "gpu01: "), focused(link(panel, "leaf01/1")))
	b.press("t")
	b.see(heading("Link down"), link(panel, "leaf02/1"))

	// By now the counters have been read several times.
	b.visit(cableView.fragment)
	b.see(item{landmark: panel, role: "image", name: "Data sent"})
}

func TestAFabricThatStopsAnswering(t *testing.T) {
	t.Parallel()
	demo := simtest.Start(t, sim.Demo())
	b := newTab(t, follow(t, demo.Fabric, "--timeout=250ms").url)
	b.load(hostView.fragment)
	b.see(hostView.shows...)

	check(t, demo.Silence("mgmt01 mlx5_0", true))
	b.see(text(alert, "The fabric does not answer"), text(alert, "This is the picture of"), heading("gpu06"))
	check(t, demo.Silence("mgmt01 mlx5_0", false))
	b.seeNo(text(alert, ""))
}

func TestAServerThatStopsAnswering(t *testing.T) {
	t.Parallel()
	first := serve(t, "--sim=demo")
	b := newTab(t, first.url)
	b.load(hostView.fragment)
	b.see(hostView.shows...)

	b.offline.Store(true)
	first.kill()
	b.see(text(alert, "The server does not answer"), heading("gpu06"), link(drawing, "spine02"))
	b.visit(switchView.fragment)
	b.see(text(panel, "The server does not answer"))

	serve(t, "--sim=demo", "--listen", first.address)
	b.see(switchView.shows...)
	b.seeNo(text(alert, ""))
}
