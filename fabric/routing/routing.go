// Package routing computes the unicast forwarding tables of a fabric: a snapshot in, tables out, no I/O.
//
// [Auto] suits any topology. The engines of this package give the same tables for the same
// fabric, in whatever order its nodes were found. To judge tables, one's own too, pass them
// to analysis.AuditRoutes.
package routing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/madstack/madstack/fabric/snapshot"
)

// An Engine computes forwarding tables.
type Engine interface {
	// Route returns a table for each switch, indexed by [snapshot.Node.Index] and nil for other nodes.
	//
	// Every port with a Peer can carry traffic, whatever its state. Each end port owns 2^LMC LIDs
	// from its LID on, and none if that is 0. [snapshot.Node.Forwarding] has the present routes, if
	// any are known: each block that changes costs an SMP, so an engine should keep what it can.
	// Route must not change s.
	Route(ctx context.Context, s *snapshot.Snapshot) ([]*snapshot.Table, error)
}

// A Mender is an engine that can restore routes sooner than it can choose the best, as all of this package
// can. After a link has failed, a subnet manager writes the mended tables first, and then calls Route.
type Mender interface {
	// Mend is as [Engine.Route], but keeps the present routes that still work, however poorly they share the cables.
	Mend(ctx context.Context, s *snapshot.Snapshot) ([]*snapshot.Table, error)
}

// EngineFunc makes an [Engine] of a function.
type EngineFunc func(ctx context.Context, s *snapshot.Snapshot) ([]*snapshot.Table, error)

// Route calls f.
func (f EngineFunc) Route(ctx context.Context, s *snapshot.Snapshot) ([]*snapshot.Table, error) {
	return f(ctx, s)
}

// ErrUnknownEngine is the error of [Named] for a name that is not among [Names].
var ErrUnknownEngine = errors.New("unknown routing engine")

// Auto returns the engine that is [FatTree] on a tree, and [UpDown] elsewhere. On any connected
// topology it reaches every LID, and traffic between adapters has no credit loop on one virtual lane.
func Auto() Engine { return builtin{"auto", routeAuto} }

func routeAuto(ctx context.Context, g *graph) error {
	if err := routeFatTree(ctx, g); !errors.Is(err, ErrNotTree) {
		return err
	}
	return routeUpDown(ctx, g)
}

// Names lists the engines of this package, in order.
func Names() []string { return slices.Sorted(maps.Keys(engines())) }

// Named returns the engine with one of [Names]. It prints as that name.
func Named(name string) (Engine, error) {
	if engine, ok := engines()[name]; ok {
		return engine, nil
	}
	return nil, fmt.Errorf("%w %q: choose from %s", ErrUnknownEngine, name, strings.Join(Names(), ", "))
}

func engines() map[string]Engine {
	return map[string]Engine{"auto": Auto(), "fattree": FatTree(), "minhop": MinHop(), "updown": UpDown()}
}

// A builtin is an engine that fills in the tables of a graph.
type builtin struct {
	name string
	fill func(context.Context, *graph) error
}

func (b builtin) String() string { return b.name }

func (b builtin) Route(ctx context.Context, s *snapshot.Snapshot) ([]*snapshot.Table, error) {
	return b.tables(ctx, newGraph(s))
}

func (b builtin) Mend(ctx context.Context, s *snapshot.Snapshot) ([]*snapshot.Table, error) {
	g := newGraph(s)
	g.onlyMend = true
	return b.tables(ctx, g)
}

func (b builtin) tables(ctx context.Context, g *graph) ([]*snapshot.Table, error) {
	if err := b.fill(ctx, g); err != nil {
		return nil, fmt.Errorf("%s routing: %w", b.name, err)
	}
	tables := make([]*snapshot.Table, len(g.snapshot.Nodes))
	for _, sw := range g.switches {
		tables[sw.node.Index] = &snapshot.Table{Ports: sw.table}
	}
	return tables, nil
}
