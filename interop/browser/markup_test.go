//go:build interop

package browser

import (
	"bytes"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/madstack/madstack/fabric/sim"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/internal/lab"
)

// Whoever is root on a host chooses its name, and whoever made a cable its strings.
const (
	markedHost   = `</script><s>"'&amp;#%`
	markedSwitch = `<s>leaf</s><!--`
	markedVendor = `<img src=x>` // as long as the vendor that it replaces
)

// markedDemo returns the demo, with markup for the names of gpu07 and leaf04 and in each module.
func markedDemo(t *testing.T) *snapshot.Snapshot {
	t.Helper()
	result := lab.Run(t, lab.Command(t, lab.Madtool(t), "--sim=demo", "--node-name-map=", "snapshot", "-"))
	s, err := snapshot.Read(strings.NewReader(result.Stdout))
	check(t, err)
	rename := strings.NewReplacer("gpu07", markedHost, "MF0;leaf04:MQM9700/U1", markedSwitch)
	for _, n := range s.Nodes {
		n.Description = rename.Replace(n.Description)
		for _, p := range n.Ports {
			for _, r := range p.Registers {
				copy(r.Data, bytes.ReplaceAll(r.Data, []byte("Demo Optics"), []byte(markedVendor)))
			}
		}
	}
	return s
}

// seeAsText is see, and fails if the markup has made an element.
func (b *tab) seeAsText(patterns ...item) {
	b.t.Helper()
	b.see(patterns...)
	if made := evaluate[[]string](b, `[...document.querySelectorAll("s, img")].map((e) => e.outerHTML)`); len(made) > 0 {
		b.t.Errorf("beside %v, names became elements: %q", patterns, made)
	}
}

func (b *tab) tourMarkedDemo() {
	b.t.Helper()
	b.load("")
	b.seeAsText(link(panel, markedSwitch+"/7 ↔ "+markedHost), link(drawing, markedHost), link(drawing, markedSwitch))
	b.visit(switchView.fragment)
	b.seeAsText(heading(markedSwitch), link(panel, "Port 7 to "+markedHost))
	b.visit(cableView.fragment)
	b.seeAsText(heading(markedHost), text(panel, markedVendor))
	b.click(link(panel, markedHost))
	b.seeAsText(heading(markedHost), heading("Rails"))
}

func TestMarkupInNamesAndModulesStaysText(t *testing.T) {
	t.Parallel()
	s := markedDemo(t)
	t.Run("served", func(t *testing.T) {
		f, err := sim.StartFromSnapshot(t.Context(), s, sim.Config{})
		check(t, err)
		t.Cleanup(func() { check(t, f.Close()) })
		b := newTab(t, follow(t, f, "--routes=false").url)
		b.tourMarkedDemo()
		b.visit("#/search?q=" + url.QueryEscape(markedVendor))
		b.seeAsText(heading(markedVendor))
		check(t, f.LinkDown(leaf04, 7))
		b.visit(timelineView.fragment)
		b.seeAsText(heading("Link down"), text(panel, markedHost))
	})
	t.Run("saved", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "marked.snap")
		check(t, snapshot.WriteFile(path, s))
		newTab(t, savePage(t, "--from="+path)).tourMarkedDemo()
	})
}
