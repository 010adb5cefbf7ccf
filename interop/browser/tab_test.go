//go:build interop

package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/madstack/madstack/internal/lab"
)

// patience is how long a busy machine may take to show something.
const patience = 30 * time.Second

// chromium is the one browser. The first tab starts it.
var chromium context.Context

var startChromium = sync.OnceValue(func() error { return chromedp.Do(chromium) })

func TestMain(m *testing.M) {
	// chromedp turns background networking off, and the sandbox only for root.
	var stop context.CancelFunc
	chromium, stop = chromedp.NewContext(context.Background(), chromedp.WithAllocatorOptions(
		chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-features", "Translate,InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup"), // each would cost a process
		chromedp.Flag("disable-lcd-text", true),                                                            // no coloured fringes in a screenshot
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Env("TZ=UTC")))
	status := m.Run()
	stop()
	os.Exit(status)
}

// A tab shows one page, and fails its test at whatever a page must never do.
type tab struct {
	t        testing.TB
	ctx      context.Context
	url      string       // without a fragment
	received atomic.Int64 // bytes, as they crossed the network
	offline  atomic.Bool  // whether requests are expected to fail

	mu     sync.Mutex
	faults []string
}

// newTab returns an empty tab of a laptop's size, for the page at a URL.
func newTab(t testing.TB, url string) *tab {
	t.Helper()
	lab.Need(t, "chromium")
	check(t, startChromium())
	b := &tab{t: t, url: url}
	ctx, closeTab := chromedp.NewContext(chromium, chromedp.WithListener(b.observe))
	b.ctx = ctx
	t.Cleanup(func() {
		closeTab()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, fault := range slices.Compact(b.faults) {
			t.Error(fault)
		}
	})
	b.do(chromedp.EmulateViewport(1440, 900))
	b.prefer("light")
	return b
}

func (b *tab) observe(event any) {
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if url := e.Request.URL; !strings.HasPrefix(url, b.url) && !strings.HasPrefix(url, "data:") {
			b.fault("the page asked for %s", url)
		}
	case *network.EventLoadingFinished:
		b.received.Add(int64(e.EncodedDataLength))
	case *runtime.EventExceptionThrown:
		b.fault("the page threw %s", e.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		b.fault("the page called console.%s", e.Type)
	case *log.EventEntryAdded: // breaches of the security policy come this way
		serverGone := b.offline.Load() || b.t.Context().Err() != nil // it ends before the tab does
		if expected := serverGone && e.Entry.Source == "network"; !expected && e.Entry.Level != "verbose" {
			b.fault("the browser logged: %s %s", e.Entry.Text, e.Entry.URL)
		}
	}
}

func (b *tab) fault(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faults = append(b.faults, fmt.Sprintf(format, args...))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, actions...))
}

func call[P, R any](b *tab, command cdp.Command[P, R], params P) R {
	b.t.Helper()
	result, err := chromedp.Call(b.ctx, command, params)
	check(b.t, err)
	return result
}

func evaluate[T any](b *tab, script string) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	check(b.t, err)
	return result
}

// load opens the page, as a link from elsewhere does.
func (b *tab) load(fragment string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.url + fragment))
}

// visit changes only the fragment, as the address bar does.
func (b *tab) visit(fragment string) {
	b.t.Helper()
	evaluate[string](b, fmt.Sprintf("location.hash = %q", fragment))
}

func (b *tab) back() {
	b.t.Helper()
	evaluate[bool](b, "history.back(), true")
}

