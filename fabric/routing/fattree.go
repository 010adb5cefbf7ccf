package routing

import (
	"cmp"
	"context"
	"errors"
	"sync"
)

// ErrNotTree is the error of [FatTree] for a topology that is no tree, such as a torus.
var ErrNotTree = errors.New("not a fat tree")

// FatTree returns the engine for fat trees of any height. Cables may be missing or parallel, leaves
// partly empty, and adapters on spines. It needs no list of roots, reaches every LID, and has no
// credit loop with one virtual lane. For other topologies it returns [ErrNotTree].
//
// The routes to an adapter come down by one path, which they have to themselves as far as the cables
// allow. Old routes stay unless they are broken, a new cable relieves them, or routing
// afresh gives clearly more bandwidth.
func FatTree() Engine { return builtin{"fattree", routeFatTree} }

// keptShare is the part of the bandwidth of fresh routes that old ones must give, to stay.
const keptShare = 0.985

func routeFatTree(ctx context.Context, g *graph) error {
	tree, err := newTree(g)
	if err != nil {
		return err
	}
	chosen := newTreeRouter(tree)
	switch {
	case !g.hasOldRoutes():
		err = chosen.route(ctx)
	case g.onlyMend:
		err = chosen.mend(ctx)
	default:
		chosen, err = mendOrReplace(ctx, chosen, newTreeRouter(tree))
	}
	if err == nil {
		chosen.routes.export()
	}
	return err
}

// mendOrReplace runs two routers side by side, and returns the one whose routes should be used.
func mendOrReplace(ctx context.Context, mended, fresh *treeRouter) (*treeRouter, error) {
	var freshErr error
	var running sync.WaitGroup
	running.Go(func() { freshErr = fresh.route(ctx) })
	err := mended.mend(ctx)
	running.Wait()
	if err = cmp.Or(err, freshErr); err != nil {
		return nil, err
	}
	if mended.routes.sampleShare() < keptShare*fresh.routes.sampleShare() {
		return fresh, nil
	}
	return mended, nil
}
