package sm

import (
	"slices"
	"sync"

	"github.com/madstack/madstack/fabric/snapshot"
)

// maxFetches bounds the SMPs that the SA's clients can cause at once, in windows.
const maxFetches = 4

// A fetchGate lets only one fetch of tables ask a node at a time. Each fetch
// paces its own SMPs, so several at one node would add up.
type fetchGate struct {
	mu      sync.Mutex
	left    sync.Cond
	running int
	busy    map[*snapshot.Node]bool
}

func newFetchGate() *fetchGate {
	g := &fetchGate{busy: map[*snapshot.Node]bool{}}
	g.left.L = &g.mu
	return g
}

func (g *fetchGate) enter(nodes []*snapshot.Node) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.running == maxFetches || slices.ContainsFunc(nodes, func(n *snapshot.Node) bool { return g.busy[n] }) {
		g.left.Wait()
	}
	g.running++
	for _, n := range nodes {
		g.busy[n] = true
	}
}

func (g *fetchGate) leave(nodes []*snapshot.Node) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running--
	for _, n := range nodes {
		delete(g.busy, n)
	}
	g.left.Broadcast()
}