// press sends each key's text along with it, as a keyboard does. chromedp.KeyEvent would type it even if the page took the key.
func (b *tab) press(keys string) {
	b.t.Helper()
	for _, r := range keys {
		key := kb.Keys[r]
		event := input.DispatchKeyEventParams{Type: "keyDown", Key: key.Key, Code: key.Code, Text: key.Text, WindowsVirtualKeyCode: key.Windows}
		call(b, input.DispatchKeyEvent, event)
		event.Type = "keyUp"
		call(b, input.DispatchKeyEvent, event)
	}
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// The page's landmarks, by their names or else their roles.
const (
	topBar  = "banner"
	alert   = "alert"
	panel   = "Details"
	drawing = "Map"
)

// An item is a node of the accessibility tree. As a pattern, it matches the items of its
// landmark and role whose names contain its own, and if it is focused, only a focused one.
type item struct {
	landmark, role, name string
	focused              bool
	node                 cdp.BackendNodeID
}

func heading(name string) item        { return item{landmark: panel, role: "heading", name: name} }
func link(landmark, name string) item { return item{landmark: landmark, role: "link", name: name} }
func text(landmark, words string) item {
	return item{landmark: landmark, role: "StaticText", name: words}
}

func focused(i item) item {
	i.focused = true
	return i
}

func (i item) matches(other item) bool {
	return i.landmark == other.landmark && i.role == other.role && strings.Contains(other.name, i.name) && (other.focused || !i.focused)
}

func (i item) String() string {
	s := fmt.Sprintf("%s: %s %q", i.landmark, i.role, i.name)
	if i.focused {
		s += " with the focus"
	}
	return s
}

// items returns what the page shows, in reading order.
func (b *tab) items() (items []item) {
	b.t.Helper()
	nodes := call(b, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{}).Nodes
	byID := map[accessibility.NodeID]*accessibility.Node{}
	for _, n := range nodes {
		byID[n.NodeID] = n
	}
	var walk func(n *accessibility.Node, landmark string)
	walk = func(n *accessibility.Node, landmark string) {
		i := item{landmark: landmark, role: valueOf[string](n.Role), name: valueOf[string](n.Name), node: n.BackendDOMNodeID}
		switch {
		case landmark != "":
		case i.role == "region":
			i.landmark = i.name
		case i.role == topBar, i.role == alert:
			i.landmark = i.role
		}
		i.focused = slices.ContainsFunc(n.Properties, func(p *accessibility.Property) bool { return p.Name == "focused" && valueOf[bool](p.Value) })
		if !n.Ignored && i.name != "" && i.role != "InlineTextBox" {
			items = append(items, i)
		}
		for _, id := range n.ChildIDs {
			if child := byID[id]; child != nil {
				walk(child, i.landmark)
			}
		}
	}
	walk(nodes[0], "")
	return items
}

func valueOf[T any](v *accessibility.Value) (value T) {
	if v != nil {
		_ = json.Unmarshal(v.Value, &value) // an absent value is the zero one
	}
	return value
}

// await reads the page until ok accepts it, and returns that reading.
func (b *tab) await(what string, ok func([]item) bool) []item {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		items := b.items()
		if ok(items) {
			return items
		}
		if time.Now().After(deadline) {
			var shown strings.Builder
			for _, i := range items {
				fmt.Fprintln(&shown, i)
			}
			b.t.Fatalf("waited in vain for %s\n%s shows:\n%s", what, evaluate[string](b, "location.href"), &shown)
		}
	}
}

// see waits until the page shows all the patterns at once.
func (b *tab) see(patterns ...item) []item {
	b.t.Helper()
	return b.await(fmt.Sprint(patterns), func(items []item) bool {
		return !slices.ContainsFunc(patterns, func(p item) bool { return !slices.ContainsFunc(items, p.matches) })
	})
}

// seeNo waits until the page shows nothing that matches.
func (b *tab) seeNo(pattern item) {
	b.t.Helper()
	b.await(fmt.Sprint("the end of ", pattern), func(items []item) bool { return !slices.ContainsFunc(items, pattern.matches) })
}

// click clicks in the middle of the first match, and so misses one that is covered.
func (b *tab) click(pattern item) {
	b.t.Helper()
	b.await(fmt.Sprint("a click on ", pattern), func(items []item) bool {
		i := slices.IndexFunc(items, pattern.matches)
		return i >= 0 && b.clickNode(items[i].node) == nil
	})
}

// clickNode fails if a newer drawing has replaced the node.
func (b *tab) clickNode(node cdp.BackendNodeID) error {
	if _, err := chromedp.Call(b.ctx, dom.ScrollIntoViewIfNeeded, dom.ScrollIntoViewIfNeededParams{BackendNodeID: node}); err != nil {
		return err
	}
	shape, err := chromedp.Call(b.ctx, dom.GetContentQuads, dom.GetContentQuadsParams{BackendNodeID: node})
	if err != nil || len(shape.Quads) == 0 {
		return cmp.Or(err, errors.New("the node takes no room"))
	}
	corners := shape.Quads[0]
	return chromedp.Do(b.ctx, chromedp.MouseClickXY((corners[0]+corners[4])/2, (corners[1]+corners[5])/2))
}
