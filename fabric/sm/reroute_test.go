package sm_test

import (
	"context"
	"sync"
	"testing"

	"github.com/madstack/madstack/fabric"
	"github.com/madstack/madstack/fabric/routing"
	"github.com/madstack/madstack/fabric/sm"
	"github.com/madstack/madstack/fabric/snapshot"
	"github.com/madstack/madstack/mad"
	"github.com/madstack/madstack/mad/madtest"
	"github.com/madstack/madstack/mad/wire"
)

// afresh moves most routes, since its engine does not see those in use.
func afresh(ctx context.Context, s *snapshot.Snapshot) ([]*snapshot.Table, error) {
	for _, n := range s.Nodes {
		held := n.Forwarding
		n.Forwarding = nil
		defer func() { n.Forwarding = held }()
	}
	return routing.UpDown().Route(ctx, s)
}

// The tree is large enough for the writes to 128 switches to fill the queue.
func TestARouteInUseChangesOnAllSwitchesTogether(t *testing.T) {
	inLab(t, must(fabric.FatTree(24, 15)), func(t *testing.T, l lab) {
		var mu sync.Mutex
		var blocks []uint32
		switches := map[string]bool{}
		service := madtest.NewService(t, lossy{Transport: must(l.Attach("")), request: func(h mad.Header, path string) bool {
			mu.Lock()
			defer mu.Unlock()
			if h.Method == mad.Set && h.Attr == wire.AttrLinearFT {
				blocks, switches[path] = append(blocks, h.Modifier), true
			}
			return false
		}}, mad.Config{})
		m := must(sm.Start(t.Context(), service, sm.Config{}))
		t.Cleanup(func() { must(0, m.Close()) })

		mu.Lock()
		blocks = nil
		clear(switches)
		mu.Unlock()
		must(0, m.Reconfigure(t.Context(), sm.Config{Routing: routing.EngineFunc(afresh)}))
		mu.Lock()
		defer mu.Unlock()
		if len(switches) <= 128 {
			t.Fatalf("only %d switches changed, which bring-up too would write together", len(switches))
		}
		var ahead, lag uint32
		for _, block := range blocks {
			ahead = max(ahead, block)
			lag = max(lag, ahead-block)
		}
		if lag > ahead/3 { // the pace lets a few blocks pass each other
			t.Errorf("of %d blocks, one switch got ahead of another by %d", ahead+1, lag)
		}
	})
}
